"""The job store's tables, as the scripts that make them."""

# The n-th script takes a store from version n - 1 to n. One that has been released is never edited.
MIGRATIONS = (
    """
    CREATE TABLE jobs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        key TEXT UNIQUE,
        state TEXT NOT NULL,
        finished_at REAL,
        bundle TEXT,
        search TEXT NOT NULL,
        summary TEXT NOT NULL
    );
    CREATE INDEX jobs_by_state ON jobs (state);
    CREATE INDEX jobs_by_end ON jobs (finished_at);

    CREATE TABLE documents (
        job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
        kind TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (job, kind)
    );

    CREATE TABLE streams (
        job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
        kind TEXT NOT NULL,
        rank INTEGER NOT NULL,
        taken INTEGER NOT NULL,
        kept INTEGER NOT NULL,
        head_end INTEGER NOT NULL,
        dropped INTEGER NOT NULL,
        PRIMARY KEY (job, kind, rank)
    ) WITHOUT ROWID;

    CREATE TABLE chunks (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        job TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
        kind TEXT NOT NULL,
        rank INTEGER NOT NULL,
        source TEXT NOT NULL,
        time REAL NOT NULL,
        data BLOB NOT NULL
    );
    CREATE INDEX chunks_by_job ON chunks (job, kind);
    CREATE INDEX chunks_by_rank ON chunks (job, kind, rank);

    CREATE TABLE bundles (
        sha256 TEXT PRIMARY KEY,
        stored INTEGER NOT NULL,
        touched_at REAL NOT NULL
    );
    CREATE TABLE bundle_parts (
        sha256 TEXT NOT NULL REFERENCES bundles ON DELETE CASCADE,
        start INTEGER NOT NULL,
        data BLOB NOT NULL,
        PRIMARY KEY (sha256, start)
    );
    """,
    """
    ALTER TABLE jobs ADD fingerprint TEXT;
    ALTER TABLE jobs ADD end_number INTEGER;
    ALTER TABLE jobs ADD bytes INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD dropped_bytes INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE pruned (job TEXT PRIMARY KEY) WITHOUT ROWID;

    DROP INDEX chunks_by_rank;
    CREATE INDEX chunks_by_stream ON chunks (job, kind, rank, source);

    ALTER TABLE streams RENAME TO old_streams;
    CREATE TABLE streams (
        job TEXT NOT NULL,
        kind TEXT NOT NULL,
        rank INTEGER NOT NULL,
        source TEXT NOT NULL,
        taken INTEGER NOT NULL,
        chunks INTEGER NOT NULL,
        kept INTEGER NOT NULL,
        head INTEGER NOT NULL,
        head_end INTEGER NOT NULL,
        dropped INTEGER NOT NULL,
        mark INTEGER NOT NULL,
        PRIMARY KEY (job, kind, rank, source)
    ) WITHOUT ROWID;
    INSERT INTO streams
        SELECT job, kind, rank, source, taken, count(*), sum(length(data)),
            sum(length(data) * (position <= head_end)), head_end, 0, 0
        FROM chunks JOIN old_streams USING (job, kind, rank) WHERE source != 'mark' GROUP BY job, kind, rank, source;

    CREATE TABLE endings (end_number INTEGER PRIMARY KEY, id TEXT UNIQUE);
    INSERT INTO endings (id) SELECT id FROM jobs WHERE finished_at IS NOT NULL ORDER BY finished_at, number;
    UPDATE jobs SET
        end_number = (SELECT end_number FROM endings WHERE endings.id = jobs.id),
        bytes = (SELECT total(kept) FROM streams WHERE job = id)
            + (SELECT total(length(body)) FROM documents WHERE job = id),
        dropped_bytes = (SELECT total(dropped) FROM old_streams WHERE job = id AND kind = 'log');
    UPDATE jobs SET search = search || ' deadlocked' WHERE instr(summary, '"deadlocked":true');
    CREATE INDEX jobs_by_end_number ON jobs (end_number, bytes);
    DROP TABLE endings;
    DROP TABLE old_streams;
    """,
    """
    ALTER TABLE jobs ADD owner TEXT NOT NULL DEFAULT '';
    ALTER TABLE jobs ADD submitted_at REAL NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD bundle_bytes INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD result_files INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD result_bytes INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD unfetched_files INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD left_files INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE jobs ADD spared INTEGER NOT NULL DEFAULT 0;
    UPDATE jobs SET submitted_at = CAST(substr(summary, instr(summary, '"submitted_at":') + 15) AS REAL);
    CREATE INDEX jobs_by_bundle ON jobs (bundle, bundle_bytes);
    CREATE INDEX jobs_by_retention ON jobs (spared, end_number, bytes);

    CREATE TABLE folders (
        job TEXT NOT NULL,
        name TEXT NOT NULL,
        carrier TEXT NOT NULL,
        delivered INTEGER NOT NULL,
        PRIMARY KEY (job, name)
    ) WITHOUT ROWID;
    CREATE TABLE results (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        job TEXT NOT NULL,
        folder TEXT,
        worker TEXT NOT NULL,
        first_rank INTEGER NOT NULL,
        fetched INTEGER NOT NULL,
        name BLOB NOT NULL,
        nbytes INTEGER NOT NULL,
        sha256 TEXT,
        modified_at REAL NOT NULL,
        mode INTEGER NOT NULL,
        link BLOB,
        problem TEXT NOT NULL,
        is_left INTEGER NOT NULL
    );
    CREATE INDEX results_by_job ON results (job);
    CREATE INDEX results_by_name ON results (job, name, sha256);
    CREATE INDEX results_by_blob ON results (sha256);
    CREATE INDEX results_left ON results (job) WHERE is_left;
    CREATE TABLE deleted (job TEXT PRIMARY KEY) WITHOUT ROWID;

    CREATE INDEX bundles_by_age ON bundles (touched_at);
    CREATE TRIGGER result_deleted AFTER DELETE ON results BEGIN
        UPDATE bundles SET touched_at = 0 WHERE sha256 = old.sha256 AND touched_at = 9e999;
    END;
    CREATE TRIGGER job_deleted AFTER DELETE ON jobs BEGIN
        UPDATE bundles SET touched_at = 0 WHERE sha256 = old.bundle AND touched_at = 9e999;
    END;
    """,
)
