// Starts a job from an example or from a script of the reader's own.

import { call } from "../api.js";
import { h, patch } from "../dom.js";
import { bytes, plural, sentence } from "../format.js";
import { follow } from "../live.js";
import { navigate, parameter, remember } from "../router.js";
import { pageUrl } from "../urls.js";
import { card, code, empty, onTyped, setTitle } from "../widgets.js";

const LARGEST_SCRIPT = 4 * 1024 * 1024;
const PREVIEW_CHARACTERS = 100_000;

export function submitView({ signal }) {
  setTitle("Submit");
  let examples = null;
  let options = null;
  let script = null;
  let reading = Promise.resolve(null);
  let key = freshKey();
  const choices = h("div", { class: "choices", role: "radiogroup", "aria-label": "Program", onchange: choose });
  const file = h("input", { type: "file", accept: ".py", "aria-label": "Script", hidden: true, onchange: read });
  const room = h("small", {}, "Each takes one slot");
  const error = h("p", { class: "error", role: "alert" });
  const fileName = h("span", { class: "mono muted" });
  const source = h("div", { class: "scroll source", tabindex: 0 });
  const button = h("button", { class: "primary" }, "Submit job");
  const words = h("div", { class: "words", role: "group", "aria-label": "What the program gets", "aria-live": "polite" });
  const fields = settings(room);
  const form = h("form", { class: "form", onsubmit, oninput }, choices, file, fields, words, error, h("div", {}, button));
  const { args } = form.elements;
  onTyped(args, showWords, signal);
  const chosen = () => examples?.find((example) => example.name === form.elements.program.value);

  async function load() {
    if (!examples) [examples, options] = await Promise.all([call("GET", "/examples"), call("GET", "/form")]).catch(() => []);
    if (!examples || choices.children.length || signal.aborted) return;
    fields.append(...options.map(optionField));
    const first = examples.find((example) => example.name === parameter("example")) ?? examples[0];
    choices.append(
      ...examples.map((example) => choice(example.name, example.title, example.summary, example === first)),
      choice("", "Your own script", "One Python file. Programs written for mpi4py run unchanged."),
    );
    preview();
  }

  function oninput({ target }) {
    key = freshKey();
    error.textContent = "";
    if (target === args) words.ariaBusy = "true";
  }

  async function showWords() {
    const line = args.value;
    const shown = await splitWords(line).then(wordList, (problem) => h("span", { class: "error" }, sentence(problem.message)));
    if (line !== args.value) return;
    words.ariaBusy = null;
    patch(words, shown);
  }

  function choose() {
    remember({ example: chosen()?.name });
    preview();
  }

  function preview() {
    const program = chosen() ?? script;
    file.hidden = Boolean(chosen());
    patch(fileName, program?.filename);
    const advice = ["For a program of several files, use ", code("tagwire submit"), "."];
    patch(source, program ? h("pre", {}, program.source.slice(0, PREVIEW_CHARACTERS)) : empty("Choose a script to see it here", advice));
    source.scrollTop = 0;
  }

  async function read() {
    const [picked] = file.files;
    const mine = (reading = picked ? readScript(picked) : Promise.resolve(null));
    if (picked) {
      // A browser says nothing when the same file is chosen again, so the input is left holding only its name.
      const standIn = new DataTransfer();
      standIn.items.add(new File([], picked.name));
      file.files = standIn.files;
    }
    const found = await mine.catch((problem) => mine === reading && complain(problem));
    if (mine !== reading) return;
    script = found;
    preview();
  }

  function complain(problem) {
    error.textContent = sentence(problem.message);
    return null;
  }

  async function onsubmit(event) {
    event.preventDefault();
    button.disabled = true;
    try {
      // All is taken from the form before the first wait, since the reader may go on typing.
      const [example, line, submission] = [chosen(), args.value, { ...readSettings(form.elements, options ?? []), key }];
      const program = example ? { example: example.name } : { script: await unchanged(await reading) };
      const job = await call("POST", "/jobs", { ...submission, ...program, args: await splitWords(line) });
      if (!signal.aborted) navigate(pageUrl(`/jobs/${job.id}`));
    } catch (problem) {
      complain(problem);
      button.disabled = false;
    }
  }

  const overview = ({ cluster }) => patch(room, `${cluster.free_slots} of ${plural(cluster.slots, "slot")} free`);
  follow("/cluster", { open: load, overview });
  return [
    h("div", { class: "heading" }, h("h1", {}, "Submit a job")),
    h("div", { class: "row two" }, card("Program", null, form), card("Source", fileName, source)),
  ];
}

/** Sending the same form again, after an answer was lost, makes no second job. */
const freshKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

const choice = (value, title, summary, checked) =>
  h("label", { class: "choice" }, h("input", { type: "radio", name: "program", value, checked }), h("span", {}, h("strong", {}, title), h("span", { class: "muted" }, summary)));

const field = (label, control, note) => h("label", { class: "field" }, label, control, note);

function settings(room) {
  return h(
    "div",
    { class: "fields" },
    field("Ranks", h("input", { name: "ranks", type: "number", min: 1, value: 4, required: true }), room),
    field("Name", h("input", { name: "label", maxlength: 200, placeholder: "The program's", autocomplete: "off" })),
    field("Arguments", h("input", { name: "args", placeholder: "--seconds 60", autocomplete: "off", spellcheck: "false" })),
  );
}

/** The server says which job options there are. A choice's value is JSON, as it may be a boolean. */
function optionField({ name, label, help, default: usual, placeholder, choices, minimum, whole }) {
  const entries = choices.map(([value, text]) => h("option", { value: JSON.stringify(value), selected: value === usual }, text));
  const typed = minimum === null ? { placeholder } : { type: "number", min: minimum, step: whole ? 1 : "any", placeholder };
  return field(label, h(entries.length ? "select" : "input", { name, title: help, ...(entries.length ? {} : typed) }, entries));
}

function readSettings(elements, options) {
  const valueOf = (input) => (input.value === "" ? undefined : input.type === "text" ? input.value : (input.valueAsNumber ?? JSON.parse(input.value)));
  return {
    ranks: valueOf(elements.ranks),
    name: elements.label.value.trim(),
    options: Object.fromEntries(options.map(({ name }) => [name, valueOf(elements[name])])),
  };
}

const splitWords = async (line) => (line ? call("POST", "/arguments", { line }) : []);

const wordList = (words) =>
  words.length > 0 && [h("span", { class: "muted" }, `The program gets ${plural(words.length, "argument")}, with nothing expanded:`), words.map(code)];

/** The script to submit, unless the file no longer holds what the page shows. A browser refuses to read it then. */
async function unchanged(script) {
  if (!script) throw new Error("choose a script first");
  const { filename, source, file } = script;
  const now = await readScript(file).catch(() => null);
  if (now?.source !== source) throw new Error(`the file ${filename} has changed since it was chosen; choose it again`);
  return { filename, source };
}

async function readScript(file) {
  if (file.size > LARGEST_SCRIPT) {
    throw new Error(`the script is ${bytes(file.size)} and this page takes ${bytes(LARGEST_SCRIPT)}; use tagwire submit`);
  }
  const content = await file.arrayBuffer();
  try {
    return { file, filename: file.name, source: new TextDecoder("utf-8", { fatal: true }).decode(content) };
  } catch {
    throw new Error("the script is not UTF-8 text; use tagwire submit");
  }
}
