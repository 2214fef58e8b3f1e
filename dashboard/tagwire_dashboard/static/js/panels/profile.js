// The answer to "why is my job slow?": who holds up the rest, and the time by rank and by line.

import { h, patch, unlessSelected } from "../dom.js";
import { bytes, count, duration, place, plural, spans } from "../format.js";
import { card, code, empty, isFinished, scroller, sourceLine, table } from "../widgets.js";
import { rankAt, timeBar, timeColumns } from "./timebars.js";

const MOST_ROWS = 16;

export function profilePanel(select, signal) {
  const note = h("span", { class: "unit" });
  const summary = h("div", { class: "summary" });
  const overview = h("div", { class: "overview" });
  const [byRank, byLine] = [scroller("by-rank", "Time by rank"), scroller("by-line", "Time by line")];
  const hint = h("footer", {}, "To see the time by line, submit the job with the option “Profile”, or with ", code("--profile"), ".");
  const legend = h("ul", { class: "legend" }, h("li", { class: "computing" }, "computing"), h("li", { class: "waiting" }, "waiting"));
  const element = card("Where the time went", [note, legend], summary, overview, h("div", { class: "tables" }, byRank, byLine), hint);
  element.classList.add("profile");
  element.hidden = true;
  let shown = null;

  element.addEventListener("click", (event) => {
    const columns = event.target.closest(".columns");
    if (!columns && !event.target.matches("button")) return;
    getSelection().removeAllRanges(); // Selected text would hold back the answer.
    select(columns ? rankAt(columns, event.clientX, shown.ranks) : Number(event.target.value));
  });

  function draw({ job, profile, profiledRank, rank }) {
    element.hidden = !(shown = profile);
    if (!profile) return;
    const holding = new Set(profile.holdups.flatMap(({ ranks }) => ranks));
    const focused = byRank.querySelector("button:focus");
    const rows = worthListing(profile.ranks, [rank, focused && Number(focused.value)]);
    const partial = rows.length < profile.ranks.length;
    patch(note, `${duration(profile.seconds)}${isFinished(job) ? "" : " so far"}`);
    patch(summary, h("p", { class: "cause" }, `${profile.summary}.`), profile.holdups.slice(1).map(({ message }) => h("p", {}, `${message}.`)));
    patch(overview, partial && timeColumns(profile, holding, rank));
    patch(byRank, h("h3", {}, partial ? `The ranks that computed most and least, of ${profile.ranks.length}` : "By rank"), rankTable(rows, profile.seconds, holding, rank));
    byLine.hidden = !profile.has_lines;
    hint.hidden = profile.has_lines;
    patch(byLine, h("h3", {}, profiledRank === null ? "By line, summed over the ranks" : `By line, for rank ${profiledRank}`), lineTable(profile));
  }

  return { element, watches: ["job", "profile", "rank"], update: unlessSelected(element, draw, signal) };
}

function worthListing(ranks, wanted) {
  const ordered = ranks.toSorted((a, b) => b.computing_seconds - a.computing_seconds);
  const telling = new Set([...ordered.slice(0, MOST_ROWS / 2), ...ordered.slice(-MOST_ROWS / 2)]);
  return (ranks.length > MOST_ROWS ? ordered : ranks).filter((each) => telling.has(each) || wanted.includes(each.rank));
}

const seconds = (value) => value >= 0.0005 && duration(value);
const traffic = (messages, nbytes) => messages > 0 && [bytes(nbytes), h("small", { class: "muted" }, `${count(messages)} message${messages === 1 ? "" : "s"}`)];

function rankTable(rows, longest, holding, selected) {
  const name = ({ rank }) => {
    const title = holding.has(rank) ? `Rank ${rank} holds up the rest` : `Rank ${rank}`;
    return h("button", { value: rank, title, "aria-label": `Time of rank ${rank}`, "data-tone": holding.has(rank) ? "bad" : "quiet", "aria-pressed": String(rank === selected) }, rank);
  };
  const columns = [
    ["Rank", name],
    ["", (row) => timeBar(row, longest), "bar-cell"],
    ["Computing", (row) => seconds(row.computing_seconds), "number"],
    ["Waiting", (row) => seconds(row.waiting_seconds), "number"],
    ["Mostly for", (row) => row.most_awaited !== null && seconds(row.waiting_seconds) && `rank ${row.most_awaited}`, "number wide-only"],
    ["Sent", (row) => traffic(row.sent_messages, row.sent_bytes), "number wide-only"],
    ["Received", (row) => traffic(row.received_messages, row.received_bytes), "number wide-only"],
  ];
  return table(columns, rows, (row) => row.rank);
}

function lineTable({ lines, holdups }) {
  if (!lines.length) return empty("No line has been measured");
  const longest = lines[0].computing_seconds + lines[0].waiting_seconds;
  const blamed = ({ where }) => where && holdups.some((holdup) => holdup.where && place(holdup.where) === place(where));
  const ranks = (line) => spans(line.ranks).join(", ");
  const volume = (line) => [line.calls > 0 && plural(line.calls, "call"), line.sent_bytes > 0 && `${bytes(line.sent_bytes)} sent`, line.received_bytes > 0 && `${bytes(line.received_bytes)} received`];
  const source = (line) => [
    h("div", { "data-tone": blamed(line) && "bad" }, line.where ? sourceLine(line.where) : `${line.place} ${line.call}`),
    h("div", { class: "narrow-only muted" }, volume(line).filter(Boolean).join(", ")),
    timeBar(line, longest),
  ];
  const columns = [
    ["Line", source, "prose"],
    ["Computing", (line) => seconds(line.computing_seconds), "number"],
    ["Waiting", (line) => seconds(line.waiting_seconds), "number"],
    ["Calls", (line) => line.calls > 0 && count(line.calls), "number wide-only"],
    ["Sent", (line) => line.sent_bytes > 0 && bytes(line.sent_bytes), "number wide-only"],
    ["Received", (line) => line.received_bytes > 0 && bytes(line.received_bytes), "number wide-only"],
    ["Ranks", (line) => h("div", { class: "some", title: ranks(line) }, ranks(line)), "wide-only"],
  ];
  return table(columns, lines, (line) => line.place);
}
