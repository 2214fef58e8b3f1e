// Small parts that several views share.

import { h } from "./dom.js";
import { place, visible } from "./format.js";

const TYPING_MS = 200;
const TONES = {
  active: ["running", "posted"],
  good: ["succeeded", "up", "computing"],
  warn: ["queued", "blocked", "waiting", "cancelling", "draining", "silent", "unexpected"],
  alarm: ["seems stuck"],
  restless: ["polling"],
  bad: ["failed", "deadlock", "deadlocked", "damaged", "dead", "lost"],
  odd: ["stopped", "debugging", "send"],
};

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "quiet";

export const badge = (state) => h("span", { class: "badge", "data-tone": toneOf(state) }, state);

export const isFinished = (job) => job.state !== "queued" && job.state !== "running";

export function jobState(job) {
  if (job.cause === "damaged") return "damaged";
  if (isFinished(job)) return job.state;
  if (job.cancelling) return "cancelling";
  return job.deadlocked ? "deadlocked" : job.hanging ? "seems stuck" : job.state;
}

const REASONS = { cancelling: "waiting for its ranks to end", "seems stuck": "left running, as no deadlock is proven" };

export const jobReason = (job) => REASONS[jobState(job)] ?? job.reason;

/** The state of a rank, or of a group of ranks, in a diagnosis. */
export const rankState = (report) => (report.deadlocked ? "deadlocked" : report.state);

export const card = (title, tools, ...body) =>
  h("section", { class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title), tools), body);

export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), advice);

/** A job that has started lists its ranks, unless its record is damaged. */
export const noRanks = () => empty("Its ranks are not known", "That part of the job's record cannot be read.");

/** Stands in for the answer to a question that the reader has just changed, so that the old one is not taken for it. */
export const unanswered = (title, outage) => (outage ? empty(title, outage) : empty("Loading…"));

/** Calls `settled` when the reader pauses in typing. */
export function onTyped(input, settled, signal) {
  let timer = null;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || settled(), TYPING_MS);
  });
}

export const code = (text) => h("code", {}, text);

export const sourceLine = (where) =>
  h("span", { class: "source-line mono clamp", title: `${where.file}:${where.line}\n${where.code}` }, h("b", {}, visible(place(where))), " ", where.code.trim());

/** How to reach the pdb of a rank in breakpoint(). The job of `tagwire run` has no cluster for the command to find. */
export const debugAdvice = (job, ranks, onlyJob) =>
  onlyJob
    ? ["Its pdb prompt is on the terminal of ", code("tagwire run")]
    : ["Attach with ", h("code", { class: "command" }, `tagwire debug ${job.id}${ranks.length === 1 ? ` --rank ${ranks[0]}` : ""}`)];

/** The server's sentences put commands in backticks. */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));

/** A region that scrolls, also by keyboard. */
export const scroller = (name, label) =>
  h("div", { class: `scroll ${name}`, tabindex: 0, role: "group", "aria-label": label });

/** `columns` are `[title, cell(row), class, sort direction]`. `key(row)` tells rows apart, if they can hold the focus. */
export function table(columns, rows, key) {
  const cells = (row) => columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, columns.map(([title, , kind, direction]) => h("th", { class: kind, scope: "col", "aria-sort": direction }, title)))),
    h("tbody", {}, rows.map((row) => h("tr", { "data-key": key?.(row) }, cells(row)))),
  );
}

/** One of several: `choices` maps each value to its label. */
export function toggle(label, choices, chosen, onChange) {
  const buttons = Object.entries(choices).map(([value, text]) => {
    const onclick = () => {
      for (const button of buttons) button.setAttribute("aria-pressed", String(button.value === value));
      onChange(value);
    };
    return h("button", { type: "button", value, "aria-pressed": String(value === chosen), onclick }, text);
  });
  return h("div", { class: "switch", role: "group", "aria-label": label }, buttons);
}

export function setTitle(text) {
  document.title = `${text} · tagwire`;
}
