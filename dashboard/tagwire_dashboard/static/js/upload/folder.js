// The part of the submit form that takes a project's folder.

import { refusal, upload } from "../api.js";
import { h, patch } from "../dom.js";
import { bytes, commandLine, plural, visible, whole } from "../format.js";
import { empty, table } from "../widgets.js";
import { select } from "./selection.js";
import { tarParts } from "./tar.js";

const MOST_LISTED = 500;
const MOST_SUGGESTED = 100;
const PAINT_MS = 50; // Packing many files holds the page up for seconds, so it first gets the time to say so.

/** Back keeps the chosen files, in `kept.folder`, and a reload only the name. `changed` is as for a script. */
export function folderPicker(kept, limits, changed) {
  const input = h("input", { type: "file", webkitdirectory: true, hidden: true, onchange: pick });
  const button = h("button", { type: "button", name: "folder", onclick: () => input.click() }, "Choose a folder");
  const status = h("span", { class: "muted", role: "status" });
  const ignored = h("input", { type: "checkbox", name: "with_ignored", onchange: refresh });
  const [commands, requirements] = ["commands", "requirement-files"].map((id) => h("datalist", { id }));
  const check = h("label", { class: "check" }, ignored, "Also send what .gitignore ignores");
  const element = h("div", { class: "picker" }, input, button, status, check, commands, requirements);
  let selecting = Promise.resolve(null);
  let selection = null;

  function pick() {
    const files = [...input.files];
    input.value = ""; // Or choosing the same folder again, after an edit, would say nothing.
    if (!files.length) return changed(refusal("that folder has no files", "folder"));
    const name = files[0].webkitRelativePath.split("/")[0];
    kept.folder = { name, files, toJSON: () => ({ name }) };
    refresh();
  }

  async function refresh() {
    const { name, files } = kept.folder ?? {};
    const mine = (selecting = files ? select(files, ignored.checked).catch(() => Promise.reject(stale(name))) : Promise.resolve(null));
    const [found, problem] = await mine.then((result) => [result], (failure) => [null, failure]);
    if (mine !== selecting) return;
    selection = found;
    const paths = found?.sent.map(({ path }) => path) ?? [];
    const suggest = (list, values) => patch(list, values.slice(0, MOST_SUGGESTED).map((value) => h("option", { value })));
    suggest(commands, commandsFor(paths));
    suggest(requirements, paths.filter((path) => /requirements[^/]*\.(txt|in)$/.test(path)));
    patch(status, found ? `${name}: ${plural(paths.length, "file")}, ${bytes(found.nbytes)}` : name ? `Choose ${name} again` : "None is chosen");
    changed(problem ?? (found && overLimit(found, limits)));
  }

  async function submit(submission, signal) {
    const chosen = await selecting;
    const problem = chosen ? overLimit(chosen, limits) : refusal("choose a folder first", "folder");
    if (problem) throw problem;
    const said = status.textContent;
    patch(status, `Packing ${chosen.name}…`);
    status.scrollIntoView({ block: "nearest" });
    await new Promise((resolve) => setTimeout(resolve, PAINT_MS));
    const body = new Blob([`${JSON.stringify(submission)}\n`, ...tarParts(chosen.sent)]);
    const progress = (sent) => patch(status, sent < body.size ? `Sending ${chosen.name}: ${Math.floor((100 * sent) / body.size)}%` : "Storing the files…");
    try {
      return await upload("/projects", body, progress, signal);
    } catch (failure) {
      throw failure.unanswered ? ((await changedFile(chosen.sent)) ?? failure) : failure;
    } finally {
      patch(status, said);
    }
  }

  const advice = "Version control, Python environments, __pycache__ and what .gitignore ignores are left out.";
  return { element, refresh, submit, preview: () => (selection ? listing(selection) : empty("Choose a folder to see what is sent", advice)) };
}

const stale = (name) => refusal(`${name} has changed since the folder was chosen; choose the folder again`, "folder");

/** A browser refuses to read a file that has changed, and says no more of that than of a lost connection. */
async function changedFile(entries) {
  for (const { path, file } of entries) {
    if (!(await file.slice(0, 1).arrayBuffer().catch(() => null))) return stale(`the file ${path}`);
  }
  return null;
}

function overLimit({ sent, nbytes }, limits) {
  if (!sent.length) return refusal("all of the folder's files are left out", "folder");
  if (sent.length > limits.files) {
    return refusal(`the folder has ${plural(sent.length, "file")}, over the limit of ${whole(limits.files)}; name some in .gitignore`, "folder");
  }
  if (nbytes <= limits.nbytes) return null;
  const { path, file } = sent.reduce((a, b) => (b.file.size > a.file.size ? b : a));
  return refusal(`the folder holds ${bytes(nbytes)}, over the limit of ${bytes(limits.nbytes)}; its largest file is ${path}, with ${bytes(file.size)}`, "folder");
}

function commandsFor(paths) {
  const packages = paths.filter((path) => path.endsWith("/__main__.py")).map((path) => ["-m", path.replace(/^src\//, "").split("/").slice(0, -1).join(".")]);
  const scripts = paths.filter((path) => /(?<!__)\.py$/.test(path) && !path.startsWith("src/")).map((path) => [path]);
  return [...packages, ...scripts].map(commandLine);
}

function listing({ sent, leftOut }) {
  const path = (entry) => h("span", { class: "mono path" }, visible(entry.path));
  const part = (columns, rows) => [table(columns, rows.slice(0, MOST_LISTED)), rows.length > MOST_LISTED && h("p", { class: "empty" }, `And ${whole(rows.length - MOST_LISTED)} more`)];
  return [
    leftOut.length > 0 && part([["Left out", path, "prose"], ["Why", (entry) => entry.reason, "number muted"]], leftOut),
    part([["Sent", path, "prose"], ["Size", (entry) => bytes(entry.file.size), "number"]], sent),
  ];
}
