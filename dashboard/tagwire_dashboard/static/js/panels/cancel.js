// The button that cancels a job, after asking.

import { call } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { isFinished } from "../widgets.js";

export function cancelControl() {
  let id = null;
  const error = h("p", { class: "error", role: "alert" });
  const dialog = h(
    "dialog",
    { "aria-label": "Cancel this job?" },
    h("h2", {}, "Cancel this job?"),
    h("p", { class: "muted" }, "Its ranks are stopped. Its output and charts are kept."),
    error,
    h("form", { method: "dialog" }, h("button", {}, "Keep it"), h("button", { type: "button", class: "danger", onclick: confirm }, "Yes, cancel")),
  );
  const element = h("div", { class: "end" }, h("button", { class: "danger", onclick: ask }, "Cancel job"), dialog);

  function ask() {
    error.textContent = "";
    dialog.showModal();
  }

  async function confirm() {
    try {
      await call("POST", `/jobs/${id}/cancel`);
      dialog.close();
    } catch (problem) {
      error.textContent = sentence(problem.message);
    }
  }

  function update({ job }) {
    id = job.id;
    element.hidden = isFinished(job);
    if (element.hidden) dialog.close();
  }

  return { element, watches: ["job"], update };
}
