// A dialog that asks before it acts, and stays open to say why if the action fails.

import { h } from "./dom.js";
import { sentence } from "./format.js";

export function confirmation() {
  const element = h("dialog");
  const close = () => element.close();

  /** `problem` is how an earlier attempt failed. */
  function ask({ title, text, no, yes, act, problem }) {
    const error = h("p", { class: "error", role: "alert" }, problem && sentence(problem.message));
    async function onclick() {
      error.textContent = "";
      try {
        await act();
        close();
      } catch (problem) {
        error.textContent = sentence(problem.message);
      }
    }
    const buttons = h("form", { class: "buttons", method: "dialog" }, h("button", {}, no), h("button", { type: "button", class: "danger", onclick }, yes));
    element.ariaLabel = title;
    element.replaceChildren(h("h2", {}, title), h("p", { class: "muted" }, text), error, buttons);
    element.showModal();
  }

  return { element, ask, close };
}
