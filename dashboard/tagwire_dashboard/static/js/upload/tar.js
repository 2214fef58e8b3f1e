// Makes a tar archive of files without reading them. The browser does that as it sends.

const BLOCK = 512;
const encode = (text) => new TextEncoder().encode(text);
const padding = (size) => new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK);

/** The mode stays 0, since a browser does not tell it. */
function header(type, size) {
  const block = new Uint8Array(BLOCK);
  const put = (offset, text) => block.set(encode(text), offset);
  put(0, "file");
  put(124, size.toString(8).padStart(11, "0"));
  put(148, " ".repeat(8));
  put(156, type);
  put(257, "ustar\u000000");
  put(148, `${block.reduce((sum, byte) => sum + byte).toString(8).padStart(6, "0")}\0`);
  return block;
}

/** A pax record, which holds a path of any length. It starts with its own length, those digits included. */
function pathRecord(path) {
  const rest = ` path=${path}\n`;
  const bare = encode(rest).length;
  return encode(`${bare + String(bare + String(bare).length).length}${rest}`);
}

/** The parts of a Blob, for `entries` of `{path, file}`. */
export function tarParts(entries) {
  const parts = entries.flatMap(({ path, file }) => {
    const record = pathRecord(path);
    return [header("x", record.length), record, padding(record.length), header("0", file.size), file, padding(file.size)];
  });
  return [...parts, new Uint8Array(2 * BLOCK)];
}
