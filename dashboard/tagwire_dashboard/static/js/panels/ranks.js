// Every rank as a tile under its worker, and either what each group of ranks is doing or each rank's totals.

import { h, patch } from "../dom.js";
import { bytes, count, duration, place, runTime, spans } from "../format.js";
import { badge, card, isFinished, noRanks, rankState, scroller, table, toggle, toneOf } from "../widgets.js";

const ARROWS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
const MOST_TOTALS = 256;

const activity = ({ doing, state, where }) => [
  doing !== state && doing,
  where && h("div", { class: "where mono clamp", title: `${where.file}:${where.line}\n${where.code}` }, `${place(where)}  ${where.code}`),
];
const DOING = [
  ["Ranks", (group) => ranges(group.ranks)],
  ["State", (group) => badge(rankState(group))],
  ["Doing", activity, "prose"],
  ["For", (group) => duration(group.seconds), "number wide-only"],
];
const ENDINGS = [
  ["Ranks", (group) => ranges(group.ranks)],
  ["State", (group) => badge(group.state)],
  ["Outcome", (group) => group.outcome, "prose"],
];

const TOTALS = [
  ["Rank", (rank) => rank.rank],
  ["Sent", (rank) => bytes(rank.bytes_sent), "number"],
  ["Received", (rank) => bytes(rank.bytes_received), "number"],
  ["Messages out", (rank) => count(rank.messages_sent), "number wide-only"],
  ["Messages in", (rank) => count(rank.messages_received), "number wide-only"],
  ["Time blocked", (rank) => share(rank.blocked), "prose"],
];

function share(part) {
  const percent = `${Math.round(100 * Math.min(part, 1))}%`;
  return h("div", { class: "share" }, h("i", { style: `--part: ${percent}` }), h("span", {}, percent));
}

/** The rank that is blocked least is the one that the others wait for, so a long list keeps those. */
function totals(ranks, seconds) {
  const kept = ranks.toSorted((a, b) => a.blocked_seconds - b.blocked_seconds).slice(0, MOST_TOTALS);
  const rows = kept.sort((a, b) => a.rank - b.rank).map((rank) => ({ ...rank, blocked: rank.blocked_seconds / (seconds || 1) }));
  const cut = kept.length < ranks.length && h("p", { class: "empty" }, `These are the ${MOST_TOTALS} ranks that were blocked least.`);
  return h("div", { class: "totals" }, table(TOTALS, rows), cut);
}

export function rankPanel(select) {
  const body = scroller("ranks", "Ranks and what they are doing");
  const note = h("span", { class: "unit wide-only" });
  let latest = null;
  let showing = "state";
  const tabs = toggle("Ranks by", { state: "State", totals: "Totals" }, showing, (chosen) => {
    showing = chosen;
    update(latest);
  });

  body.addEventListener("click", ({ target }) => target.matches("button") && select(Number(target.value)));
  body.addEventListener("keydown", (event) => {
    if (!event.target.matches("button") || !(event.key in ARROWS)) return;
    event.preventDefault();
    const tiles = [...body.querySelectorAll("button")];
    tiles[tiles.indexOf(event.target) + ARROWS[event.key]]?.focus();
  });

  function update(state) {
    const { job, diagnosis, metrics, now, rank: selected } = (latest = state);
    const chosen = ({ rank }) => selected === null || rank === selected;
    const reports = new Map(diagnosis?.ranks.map((report) => [report.rank, report]));
    const groups = (diagnosis?.groups ?? []).map((group) => ({ ...group, ranks: group.ranks.filter((rank) => chosen({ rank })) })).filter((group) => group.ranks.length);
    const tile = ({ rank, state, pid }) => {
      const shown = reports.has(rank) ? rankState(reports.get(rank)) : state;
      const label = `Rank ${rank}, ${shown}${pid ? `, pid ${pid}` : ""}`;
      // The tiles are one stop for the Tab key; arrows move among them.
      const tabindex = rank === (selected ?? 0) ? 0 : -1;
      return h("button", { value: rank, "data-key": rank, "data-tone": toneOf(shown), "aria-pressed": String(rank === selected), "aria-label": label, title: label, tabindex }, rank);
    };
    const byWorker = [...Map.groupBy(job.placement, (placed) => placed.worker)];
    const states = () => (groups.length ? table(DOING, groups) : table(ENDINGS, endings(job.placement.filter(chosen))));
    if (!job.placement.length) return patch(body, noRanks());
    patch(
      body,
      h("div", { class: "tiles" }, byWorker.map(([worker, ranks]) => h("div", { "data-key": worker }, h("h3", {}, worker), h("div", { class: "set" }, ranks.map(tile))))),
      showing === "state" ? states() : totals(metrics?.ranks.filter(chosen) ?? [], runTime(job, now)),
    );
    const past = isFinished(job) && groups.length > 0;
    if (selected === null) patch(note, past ? "As they were when the job ended" : "Pick one to see its queues and output");
    else patch(note, `Showing rank ${selected}${past ? " as the job ended" : ""}; pick it again for all`);
  }

  return { element: card("Ranks", [note, tabs], body), watches: ["job", "diagnosis", "metrics", "rank"], update };
}

function outcome({ state, exit_code, signal }) {
  if (state === "running") return "";
  if (state === "lost") return "went with its worker";
  if (state === "ended") return "stopped by tagwire as the job ended";
  return signal ? `killed by signal ${signal}` : `exit status ${exit_code ?? "unknown"}`;
}

const endings = (placement) =>
  [...Map.groupBy(placement, outcome)].map(([outcome, ranks]) => ({ outcome, state: ranks[0].state, ranks: ranks.map(({ rank }) => rank) }));

const ranges = (ranks) => spans(ranks).map((span, index) => [index > 0 && ", ", h("span", { class: "range" }, span)]);
