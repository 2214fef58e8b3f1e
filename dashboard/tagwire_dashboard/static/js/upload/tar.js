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

function joined(...arrays) {
  const whole = new Uint8Array(arrays.reduce((sum, array) => sum + array.length, 0));
  let offset = 0;
  for (const array of arrays) {
    whole.set(array, offset);
    offset += array.length;
  }
  return whole;
}

/** The parts of a Blob, for `entries` of `{path, file}`. Each part takes time, so there is one between two files. */
export function tarParts(entries) {
  const afterFile = (index) => padding(entries[index]?.file.size ?? 0);
  const parts = entries.flatMap(({ path, file }, index) => {
    const record = pathRecord(path);
    return [joined(afterFile(index - 1), header("x", record.length), record, padding(record.length), header("0", file.size)), file];
  });
  return [...parts, afterFile(entries.length - 1), new Uint8Array(2 * BLOCK)];
}
