// The patterns of .gitignore files, as gitignore(5) describes them.

const CLASSES = { alnum: "a-zA-Z0-9", alpha: "a-zA-Z", digit: "0-9", lower: "a-z", upper: "A-Z", space: "\\s", xdigit: "0-9a-fA-F" };
const TOKEN = /\\.|(?<=^|\/)\*\*+(?:\/|$)|\*+|\?|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|./gsu;

const literal = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;

function range(token) {
  const [, not, body] = token.match(/^\[([!^]?)(.*)\]$/s);
  const members = body.replace(/\[:(\w+):\]|\\?(.)/gsu, (whole, name, character) => (name ? (CLASSES[name] ?? "") : whole === "-" ? whole : literal(character)));
  return `(?!/)[${not && "^"}${members}]`;
}

function translate(token, offset, pattern) {
  if (token.startsWith("**") && (offset === 0 || pattern[offset - 1] === "/")) {
    if (token.endsWith("/")) return "(?:.+/)?";
    if (offset + token.length === pattern.length) return ".+";
  }
  if (token[0] === "*") return "[^/]*";
  if (token === "?") return "[^/]";
  if (token[0] === "[" && token.length > 1) return range(token);
  return literal(token[0] === "\\" && token.length > 1 ? token.slice(1) : token);
}

function rule(line) {
  const [, not, pattern, slash] = line.replace(/(?<!\\) +$/, "").match(/^(!?)(.*?)(\/?)$/s);
  if (!pattern || line.startsWith("#")) return [];
  const source = pattern.replace(/^\//, "").replace(TOKEN, translate);
  try {
    return { ignores: !not, foldersOnly: Boolean(slash), pattern: new RegExp(`${pattern.includes("/") ? "^" : "(?:^|/)"}${source}$`, "su") };
  } catch {
    return []; // Such as a range that runs backwards, which matches nothing.
  }
}

export const parseRules = (text) => text.split(/\r?\n/).flatMap(rule);

/**
 * `rules` maps folders, as "" or "a/b/", to their own. The last matching rule of the deepest file decides. The caller
 * sees to it that whatever is in an ignored folder is ignored.
 */
export function isIgnored(rules, path, isFolder) {
  for (let end = path.length; end > 0; ) {
    const start = path.lastIndexOf("/", end - 1) + 1;
    const rest = path.slice(start);
    const found = rules.get(path.slice(0, start))?.findLast(({ pattern, foldersOnly }) => (isFolder || !foldersOnly) && pattern.test(rest));
    if (found) return found.ignores;
    end = start - 1;
  }
  return false;
}
