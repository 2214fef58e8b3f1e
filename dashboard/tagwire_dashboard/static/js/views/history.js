// Every job that the broker remembers: searched, filtered and paged.

import { h, patch } from "../dom.js";
import { plural, sentence, whole } from "../format.js";
import { follow } from "../live.js";
import { drawJobs, noJobsYet } from "../panels/jobs.js";
import { parameter, remember } from "../router.js";
import { pageUrl, withQuery } from "../urls.js";
import { empty, onTyped, setTitle, toggle, unanswered } from "../widgets.js";

const STATES = { "": "All", running: "Running", queued: "Queued", succeeded: "Succeeded", failed: "Failed", cancelled: "Cancelled" };
const FLICKER_MS = 150; // An answer that comes within this time replaces the last one directly.

export function historyView({ signal }) {
  setTitle("Jobs");
  let query = { search: parameter("search"), owner: parameter("owner"), state: parameter("state"), cursor: parameter("cursor") };
  let page = null;
  let waiting = null;
  const list = h("div", { class: "scroll jobs" });
  const pager = h("footer", { class: "pager", hidden: true });
  const search = h("input", { type: "search", value: query.search, maxlength: 200, placeholder: "Search by name, id, reason or command", "aria-label": "Search jobs" });
  const owner = h("input", { class: "owner", type: "search", value: query.owner, maxlength: 200, placeholder: "Owner", "aria-label": "Owner", autocapitalize: "off" });

  function draw({ now }) {
    const link = (text, cursor) => h("a", { class: "button", "data-key": text, href: pageUrl("/jobs", { ...query, cursor }) }, text);
    const narrowed = query.search || query.owner || query.state || query.cursor;
    const nothing = () => (narrowed ? empty("No job matches", "Try other words, or ", h("a", { href: pageUrl("/jobs") }, "show all jobs"), ".") : noJobsYet());
    clearTimeout(waiting);
    drawJobs(list, page.items, now, nothing());
    pager.hidden = !page.items.length;
    const { items, total, newer, previous, next } = page;
    const range = items.length < total ? `${whole(newer + 1)}–${whole(newer + items.length)} of ` : "";
    const links = [newer > 0 && [link("Newest", null), link("Newer", previous === "0" ? null : previous)], next && link("Older", next)];
    patch(pager, h("span", {}, `${range}${plural(total, "job")}, newest first`), links);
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
  onTyped(owner, () => narrow({ owner: owner.value.trim() }), signal);
  function focusSearch(event) {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    search.focus();
  }
  document.addEventListener("keydown", focusSearch, { signal });

  if (!Object.hasOwn(STATES, query.state)) query.state = "";
  load();
  const filters = h("header", { class: "filters" }, search, owner, toggle("State", STATES, query.state, (state) => narrow({ state })));
  return [h("div", { class: "heading" }, h("h1", {}, "Jobs")), h("section", { class: "card", "aria-label": "Jobs" }, filters, list, pager)];
}
