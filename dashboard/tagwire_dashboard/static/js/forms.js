// What the forms that start a job have in common.

import { call } from "./api.js";
import { h, patch } from "./dom.js";
import { plural, sentence } from "./format.js";
import { navigate } from "./router.js";
import { pageUrl } from "./urls.js";
import { code, onTyped } from "./widgets.js";

const OWNER_KEY = "tagwire-owner";

export const field = (label, control, note) => h("label", { class: "field", "data-label": label }, label, control, note);

export const textInput = (name, attributes) => h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

export const ranksField = (value, note) => field("Ranks", h("input", { name: "ranks", type: "number", min: 1, value, required: true }), note);

/** The browser remembers it, since a login does not say who is there. */
export function ownerField() {
  const onchange = ({ target }) => localStorage.setItem(OWNER_KEY, target.value.trim());
  return field("Owner", textInput("owner", { value: localStorage.getItem(OWNER_KEY), maxlength: 200, placeholder: "The dashboard's user", onchange }));
}

export const splitWords = async (line, field) =>
  line ? call("POST", "/arguments", { line }).catch((problem) => Promise.reject(Object.assign(problem, { field }))) : [];

/** Shows how the line in `input` is split, as it is typed. `describe` gets the number of words. */
export function wordPreview(input, signal, describe = (count) => `The program gets ${plural(count, "argument")}`) {
  const element = h("div", { class: "words", role: "group", "aria-label": `What the ${input.name === "args" ? "program gets" : "ranks run"}`, "aria-live": "polite" });
  const list = (words) => words.length > 0 && [h("span", { class: "muted" }, `${describe(words.length)}, with nothing expanded:`), words.map(code)];
  async function refresh() {
    const line = input.value;
    const shown = await splitWords(line).then(list, (problem) => h("span", { class: "error" }, sentence(problem.message)));
    if (line !== input.value) return;
    element.ariaBusy = null;
    patch(element, shown);
  }
  input.addEventListener("input", () => (element.ariaBusy = "true"));
  onTyped(input, refresh, signal);
  return { element, refresh };
}

const freshKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Makes `form` start a job with `start(key)`, and open its page. Sending the same form again, after an answer was lost,
 * has the same key and so makes no second job. Returns functions that show a problem in `error`, which moves to the
 * field that it is about, and that clear it.
 */
export function startsJob(form, { button, error, start, signal }) {
  const usualPlace = button.parentElement;
  let key = freshKey();

  function clear() {
    error.textContent = "";
    if (error.nextElementSibling !== usualPlace) usualPlace.before(error);
    for (const control of form.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
  }

  function complain(problem) {
    clear();
    const named = form.elements.namedItem(problem.field ?? "");
    const control = named?.checkVisibility?.() ? named : null;
    const label = control?.closest(".field")?.dataset.label.split(",")[0];
    const text = label && problem.message.startsWith(`${problem.field} `) ? label + problem.message.slice(problem.field.length) : problem.message;
    (control?.closest(".field, .picker") ?? control)?.after(error);
    error.textContent = sentence(text);
    if (control) control.ariaInvalid = "true";
    (control ?? (form.contains(document.activeElement) ? null : button))?.focus();
    error.scrollIntoView({ block: "nearest" });
  }

  form.addEventListener("input", () => {
    key = freshKey();
    clear();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true"; // A button that is really disabled would lose the focus.
    clear();
    try {
      const job = await start(key);
      if (!signal.aborted) navigate(pageUrl(`/jobs/${job.id}`));
    } catch (problem) {
      complain(problem);
      button.ariaDisabled = null;
    }
  });
  return { complain, clear };
}
