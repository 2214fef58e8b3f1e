// The end of a job's output, or the lines in all of it that match a filter. It follows new lines unless the reader has
// scrolled up.

import { h, patch } from "../dom.js";
import { bytes, plural, sentence, whole } from "../format.js";
import { apiUrl } from "../urls.js";
import { card, empty, isFinished, onTyped, scroller, unanswered } from "../widgets.js";

const MOST_LINES = 1000;
export const LONGEST_FILTER = 200;

export function logPanel(text, onFilter, signal) {
  const body = scroller("log", "Lines of output");
  const [ended, unfinished, nothing] = [h("div"), h("div"), h("div", { class: "nothing" })];
  const notice = h("div", { class: "notice", "data-tone": "warn", hidden: true });
  const status = h("footer");
  const filter = h("input", { class: "filter", type: "search", value: text, maxlength: LONGEST_FILTER, placeholder: "Filter", "aria-label": "Filter the output" });
  const download = h("a", { class: "button", download: true }, "Download");
  let state = null;
  let progress = null; // The server's last word on this rank and filter.
  let reconnected = false;
  let following = true;
  let cut = false;
  onTyped(filter, () => onFilter(filter.value), signal);
  body.append(ended, unfinished, nothing);
  body.addEventListener("scroll", () => (following = body.scrollHeight - body.scrollTop - body.clientHeight < 40));
  const keepUp = () => following && (body.scrollTop = body.scrollHeight);
  new ResizeObserver(keepUp).observe(ended);

  const shownLines = () => body.querySelectorAll(".line:not(.gap)").length;

  function whyEmpty() {
    const { job, rank, filter, missing, outage } = state;
    if (!progress) return unanswered(filter ? "The output has not been searched" : "The output has not been read", outage);
    if (progress.behind) return empty(filter ? "No match so far" : "Reading the output…");
    if (filter) return empty("No line matches", `All the output${rank === null ? "" : ` of rank ${rank}`}${missing.length ? " that was kept" : ""} has been searched.`);
    if (!isFinished(job)) return empty("No output yet", "What the ranks print appears here as it happens.");
    return empty("No output", missing.length ? "None was kept." : rank === null ? "Nothing was printed." : `Rank ${rank} printed nothing.`);
  }

  function summary() {
    const { rank, filter, missing, outage } = state;
    const shown = shownLines();
    const of = rank === null ? "" : ` of rank ${rank}`;
    if (filter) {
      const matches = `${shown < progress.total ? `the last ${whole(shown)} of ` : ""}${plural(progress.total, "matching line")}${of}`;
      const read = bytes(progress.read_bytes);
      return progress.behind ? `${outage ? "The search is paused" : "Searching…"} ${matches} in the first ${read}` : `${sentence(matches)}, in ${read}`;
    }
    const lines = `${plural(shown, "line")}${of}`;
    if (progress.behind) return `${lines}; there is more to read`;
    return cut ? `The last ${lines}; the download has ${missing.length ? "all that were kept" : "them all"}` : lines;
  }

  function describe() {
    if (!state) return;
    nothing.hidden = body.querySelector(".line") !== null;
    patch(nothing, !nothing.hidden && whyEmpty());
    status.hidden = !progress;
    patch(status, progress && summary());
  }

  function append(news) {
    const line = ({ rank, stream, text, gap }) => h("div", { class: `line ${gap ? "gap" : stream}`, "data-rank": rank, "data-source": !gap && `${rank} ${stream}` }, text || " ");
    if (reconnected || news.skipped) ended.replaceChildren();
    cut = (cut && !reconnected) || news.skipped;
    [progress, reconnected] = [news, false];
    for (const [rank, stream] of news.reopened) [...ended.querySelectorAll(`[data-source="${rank} ${stream}"]`)].at(-1)?.remove();
    ended.append(...news.ended.map(line));
    patch(unfinished, news.unfinished.map(line));
    for (; ended.firstChild && ended.children.length + news.unfinished.length > MOST_LINES; cut = true) ended.firstChild.remove();
    keepUp();
    describe();
  }

  /** What is shown belongs to another rank or filter. */
  function clear() {
    progress = null;
    ended.replaceChildren();
    unfinished.replaceChildren();
  }

  function update(latest) {
    const { job, rank, missing } = (state = latest);
    download.href = apiUrl(`/jobs/${job.id}/output`, { rank });
    download.title = `The output of ${rank === null ? "all ranks" : `rank ${rank}`}, unfiltered`;
    notice.hidden = !missing.length;
    patch(notice, missing.map((text) => h("p", {}, sentence(text))));
    describe();
  }

  /** A new connection begins anew. */
  const restart = () => (reconnected = following = true);

  const watches = ["job", "rank", "filter", "missing", "outage"];
  return { element: card("Output", [filter, download], notice, body, status), watches, update, append, clear, restart };
}
