// The queue inspector: what each rank has posted, holds unreceived, or has yet to send.

import { h, patch } from "../dom.js";
import { bytes, duration, whole } from "../format.js";
import { badge, card, empty, isFinished, scroller, table } from "../widgets.js";

const QUEUES = ["posted", "unexpected", "send"];
const MOST_ROWS = 300;

function tag({ tag, mask, collective }) {
  if (collective) return collective.operation;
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

export function queuePanel(select) {
  const body = scroller("queues", "Pending envelopes");
  const totals = h("footer");
  const picker = h("select", { "aria-label": "Rank to inspect", onchange: () => select(picker.value === "" ? null : Number(picker.value)) });

  function update({ job, diagnosis, rank }) {
    if (!picker.length) {
      picker.append(h("option", { value: "" }, "All ranks"), ...job.placement.map(({ rank }) => h("option", { value: rank }, `Rank ${rank}`)));
    }
    if (picker.value !== String(rank ?? "")) picker.value = rank ?? "";
    const reports = (diagnosis?.ranks ?? []).filter((report) => rank === null || report.rank === rank);
    const entries = reports.flatMap((report) => report.pending.map((entry) => ({ ...entry, rank: report.rank }))).slice(0, MOST_ROWS);
    const depths = QUEUES.map((queue) => reports.reduce((sum, report) => sum + (report.depths[queue] ?? 0), 0));
    const cut = depths.reduce((a, b) => a + b) > entries.length && entries.length > 0;
    const advice = isFinished(job) ? "The queues are kept when a job ends stuck." : "Receives that wait, messages that nobody has asked for and unfinished sends appear here.";
    patch(body, entries.length ? table(COLUMNS, entries) : empty("Nothing is pending", advice));
    patch(totals, QUEUES.map((queue, index) => `${whole(depths[index])} ${queue}`).join(" · "), cut && ". The oldest are listed.");
  }

  const watches = ["job", "diagnosis", "rank"];
  return { element: card("Queue inspector", picker, body, totals), watches, update: (state) => state.job.placement.length && update(state) };
}
