// The files that a job has made or changed, a page at a time, with their downloads.

import { call } from "../api.js";
import { h, patch } from "../dom.js";
import { bytes, moment, plural, sentence, visible, whole } from "../format.js";
import { apiUrl, withQuery } from "../urls.js";
import { card, empty, isFinished, onTyped, scroller, table } from "../widgets.js";

const PAGE = 100;
const LISTING_MS = 120_000;
const COLLECTING_MS = 6 * 3600 * 1000;
const RETRY_MS = 3000;

export function filesPanel(kept, signal) {
  const view = (kept.files ??= { filter: "", offset: 0 });
  const filter = h("input", { class: "filter", type: "search", value: view.filter, maxlength: 200, placeholder: "Name or *.csv", "aria-label": "Filter the files" });
  const collect = h("button", { title: "Stores the files that the job has written so far, to download", onclick: collectNow }, "Collect files");
  const archive = h("a", { class: "button", download: true });
  const summary = h("span", { class: "unit", role: "status" });
  const notice = h("div", { class: "notice", "data-tone": "warn" });
  const body = scroller("files", "List of files");
  const pager = h("footer", { class: "pager" });
  const element = card("Files", [summary, filter, archive], notice, body, pager);
  let job = null;
  let page = null;
  let listed = null;
  let loading = false;
  let collections = 0;
  const troubles = { listing: null, collecting: null };

  const only = () => (!view.filter || /[*?[]/.test(view.filter) ? view.filter : `*${view.filter}*`);
  const known = () => job.results.files + job.results.left;
  /** It changes whenever the list may have. */
  const wanted = () => JSON.stringify([job.results, view, collections]);

  function show(change) {
    Object.assign(view, change);
    body.scrollTop = 0;
    load();
  }
  onTyped(filter, () => show({ filter: filter.value.trim(), offset: 0 }), signal);

  /** One request at a time, since a long list takes the broker a while. */
  async function load() {
    if (loading || listed === wanted() || signal.aborted) return;
    const [asked, query] = [wanted(), { only: only(), offset: view.offset, limit: PAGE }];
    loading = true;
    try {
      page = known() ? { ...query, ...(await call("GET", withQuery(`/jobs/${job.id}/files`, query), undefined, LISTING_MS)) } : null;
      [listed, troubles.listing] = [asked, null];
      if (page?.offset && !page.items.length) view.offset = 0;
    } catch (problem) {
      troubles.listing = `the files cannot be listed: ${problem.message}`;
    }
    loading = false;
    draw();
    setTimeout(load, troubles.listing ? RETRY_MS : 0);
  }

  async function collectNow() {
    if (collect.ariaDisabled) return;
    [collect.ariaDisabled, troubles.collecting] = ["true", null];
    draw();
    try {
      job = await call("POST", `/jobs/${job.id}/collect`, undefined, COLLECTING_MS);
      collections++;
    } catch (problem) {
      troubles.collecting = problem.message;
    }
    collect.ariaDisabled = null;
    draw();
    load();
  }

  function describe() {
    const { files, nbytes, unfetched, storing } = job.results;
    if (collect.ariaDisabled) return "The workers are storing the files…";
    if (storing) return "Its files are being stored…";
    if (!known()) return job.state === "running" && collections ? "It had written none when they were collected" : "";
    const note = !isFinished(job) ? ", as last collected" : unfetched ? `; ${unfetched === files ? "none" : whole(files - unfetched)} fetched` : files ? "; all fetched" : "";
    return `${plural(files, "file")}, ${bytes(nbytes)}${note}`;
  }

  function draw() {
    const notes = [...job.results.notes, ...Object.values(troubles).filter(Boolean)];
    const running = job.state === "running" && job.folders.length > 0;
    element.hidden = !describe() && !notes.length;
    collect.hidden = !running;
    filter.hidden = known() < 2 && !view.filter;
    notice.hidden = !notes.length;
    archive.hidden = !page?.stored;
    body.hidden = !known();
    pager.hidden = !page || (page.total <= PAGE && !page.only);
    patch(summary, describe());
    patch(notice, notes.map((note) => h("p", {}, sentence(note))));
    patch(body, !page ? empty("Loading…") : page.items.length ? fileTable(job, page.items) : empty("No file matches"));
    if (!page) return;
    archive.href = apiUrl(`/jobs/${job.id}/archive`, { only: page.only });
    archive.title = `${plural(page.stored, "file")}, ${bytes(page.nbytes)}, as a tar archive`;
    patch(archive, page.only ? "Download these" : "Download all");
    const last = page.offset + page.items.length;
    const step = (text, way, possible) => h("button", { "data-key": text, "aria-disabled": !possible && "true", onclick: ({ target }) => target.ariaDisabled || show({ offset: Math.max(0, page.offset + way * PAGE) }) }, text);
    const range = page.total > PAGE ? `${whole(page.offset + 1)}–${whole(last)} of ` : "";
    patch(pager, h("span", {}, range + plural(page.total, page.only ? "matching file" : "file")), page.total > PAGE && [step("Previous", -1, page.offset > 0), step("Next", 1, last < page.total)]);
  }

  function update(state) {
    ({ job } = state);
    draw();
    load();
  }

  return { element, collect, watches: ["job"], update };
}

function fileTable(job, files) {
  const name = (file) => [
    file.sha256 ? h("a", { class: "mono path", href: apiUrl(`/jobs/${job.id}/file`, { name: file.name }), download: true, title: `SHA-256 ${file.sha256}` }, visible(file.name)) : h("span", { class: "mono path" }, visible(file.name)),
    file.link !== null && h("span", { class: "muted" }, ` is a link to ${visible(file.link)}`),
    file.renamed_from && h("div", { class: "muted" }, `${file.worker} wrote it as ${visible(file.renamed_from)}, and another worker wrote a different one`),
    file.problem && h("div", { class: "muted" }, `Not stored: ${file.problem}`),
  ];
  const columns = [
    ["Name", name, "prose"],
    ["Worker", (file) => file.worker, "wide-only"],
    ["Changed", (file) => moment(file.modified_at), "number wide-only"],
    ["Fetched", (file) => (file.problem ? "–" : file.fetched ? "Yes" : "No"), "wide-only"],
    ["Size", (file) => bytes(file.link === null ? file.nbytes : null), "number"],
  ];
  return table(columns, files, (file) => file.name);
}
