// Every job that the broker remembers: searched, filtered and paged.

import { h, patch } from "../dom.js";
import { plural, sentence } from "../format.js";
import { follow } from "../live.js";
import { drawJobs, noJobsYet } from "../panels/jobs.js";
import { parameter, remember } from "../router.js";
import { pageUrl, withQuery } from "../urls.js";
import { empty, onTyped, setTitle, toggle, unanswered } from "../widgets.js";

const STATES = { "": "All", running: "Running", queued: "Queued", succeeded: "Succeeded", failed: "Failed", cancelled: "Cancelled" };
const FLICKER_MS = 150; // An answer that comes within this time replaces the last one directly.

export function historyView({ signal }) {
  setTitle("Jobs");
  let query = { search: parameter("search"), state: parameter("state"), cursor: parameter("cursor") };
  let page = null;
  let waiting = null;
  const list = h("div", { class: "scroll jobs" });
  const pager = h("footer", { class: "pager", hidden: true });
  const search = h("input", { type: "search", value: query.search, maxlength: 200, placeholder: "Search by name, id, reason or command", "aria-label": "Search jobs" });

  function draw({ now }) {
    const link = (text, cursor) => h("a", { class: "button", "data-key": text, href: pageUrl("/jobs", { ...query, cursor }) }, text);
    const narrowed = query.search || query.state || query.cursor;
    const nothing = () => (narrowed ? empty("No job matches", "Try other words, or ", h("a", { href: pageUrl("/jobs") }, "show all jobs"), ".") : noJobsYet());
    clearTimeout(waiting);
    drawJobs(list, page.items, now, nothing());
    pager.hidden = !page.items.length;
    patch(pager, h("span", {}, `${plural(page.items.length, "job")}, newest first`), query.cursor && link("Newest", null), page.next && link("Older", page.next));
  }

  function showInstead(message) {
    clearTimeout(waiting);
    patch(list, message);
    pager.hidden = true;
  }

  function load() {
    const noAnswer = (outage) => page || showInstead(unanswered("These jobs have not been listed", outage));
    const refused = (detail) => showInstead(empty(sentence(detail), h("a", { href: pageUrl("/jobs") }, "Show all jobs")));
    page = null;
    clearTimeout(waiting);
    waiting = setTimeout(noAnswer, FLICKER_MS);
    follow(withQuery("/jobs", query), { jobs: (fresh) => (page = fresh), tick: draw, outage: noAnswer, refused });
  }

  function narrow(change) {
    query = { ...query, ...change, cursor: null };
    remember(query);
    load();
  }

  onTyped(search, () => narrow({ search: search.value.trim() }), signal);
  function focusSearch(event) {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  }
  document.addEventListener("keydown", focusSearch, { signal });

  if (!Object.hasOwn(STATES, query.state)) query.state = "";
  load();
  const filters = h("header", { class: "filters" }, search, toggle("State", STATES, query.state, (state) => narrow({ state })));
  return [h("div", { class: "heading" }, h("h1", {}, "Jobs")), h("section", { class: "card", "aria-label": "Jobs" }, filters, list, pager)];
}
