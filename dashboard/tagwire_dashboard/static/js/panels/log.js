// The end of a job's output. It follows new lines unless the reader has scrolled up.

import { withQuery } from "../api.js";
import { h, patch } from "../dom.js";
import { plural } from "../format.js";
import { card, empty, isFinished, scroller } from "../widgets.js";

const MOST_LINES = 1000;
const LONGEST_LINE = 4000;
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]/g;

export function logPanel() {
  const body = scroller("log", "Lines of output");
  const lines = h("div");
  const nothing = h("div", { class: "empty" });
  const status = h("footer");
  const filter = h("input", { class: "filter", type: "search", placeholder: "Filter", "aria-label": "Filter the output", oninput: refilter });
  const download = h("a", { class: "button", download: true }, "Download");
  let stale = false;
  let following = true;
  let finished = false;
  let cut = false;
  body.append(lines, nothing);
  body.addEventListener("scroll", () => (following = body.scrollHeight - body.scrollTop - body.clientHeight < 40));
  new ResizeObserver(() => following && (body.scrollTop = body.scrollHeight)).observe(lines);

  const matches = (line) => line.textContent.toLowerCase().includes(filter.value.toLowerCase());

  function refilter() {
    for (const line of lines.children) line.hidden = !matches(line);
    describe();
  }

  function describe() {
    const total = lines.querySelectorAll(":scope > [data-rank]").length;
    nothing.hidden = lines.querySelector(":scope > :not([hidden])") !== null;
    const silence = finished ? ["No output", "Nothing was printed."] : ["No output yet", "What the ranks print appears here as it happens."];
    patch(nothing, [...empty(...(total ? ["No line matches", "Clear the filter, or download the whole output."] : silence)).childNodes]);
    patch(status, cut ? `The last ${plural(total, "line")}; the download has them all` : plural(total, "line"));
  }

  function append({ chunks, skipped }) {
    if (stale) lines.replaceChildren();
    cut = (cut && !stale) || skipped;
    stale = false;
    const fresh = chunks.flatMap((chunk) => chunk.text.replace(/\r?\n$/, "").split(/\r?\n/).map((text) => ({ ...chunk, text })));
    if (skipped && lines.children.length) lines.append(h("div", { class: "line gap" }, "lines skipped to keep up"));
    for (const { rank, stream, text } of fresh.slice(-MOST_LINES)) {
      const line = h("div", { class: `line ${stream}`, "data-rank": rank }, asOnATerminal(text) || " ");
      line.hidden = !matches(line);
      lines.append(line);
    }
    cut ||= fresh.length > MOST_LINES || lines.children.length > MOST_LINES;
    while (lines.children.length > MOST_LINES) lines.firstChild.remove();
    if (following) body.scrollTop = body.scrollHeight;
    describe();
  }

  function update({ job, rank }) {
    finished = isFinished(job);
    download.href = withQuery(`/api/v1/jobs/${job.id}/output`, { rank });
    describe();
  }

  /** A new connection begins with the last lines again. */
  const restart = () => (stale = following = true);

  return { element: card("Output", [filter, download], body, status), watches: ["job", "rank"], update, append, restart };
}

/** Drops colour codes, and keeps only the last state of a progress bar. */
function asOnATerminal(text) {
  const shown = text.replace(TERMINAL_CODES, "").split("\r").findLast(Boolean) ?? "";
  return shown.length > LONGEST_LINE ? `${shown.slice(0, LONGEST_LINE)}…` : shown;
}
