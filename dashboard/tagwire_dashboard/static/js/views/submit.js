// Starts a job from an example or from a script of the reader's own.

import { call } from "../api.js";
import { h, patch } from "../dom.js";
import { bytes, plural, sentence } from "../format.js";
import { follow } from "../live.js";
import { navigate, parameter, remember } from "../router.js";
import { card, code, empty, setTitle } from "../widgets.js";

const LARGEST_SCRIPT = 4 * 1024 * 1024;
const PREVIEW_CHARACTERS = 100_000;

export function submitView({ signal }) {
  setTitle("Submit");
  let examples = null;
  let script = null;
  let key = freshKey();
  const choices = h("div", { class: "choices", role: "radiogroup", "aria-label": "Program", onchange: choose });
  const file = h("input", { type: "file", accept: ".py", "aria-label": "Script", hidden: true, onchange: read });
  const room = h("small", {}, "Each takes one slot");
  const error = h("p", { class: "error", role: "alert" });
  const fileName = h("span", { class: "mono muted" });
  const source = h("div", { class: "scroll source", tabindex: 0 });
  const button = h("button", { class: "primary" }, "Submit job");
  const form = h("form", { class: "form", onsubmit, oninput: () => (key = freshKey()) }, choices, file, settings(room), error, h("div", {}, button));
  const chosen = () => examples?.find((example) => example.name === form.elements.program.value);

  async function loadExamples() {
    examples ??= await call("GET", "/examples").catch(() => null);
    if (!examples || choices.children.length || signal.aborted) return;
    const first = examples.find((example) => example.name === parameter("example")) ?? examples[0];
    choices.append(
      ...examples.map((example) => choice(example.name, example.title, example.summary, example === first)),
      choice("", "Your own script", "One Python file. Programs written for mpi4py run unchanged."),
    );
    preview();
  }

  function choose() {
    remember({ example: chosen()?.name });
    error.textContent = "";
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
    error.textContent = "";
    script = file.files.length ? await readScript(file.files[0]).catch(complain) : null;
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
      if (!chosen() && !script) throw new Error("choose a script first");
      const program = chosen() ? { example: chosen().name } : { script };
      const job = await call("POST", "/jobs", { ...program, ...readSettings(form.elements), key });
      if (!signal.aborted) navigate(`/jobs/${job.id}`);
    } catch (problem) {
      complain(problem);
      button.disabled = false;
    }
  }

  const overview = ({ cluster }) => patch(room, `${cluster.free_slots} of ${plural(cluster.slots, "slot")} free`);
  follow("/cluster", { open: loadExamples, overview });
  return [
    h("div", { class: "heading" }, h("h1", {}, "Submit a job")),
    h("div", { class: "row two" }, card("Program", null, form), card("Source", fileName, source)),
  ];
}

/** Sending the same form again, after an answer was lost, makes no second job. */
const freshKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

const choice = (value, title, summary, checked) =>
  h("label", { class: "choice" }, h("input", { type: "radio", name: "program", value, checked }), h("span", {}, h("strong", {}, title), h("span", { class: "muted" }, summary)));

function settings(room) {
  const field = (label, control, note) => h("label", { class: "field" }, label, control, note);
  const select = (name, options) => h("select", { name }, Object.entries(options).map(([value, text]) => h("option", { value }, text)));
  return h(
    "div",
    { class: "fields" },
    field("Ranks", h("input", { name: "ranks", type: "number", min: 1, value: 4, required: true }), room),
    field("Name", h("input", { name: "label", maxlength: 200, placeholder: "The program's", autocomplete: "off" })),
    field("Arguments", h("input", { name: "args", placeholder: "--seconds 60", autocomplete: "off", spellcheck: "false" })),
    field("Time limit, in seconds", h("input", { name: "timeout", type: "number", min: 0.1, step: "any", placeholder: "None" })),
    field("Transport", select("transport", { auto: "Automatic", zmq: "ZeroMQ only" })),
    field("Eager limit, in bytes", h("input", { name: "eager_limit", type: "number", min: 0, placeholder: "65536" })),
    field("On deadlock", select("on_deadlock", { abort: "End the job", wait: "Leave it to look at" })),
    field("When a rank fails", select("on_failure", { abort: "End the job", continue: "Carry on" })),
  );
}

function readSettings({ ranks, label, args, timeout, transport, eager_limit, on_deadlock, on_failure }) {
  const number = (input) => (input.value === "" ? undefined : input.valueAsNumber);
  return {
    ranks: number(ranks),
    name: label.value.trim(),
    args: splitWords(args.value),
    options: {
      timeout: number(timeout),
      eager_limit: number(eager_limit),
      transport: transport.value,
      on_deadlock: on_deadlock.value,
      on_failure: on_failure.value,
    },
  };
}

/** Splits at spaces, but for those within quotes. Nothing is expanded. */
function splitWords(line) {
  const quoted = /"([^"]*)"|'([^']*)'/g;
  if (/["']/.test(line.replace(quoted, ""))) throw new Error("the arguments have a quote that is never closed");
  const words = line.match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? [];
  return words.map((word) => word.replace(quoted, "$1$2"));
}

async function readScript(file) {
  if (file.size > LARGEST_SCRIPT) {
    throw new Error(`the script is ${bytes(file.size)} and this page takes ${bytes(LARGEST_SCRIPT)}; use tagwire submit`);
  }
  const content = await file.arrayBuffer();
  try {
    return { filename: file.name, source: new TextDecoder("utf-8", { fatal: true }).decode(content) };
  } catch {
    throw new Error("the script is not UTF-8 text; use tagwire submit");
  }
}
