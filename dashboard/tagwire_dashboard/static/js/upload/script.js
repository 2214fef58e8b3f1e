// The part of the submit form that takes one Python file.

import { refusal } from "../api.js";
import { h } from "../dom.js";
import { bytes } from "../format.js";

const LARGEST_SCRIPT = 4 * 1024 * 1024;

/** The chosen script is `kept.script`. `changed` is called when that is another, with the problem if there is one. */
export function scriptPicker(kept, changed) {
  const element = h("input", { type: "file", name: "filename", accept: ".py", "aria-label": "Script", onchange: read });
  let reading = Promise.resolve(kept.script);

  /** A browser says nothing when the same file is chosen again, so the input is left holding only its name. */
  function showName(name) {
    const standIn = new DataTransfer();
    standIn.items.add(new File([], name));
    element.files = standIn.files;
  }

  async function read() {
    const [picked] = element.files;
    const mine = (reading = picked ? readScript(picked) : Promise.resolve(null));
    if (picked) showName(picked.name);
    const [script, problem] = await mine.then((found) => [found], (failure) => [null, failure]);
    if (mine !== reading) return;
    kept.script = script;
    changed(problem);
  }

  /** The script to submit, unless its file no longer holds what the page shows. A reload keeps only the text. */
  async function take() {
    const script = await reading;
    if (!script) throw refusal("choose a script first", "filename");
    const { filename, source, file } = script;
    if (file instanceof File && (await readScript(file).catch(() => null))?.source !== source) {
      throw refusal(`the file ${filename} has changed since it was chosen; choose it again`, "filename");
    }
    return { filename, source };
  }

  if (kept.script) showName(kept.script.filename);
  return { element, take };
}

async function readScript(file) {
  if (file.size > LARGEST_SCRIPT) {
    throw refusal(`the script is ${bytes(file.size)} and this page takes ${bytes(LARGEST_SCRIPT)}; submit its folder instead`, "filename");
  }
  const content = await file.arrayBuffer();
  try {
    return { file, filename: file.name, source: new TextDecoder("utf-8", { fatal: true }).decode(content) };
  } catch {
    throw refusal("the script is not UTF-8 text; submit its folder instead", "filename");
  }
}
