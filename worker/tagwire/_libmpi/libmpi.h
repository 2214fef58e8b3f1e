/* What libmpi.so.12 shares with the compiled modules that do its work. */

/* No function of MPI has more parameters than this, and each is an integer or a pointer, which fills one word. */
enum { MOST_WORDS = 13 };

typedef struct {
    const char *name;
    void *prepared; /* The dispatcher's, for this entry point. */
} EntryPoint;

typedef long (*Dispatch)(EntryPoint *entry, long *words);
