// Chooses the view for the URL, once the reader has logged in.

import { call, LOGGED_OUT } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { unfollow } from "./live.js";
import { remember } from "./router.js";
import { logOut } from "./session.js";
import { switchTheme } from "./theme.js";
import { currentPath } from "./urls.js";
import { clusterView } from "./views/cluster.js";
import { historyView } from "./views/history.js";
import { jobView } from "./views/job.js";
import { loginView } from "./views/login.js";
import { submitView } from "./views/submit.js";
import { beginVisit } from "./visits.js";
import { empty } from "./widgets.js";

const DAY_MS = 24 * 3600 * 1000;
const VIEWS = [
  [/^\/jobs\/([^/]+)$/, "jobs", jobView],
  [/^\/jobs$/, "jobs", historyView],
  [/^\/submit$/, "submit", submitView],
  [/^/, "cluster", clusterView],
];

const byId = (id) => document.getElementById(id);
let session = null;
let leaving = new AbortController();

function show() {
  leaving.abort();
  leaving = new AbortController();
  unfollow();
  byId("nav").hidden = !session.authenticated || session.job !== null;
  byId("logout").hidden = !session.authenticated;
  if (!session.authenticated) return byId("view").replaceChildren(loginView(start));
  if (session.job && !currentPath().startsWith("/jobs/")) remember({}, `/jobs/${session.job}`);

  const [pattern, name, view] = VIEWS.find(([pattern]) => pattern.test(currentPath()));
  for (const link of byId("nav").children) link.ariaCurrent = link.dataset.view === name ? "page" : null;
  const visit = { id: currentPath().match(pattern)[1], signal: leaving.signal, kept: beginVisit(), session };
  byId("view").replaceChildren(...view(visit));
}

async function start() {
  try {
    session = await call("GET", "/session");
  } catch (error) {
    byId("view").replaceChildren(h("div", { class: "card" }, empty(sentence(error.message), "Reconnecting…")));
    return void setTimeout(start, 2000);
  }
  show();
}

addEventListener("popstate", () => {
  if (!session) return;
  show();
  if (document.activeElement === document.body) byId("view").focus({ preventScroll: true });
});
document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault();
  byId("view").focus();
});
byId("theme").addEventListener("click", switchTheme);
byId("logout").addEventListener("click", logOut);
addEventListener(LOGGED_OUT, () => {
  if (!session?.authenticated) return;
  session = { authenticated: false };
  show();
});
// Asking renews the cookie, so a page on a wall stays logged in.
setInterval(() => call("GET", "/session").catch(() => {}), DAY_MS);
start();
