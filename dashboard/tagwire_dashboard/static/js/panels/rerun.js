// The button that runs a job again, and its dialog.

import { call } from "../api.js";
import { h } from "../dom.js";
import { bytes, commandLine, plural } from "../format.js";
import { field, ownerField, ranksField, splitWords, startsJob, textInput, wordPreview } from "../forms.js";
import { isFinished } from "../widgets.js";

export function rerunControl(signal) {
  let job = null;
  const dialog = h("dialog", { class: "wide", "aria-label": "Run again" });
  const button = h("button", { onclick: open }, "Run again");

  function open() {
    dialog.replaceChildren(rerunForm(job, () => dialog.close(), signal));
    dialog.showModal();
  }

  function update(state) {
    ({ job } = state);
    button.hidden = !job.can_rerun;
  }

  return { element: [button, dialog], watches: ["job"], update };
}

function rerunForm(job, close, signal) {
  const args = textInput("args", { value: commandLine(job.arguments) });
  const original = args.value;
  const words = wordPreview(args, signal);
  const hindrance = whyNoResume(job);
  const resume = h("input", { type: "checkbox", name: "resume", disabled: Boolean(hindrance) });
  const results = hindrance ?? `The new job's folder starts with this one's ${plural(job.results.files, "result")}, of ${bytes(job.results.nbytes)}.`;
  const variables = job.variables.map((name) => [name, h("input", { type: "password", autocomplete: "new-password", required: true })]);
  const error = h("p", { class: "error", role: "alert" });
  const button = h("button", { class: "primary" }, "Start job");
  const program = commandLine(job.command.slice(0, job.command.length - job.arguments.length));
  const examined = [job.options.check && "checked for mistakes", job.options.profile && "profiled"].filter(Boolean).join(" and ");
  const form = h(
    "form",
    { class: "column" },
    h("div", {}, h("h2", {}, "Run again"), h("p", { class: "muted" }, "A new job runs ", h("code", {}, program), " with the files and options of this one.", examined && ` Like this one, it is ${examined}.`)),
    h("div", { class: "fields" }, ranksField(job.ranks), ownerField()),
    field("Arguments", args),
    words.element,
    h("label", { class: "check" }, resume, h("span", {}, "Resume", h("small", {}, results))),
    variables.length > 0 && h("p", { class: "muted" }, "The values of a job's variables are not kept. Give them again:"),
    variables.length > 0 && h("div", { class: "fields" }, variables.map(([name, input]) => field(name, input))),
    error,
    h("div", { class: "buttons" }, h("button", { type: "button", onclick: close }, "Close"), button),
  );

  async function start(key) {
    const { ranks, owner } = form.elements;
    const env = Object.fromEntries(variables.map(([name, input]) => [name, input.value]));
    const wanted = { key, env, ranks: ranks.valueAsNumber, owner: owner.value.trim(), resume: resume.checked };
    // A field cannot hold an argument's newlines, so arguments that were left alone are not sent.
    return call("POST", `/jobs/${job.id}/rerun`, { ...wanted, args: args.value === original ? null : await splitWords(args.value, "args") });
  }

  startsJob(form, { button, error, start, signal });
  return form;
}

function whyNoResume(job) {
  if (!isFinished(job)) return "This job has not ended yet.";
  if (job.results.storing) return "This job's files are still being stored.";
  return job.results.files ? null : "This job has no results to start from.";
}
