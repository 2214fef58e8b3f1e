import { call } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { parameter, remember } from "../router.js";
import { code, setTitle } from "../widgets.js";

export function loginView(onLogin) {
  setTitle("Log in");
  const token = h("input", { type: "password", autocomplete: "current-password", required: true });
  const error = h("p", { class: "error", role: "alert" });
  if (parameter("login") === "refused") {
    error.textContent = "That link has expired, or belongs to another cluster.";
    remember({});
  }
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await call("POST", "/session", { token: token.value });
      onLogin();
    } catch (refusal) {
      error.textContent = sentence(refusal.message);
      token.select();
    }
  }
  queueMicrotask(() => token.focus());
  return h(
    "form",
    { class: "card login", onsubmit },
    h("h1", {}, "Log in"),
    h("p", { class: "muted" }, "Open the link that ", code("tagwire link"), " prints, or paste what ", code("tagwire token"), " prints."),
    h("input", { autocomplete: "username", value: "tagwire", hidden: true }), // Password managers want a name.
    h("label", { class: "field" }, "Token", token),
    error,
    h("button", { class: "primary" }, "Log in"),
  );
}
