// Which of a chosen folder's files are sent.

import { isIgnored, parseRules } from "./gitignore.js";

const NEVER = new Set([".git", ".hg", ".svn", "__pycache__", ".ipynb_checkpoints", ".DS_Store"]);
const ENVIRONMENT_MARK = /^(.+\/)(?:pyvenv\.cfg|conda-meta\/history)$/s;

/** `files` are those of a folder input. `leftOut` has the outermost paths that are not sent, each with the reason. */
export async function select(files, withIgnored) {
  const all = files.map((file) => ({ file, path: file.webkitRelativePath.replace(/^[^/]*\//, "") })).sort((a, b) => (a.path < b.path ? -1 : 1));
  const byPath = new Map(all.map(({ path, file }) => [path, file]));
  const environments = new Set(all.map(({ path }) => path.match(ENVIRONMENT_MARK)?.[1]));
  const rules = new Map();
  const reasons = new Map();

  function whyNot(path) {
    const bare = path.replace(/\/$/, "");
    if (NEVER.has(bare.split("/").pop())) return "not part of the program";
    if (environments.has(path)) return "a Python environment";
    return isIgnored(rules, bare, bare !== path) ? "in .gitignore" : null;
  }

  async function admits(path) {
    if (!reasons.has(path)) {
      reasons.set(path, path ? whyNot(path) : null);
      const own = !withIgnored && !reasons.get(path) && byPath.get(`${path}.gitignore`);
      if (own && (!path || path.endsWith("/"))) rules.set(path, parseRules(await own.text()));
    }
    return !reasons.get(path);
  }

  const sent = [];
  await admits("");
  for (const entry of all) {
    let [reached, admitted] = ["", true];
    for (const step of entry.path.split(/(?<=\/)/)) admitted &&= await admits((reached += step));
    if (admitted) sent.push(entry);
  }
  const leftOut = [...reasons].filter(([, reason]) => reason).map(([path, reason]) => ({ path, reason }));
  return { name: files[0].webkitRelativePath.split("/")[0], sent, leftOut, nbytes: sent.reduce((sum, { file }) => sum + file.size, 0) };
}
