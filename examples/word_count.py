"""Counts the words in a folder of text files.

    tagwire run -n 4 examples/word_count.py FOLDER [--glob '*.txt'] [--top 10] [--json]

Rank 0 deals out the files by size. Each rank counts its share, and sends each word's count to the rank that owns
that word, so no rank adds up more than its part of the vocabulary.
"""

import argparse
import codecs
import heapq
import json
import re
import sys
import unicodedata
import zlib
from collections import Counter
from pathlib import Path

import tagwire

BLOCK = 1 << 20
# Python's \w leaves out combining marks, which are part of the word in Hindi, Thai or decomposed French.
MARKS = "".join(mark for mark in map(chr, range(0x300, 0x10000)) if unicodedata.category(mark).startswith("M"))
WORD = re.compile(rf"\w[\w{MARKS}]*")
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

# Bytes that are not UTF-8 most likely come from an older Windows program.
codecs.register_error(
    "cp1252", lambda error: (error.object[error.start : error.end].decode("cp1252", "replace"), error.end)
)


def count_words(path: Path) -> Counter[str]:
    """A word is a run of letters, digits and underscores, in lower case. A binary file has none."""
    with path.open("rb") as file:
        head = file.read(8192)
    encoding = next((name for mark, name in BYTE_ORDER_MARKS.items() if head.startswith(mark)), "utf-8")
    counts: Counter[str] = Counter()
    if encoding == "utf-8" and b"\0" in head:
        return counts
    with path.open(encoding=encoding, errors="cp1252" if encoding == "utf-8" else "replace") as file:
        while block := file.read(BLOCK) + file.readline():
            counts.update(WORD.findall(unicodedata.normalize("NFC", block.lower())))
    return counts


def deal(paths: list[Path], hands: int) -> list[list[Path]]:
    """The largest file left goes to the rank with the fewest bytes so far."""
    shares: list[list[Path]] = [[] for _ in range(hands)]
    loads = [(0, hand) for hand in range(hands)]
    for size, path in sorted(((path.stat().st_size, path) for path in paths), reverse=True):
        load, hand = loads[0]
        heapq.heapreplace(loads, (load + size, hand))
        shares[hand].append(path)
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description="Counts the words in a folder of text files.")
    parser.add_argument("folder", type=Path, help="searched with its subfolders; or one file")
    parser.add_argument("--glob", default="*", help="which files to read (default: all)")
    parser.add_argument("--top", type=int, default=10, help="how many words to list")
    parser.add_argument("--json", action="store_true", help="print every word's count as JSON")
    args = parser.parse_args()
    comm = tagwire.world()

    shares = None
    if comm.rank == 0:
        if not args.folder.exists():
            sys.exit(f"{args.folder} does not exist")
        found = args.folder.rglob(args.glob) if args.folder.is_dir() else [args.folder]
        shares = deal([path for path in found if path.is_file()], comm.size)

    counts: Counter[str] = Counter()
    files = 0
    for path in comm.scatter(shares):
        try:
            counts.update(count_words(path))
            files += 1
        except OSError as error:
            print(f"skipped {path}: {error.strerror}", file=sys.stderr)

    # hash() differs from one process to the next, so it cannot choose the owner.
    by_owner: list[dict[str, int]] = [{} for _ in range(comm.size)]
    for word, count in counts.items():
        by_owner[zlib.crc32(word.encode()) % comm.size][word] = count
    owned: Counter[str] = Counter()
    for part in comm.alltoall(by_owner):
        owned.update(part)

    files, words, distinct = comm.reduce(files), comm.reduce(owned.total()), comm.reduce(len(owned))
    wanted = None if args.json else max(args.top, 0)
    leaders = comm.reduce(sorted((-count, word) for word, count in owned.items())[:wanted])
    if comm.rank == 0:
        ranking = {word: -negated for negated, word in sorted(leaders)[:wanted]}
        if args.json:
            print(json.dumps(ranking))
        else:
            print(f"{words} words, {distinct} distinct, in {files} files, on {comm.size} ranks")
            for word, count in ranking.items():
                print(f"{count:10} {word}")


if __name__ == "__main__":
    main()
