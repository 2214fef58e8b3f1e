// Every job that the broker remembers: searched, filtered and paged.

import { withQuery } from "../api.js";
import { h, patch } from "../dom.js";
import { plural, sentence } from "../format.js";
import { follow } from "../live.js";
import { jobTable, noJobsYet } from "../panels/jobs.js";
import { parameter, remember } from "../router.js";
import { empty, setTitle, toggle } from "../widgets.js";

const STATES = { "": "All", running: "Running", queued: "Queued", succeeded: "Succeeded", failed: "Failed", cancelled: "Cancelled" };
const TYPING_MS = 200;

export function historyView({ signal }) {
  setTitle("Jobs");
  let query = { search: parameter("search"), state: parameter("state"), cursor: parameter("cursor") };
  let page = null;
  let typing = null;
  const list = h("div", { class: "scroll jobs" });
  const pager = h("footer", { class: "pager", hidden: true });
  const search = h("input", { type: "search", value: query.search, maxlength: 200, placeholder: "Search by name, id, reason or command", "aria-label": "Search jobs" });

  function draw({ now }) {
    const link = (text, cursor) => h("a", { class: "button", href: withQuery("/jobs", { ...query, cursor }) }, text);
    const narrowed = query.search || query.state || query.cursor;
    const nothing = () => (narrowed ? empty("No job matches", "Try other words, or ", h("a", { href: "/jobs" }, "show all jobs"), ".") : noJobsYet());
    patch(list, page.items.length ? jobTable(page.items, now) : nothing());
    pager.hidden = !page.items.length;
    patch(pager, h("span", {}, `${plural(page.items.length, "job")}, newest first`), query.cursor && link("Newest", null), page.next && link("Older", page.next));
  }

  function load() {
    const refused = (detail) => patch(list, empty(sentence(detail), h("a", { href: "/jobs" }, "Show all jobs")));
    follow(withQuery("/jobs", query), { jobs: (fresh) => (page = fresh), tick: draw, refused });
  }

  function narrow(change) {
    query = { ...query, ...change, cursor: null };
    remember(query);
    load();
  }

  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || narrow({ search: search.value.trim() }), TYPING_MS);
  });
  function focusSearch(event) {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  }
  document.addEventListener("keydown", focusSearch, { signal });

  if (!(query.state in STATES)) query.state = "";
  load();
  const filters = h("header", { class: "filters" }, search, toggle("State", STATES, query.state, (state) => narrow({ state })));
  return [h("div", { class: "heading" }, h("h1", {}, "Jobs")), h("section", { class: "card", "aria-label": "Jobs" }, filters, list, pager)];
}
