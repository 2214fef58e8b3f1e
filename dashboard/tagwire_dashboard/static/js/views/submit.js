// Starts a job from an example, or from a script or a folder of the reader's own.

import { call, refusal } from "../api.js";
import { h, patch } from "../dom.js";
import { plural } from "../format.js";
import { field, ownerField, ranksField, splitWords, startsJob, textInput, wordPreview } from "../forms.js";
import { follow } from "../live.js";
import { parameter, remember } from "../router.js";
import { folderPicker } from "../upload/folder.js";
import { scriptPicker } from "../upload/script.js";
import { card, empty, setTitle } from "../widgets.js";

const PREVIEW_CHARACTERS = 100_000;
const [SCRIPT, FOLDER] = [".script", ".folder"]; // No example has such a name.

export function submitView({ signal, kept }) {
  setTitle("Submit");
  const room = h("small", {}, "Each takes one slot");
  const row = h("div", { class: "row two" });

  async function load() {
    if (row.children.length) return;
    const answers = await Promise.all([call("GET", "/examples"), call("GET", "/form")]).catch(() => null);
    if (answers && !row.children.length && !signal.aborted) row.append(...cards(...answers, room, kept, signal));
  }

  const overview = ({ cluster }) => patch(room, `${cluster.free_slots} of ${plural(cluster.slots, "slot")} free`);
  follow("/cluster", { open: load, overview });
  return [h("div", { class: "heading" }, h("h1", {}, "Submit a job")), row];
}

function cards(examples, { options, limits }, room, kept, signal) {
  const first = examples.find((example) => example.name === parameter("example")) ?? examples[0];
  const choices = h(
    "div",
    { class: "choices", role: "radiogroup", "aria-label": "Program", onchange: choose },
    examples.map((example) => choice(example.name, example.title, example.summary, example === first)),
    choice(SCRIPT, "Your own script", "One Python file. Programs written for mpi4py run unchanged."),
    choice(FOLDER, "Your own folder", "A project with its modules and data, and a command to run in it."),
  );
  const [script, folder] = [scriptPicker(kept, picked), folderPicker(kept, limits, picked)];
  const args = textInput("args", { placeholder: "--seconds 60" });
  const command = textInput("command", { list: "commands", placeholder: "main.py --steps 100, or -m package, or any command" });
  const [argWords, commandWords] = [wordPreview(args, signal), wordPreview(command, signal, (count) => `The command has ${plural(count, "word")}`)];
  const argsField = field("Arguments", args);
  const project = h("div", { class: "column" }, folder.element, field("Command", command), commandWords.element, projectFields());
  const name = field("Name", textInput("name", { maxlength: 200, placeholder: "The program's" }));
  const fields = h("div", { class: "fields" }, ranksField(4, room), name, argsField, ownerField());
  const optionFields = h("div", { class: "fields options" }, options.map(optionField));
  const error = h("p", { class: "error", role: "alert" });
  const button = h("button", { class: "primary" }, "Submit job");
  const form = h("form", { class: "form" }, choices, script.element, project, fields, argWords.element, optionFields, error, h("div", {}, button));
  const fileName = h("span", { class: "mono muted" });
  const source = h("div", { class: "scroll source", tabindex: 0 });
  const { complain, clear } = startsJob(form, { button, error, start, signal });
  const program = () => form.elements.program.value;
  const example = () => examples.find(({ name }) => name === program());

  function choose() {
    remember({ example: example()?.name });
    presetOptions();
    preview();
  }

  /** An example brings the options that it needs, and takes them away with it. */
  function presetOptions() {
    const needed = example()?.options ?? {};
    for (const { name, default: usual } of options) {
      if (name in needed || kept.preset?.includes(name)) form.elements[name].value = kept.values[name] = JSON.stringify(needed[name] ?? usual);
    }
    kept.preset = Object.keys(needed);
  }

  function picked(problem) {
    preview();
    if (problem && !example()) complain(problem);
    else clear();
  }

  function preview() {
    const isFolder = program() === FOLDER;
    const file = example() ?? kept.script;
    script.element.hidden = program() !== SCRIPT;
    project.hidden = !isFolder;
    argsField.hidden = argWords.element.hidden = isFolder;
    patch(fileName, isFolder ? kept.folder?.name : file?.filename);
    if (isFolder) patch(source, folder.preview());
    else patch(source, file ? h("pre", {}, file.source.slice(0, PREVIEW_CHARACTERS)) : empty("Choose a script to see it here", "For a program of several files, submit its folder."));
    source.scrollTop = 0;
  }

  async function start(key) {
    // All is taken from the form before the first wait, since the reader may go on typing.
    const text = (name) => form.elements[name].value.trim() || undefined;
    const chosen = Object.fromEntries(options.map(({ name }) => [name, optionValue(form.elements[name])]));
    const shared = { key, ranks: form.elements.ranks.valueAsNumber, name: text("name"), owner: text("owner"), options: chosen };
    if (program() !== FOLDER) {
      const line = args.value;
      const what = example() ? { example: program() } : { script: await script.take() };
      return call("POST", "/jobs", { ...shared, ...what, args: await splitWords(line, "args") });
    }
    if (!text("command")) throw refusal("give the command to run in the folder", "command");
    const places = { requirements: text("requirements"), python: text("python"), directory: text("directory") };
    return folder.submit({ ...shared, ...places, command: await splitWords(command.value, "command") }, signal);
  }

  keepValues(form, kept);
  if (!kept.preset) presetOptions();
  for (const part of [argWords, commandWords, folder]) part.refresh();
  preview();
  return [card("Program", null, form), card("Source", fileName, source)];
}

/** Fills in what was typed on an earlier visit, and notes what is typed now. */
function keepValues(form, kept) {
  for (const [name, value] of Object.entries((kept.values ??= {}))) {
    const control = form.elements.namedItem(name);
    if (control) control[control.type === "checkbox" ? "checked" : "value"] = value;
  }
  form.addEventListener("input", ({ target: { type, name, checked, value } }) => {
    if (type !== "file") kept.values[name] = type === "checkbox" ? checked : value;
  });
}

const choice = (value, title, summary, checked) =>
  h("label", { class: "choice" }, h("input", { type: "radio", name: "program", value, checked }), h("span", {}, h("strong", {}, title), h("span", { class: "muted" }, summary)));

const projectFields = () =>
  h(
    "div",
    { class: "fields" },
    field("Requirements", textInput("requirements", { list: "requirement-files", placeholder: "As in pyproject.toml" }), h("small", {}, "A file in the folder, for each worker to install")),
    field("Python", textInput("python", { placeholder: "As in pyproject.toml" }), h("small", {}, "An interpreter or environment on the workers")),
    field("Start in", textInput("directory", { placeholder: "The folder itself" }), h("small", {}, "A folder within it")),
  );

/** The server says which job options there are. A choice's value is JSON, as it may be a boolean. */
function optionField({ name, label, help, default: usual, placeholder, choices, minimum, whole }) {
  const entries = choices.map(([value, text]) => h("option", { value: JSON.stringify(value), selected: value === usual }, text));
  const typed = minimum === null ? { placeholder } : { type: "number", min: minimum, step: whole ? 1 : "any", placeholder };
  return field(label, h(entries.length ? "select" : "input", { name, title: help, ...(entries.length ? {} : typed) }, entries));
}

const optionValue = (input) => (input.value === "" ? undefined : input.type === "text" ? input.value : (input.valueAsNumber ?? JSON.parse(input.value)));
