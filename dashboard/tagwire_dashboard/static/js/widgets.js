// Small parts that several views share.

import { h } from "./dom.js";

const TONES = {
  active: ["running", "posted"],
  good: ["succeeded", "up", "computing"],
  warn: ["queued", "blocked", "waiting", "draining", "silent", "unexpected"],
  bad: ["failed", "deadlock", "deadlocked", "dead", "lost"],
  odd: ["stopped", "send"],
};

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "quiet";

export const badge = (state) => h("span", { class: "badge", "data-tone": toneOf(state) }, state);

export const isFinished = (job) => job.state !== "queued" && job.state !== "running";

export const jobState = (job) => (job.state === "running" && job.deadlocked ? "deadlocked" : job.state);

/** The state of a rank, or of a group of ranks, in a diagnosis. */
export const rankState = (report) => (report.deadlocked ? "deadlocked" : report.state);

export const card = (title, tools, ...body) =>
  h("section", { class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title), tools), body);

export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), advice);

export const code = (text) => h("code", {}, text);

/** A region that scrolls, also by keyboard. */
export const scroller = (name, label) =>
  h("div", { class: `scroll ${name}`, tabindex: 0, role: "group", "aria-label": label });

/** `columns` are `[title, cell(row), class]`. */
export function table(columns, rows) {
  const cells = (row) => columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, columns.map(([title, , kind]) => h("th", { class: kind, scope: "col" }, title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, cells(row)))),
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
