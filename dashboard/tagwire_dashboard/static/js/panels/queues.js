// The queue inspector: what each rank has posted, holds unreceived, or has yet to send.

import { h, patch } from "../dom.js";
import { bytes, duration, plural, whole } from "../format.js";
import { badge, card, empty, isFinished, noRanks, scroller, table, unanswered } from "../widgets.js";

const QUEUES = ["posted", "unexpected", "send"];
const MOST_ROWS = 300;

function tag({ tag, mask, collective, part }) {
  if (collective) return collective.operation;
  if (part) return part;
  return tag === undefined || tag === null ? "any" : `${tag}${mask ? ` & 0x${BigInt(mask).toString(16)}` : ""}`;
}

function protocol({ protocol, state, out_of_credit }) {
  const notes = [protocol, state === "moving" && "under way", (out_of_credit || state === "held") && "out of credit"];
  return notes.filter(Boolean).join(", ") || "–";
}

const COLUMNS = [
  ["Rank", (entry) => entry.rank],
  ["Queue", (entry) => h("span", { title: entry.text }, badge(entry.queue))],
  ["Peer", ({ queue, envelope }) => `${queue === "send" ? "to" : "from"} ${envelope.peer ?? "any"}`],
  ["Tag", (entry) => tag(entry.envelope)],
  ["Communicator", (entry) => entry.comm, "wide-only"],
  ["Protocol", (entry) => protocol(entry.envelope), "wide-only"],
  ["Size", (entry) => bytes(entry.envelope.nbytes), "number"],
  ["Age", (entry) => duration(entry.envelope.age), "number wide-only"],
];

const UNRECEIVED = [
  ["Rank", (entry) => entry.dest],
  ["Peer", (entry) => `from ${entry.source}`],
  ["Tag", (entry) => entry.collective ?? entry.tag ?? "unknown"],
  ["Never received", (entry) => plural(entry.count, "message"), "number"],
  ["Size", (entry) => bytes(entry.nbytes), "number"],
];

/** The body and the footer, for ranks whose queues are known. */
function pending({ job, diagnosis, rank }) {
  const reports = diagnosis.ranks.filter((report) => rank === null || report.rank === rank);
  const entries = reports.flatMap((report) => report.pending.map((entry) => ({ ...entry, rank: report.rank }))).slice(0, MOST_ROWS);
  const depths = QUEUES.map((queue) => reports.reduce((sum, report) => sum + (report.depths[queue] ?? 0), 0));
  const total = depths.reduce((a, b) => a + b);
  const advice = "Receives that wait, messages that nobody has asked for and unfinished sends appear here.";
  const nothing = total ? empty(`${plural(total, "envelope")}, not listed`, "Only their number is known.") : empty("Nothing is pending", advice);
  const counts = QUEUES.map((queue, index) => `${whole(depths[index])} ${queue}`).join(" · ");
  const footer = [counts, isFinished(job) && " when the job ended", entries.length > 0 && total > entries.length && ". The oldest are listed."];
  return [entries.length ? table(COLUMNS, entries) : nothing, footer];
}

/** The same for a job that has ended and kept no queues. */
function leftOver({ diagnosis, rank }) {
  const entries = diagnosis.unreceived.filter((entry) => rank === null || entry.dest === rank);
  if (!entries.length) return [empty("The job has ended", "The queues are kept when a job ends stuck.")];
  const count = entries.reduce((sum, entry) => sum + entry.count, 0);
  const footer = [`${plural(count, "message")} never received`, rank !== null && ` by rank ${rank}`, entries.length > MOST_ROWS && ". The first are listed."];
  return [table(UNRECEIVED, entries.slice(0, MOST_ROWS)), footer];
}

function contents(state) {
  const { job, diagnosis, rank, diagnosedRank, outage } = state;
  if (!job.placement.length) return [noRanks()];
  // The server sends only the envelopes of the rank that was asked for.
  if (!diagnosis || diagnosedRank !== rank) return [unanswered("The queues have not been read", outage)];
  if (diagnosis.ranks.length) return pending(state);
  return isFinished(job) ? leftOver(state) : [empty("The ranks have not reported yet")];
}

export function queuePanel(select) {
  const body = scroller("queues", "Pending envelopes");
  const totals = h("footer");
  const picker = h("select", { "aria-label": "Rank to inspect", onchange: () => select(picker.value === "" ? null : Number(picker.value)) });

  function update(state) {
    const { job, rank } = state;
    if (!picker.length) picker.append(h("option", { value: "" }, "All ranks"));
    picker.append(...job.placement.slice(picker.length - 1).map(({ rank }) => h("option", { value: rank }, `Rank ${rank}`)));
    if (picker.value !== String(rank ?? "")) picker.value = rank ?? "";
    const [shown, footer] = contents(state);
    patch(body, shown);
    totals.hidden = !footer;
    patch(totals, footer);
  }

  const watches = ["job", "diagnosis", "rank", "outage"];
  return { element: card("Queue inspector", picker, body, totals), watches, update: (state) => state.job.started_at !== null && update(state) };
}
