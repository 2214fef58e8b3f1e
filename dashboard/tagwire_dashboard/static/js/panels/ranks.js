// Every rank as a tile under its worker, and either what each group of ranks is doing or each rank's totals.

import { h, patch } from "../dom.js";
import { duration, place, runTime, spans } from "../format.js";
import { badge, card, debugAdvice, isFinished, noRanks, rankState, scroller, table, toggle, toneOf } from "../widgets.js";
import { BY_RANK, reordered, totalsTable } from "./totals.js";

const ARROWS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

const activity = ({ doing, state, where, advice }) => [
  doing !== state && doing,
  where && h("div", { class: "where mono clamp", title: `${where.file}:${where.line}\n${where.code}` }, `${place(where)}  ${where.code}`),
  advice && h("div", { class: "attach" }, advice),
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

export function rankPanel(select, kept, onlyJob) {
  const body = scroller("ranks", "Ranks and what they are doing");
  const note = h("span", { class: "unit wide-only" });
  let latest = null;
  const view = (kept.ranks ??= { showing: "state", order: BY_RANK });
  const tabs = toggle("Ranks by", { state: "State", totals: "Totals" }, view.showing, (chosen) => {
    view.showing = chosen;
    update(latest);
  });

  body.addEventListener("click", ({ target }) => {
    if (target.matches(".tiles button")) select(Number(target.value));
    if (!target.matches(".sort")) return;
    view.order = reordered(view.order, target.value);
    update(latest);
  });
  body.addEventListener("keydown", (event) => {
    if (!event.target.matches(".tiles button") || !(event.key in ARROWS)) return;
    event.preventDefault();
    const tiles = [...body.querySelectorAll(".tiles button")];
    tiles[tiles.indexOf(event.target) + ARROWS[event.key]]?.focus();
  });

  function update(state) {
    const { job, diagnosis, metrics, now, rank: selected } = (latest = state);
    const chosen = ({ rank }) => selected === null || rank === selected;
    const reports = new Map(diagnosis?.ranks.map((report) => [report.rank, report]));
    const groups = (diagnosis?.groups ?? []).map((group) => ({ ...group, ranks: group.ranks.filter((rank) => chosen({ rank })) })).filter((group) => group.ranks.length);
    const tile = ({ rank, state, pid, world, program, spawned_by }) => {
      const shown = reports.has(rank) ? rankState(reports.get(rank)) : state;
      const origin = world ? ` (rank ${rank - world} of ${program}, spawned by rank ${spawned_by})` : "";
      const label = `Rank ${rank}${origin}, ${shown}${pid ? `, pid ${pid}` : ""}`;
      // The tiles are one stop for the Tab key; arrows move among them.
      const tabindex = rank === (selected ?? 0) ? 0 : -1;
      return h("button", { value: rank, "data-key": rank, "data-tone": toneOf(shown), "aria-pressed": String(rank === selected), "aria-label": label, title: label, tabindex }, rank);
    };
    const byWorker = [...Map.groupBy(job.placement, ({ worker, world, program }) => (world ? `${worker}: spawned ${program}` : worker))];
    const advised = (group) => ({ ...group, advice: group.state === "debugging" && !isFinished(job) && debugAdvice(job, group.ranks, onlyJob) });
    const states = () => (groups.length ? table(DOING, groups.map(advised), (group) => group.ranks[0]) : table(ENDINGS, endings(job.placement.filter(chosen))));
    if (!job.placement.length) return patch(body, noRanks());
    patch(
      body,
      h("div", { class: "tiles" }, byWorker.map(([worker, ranks]) => h("div", { "data-key": worker }, h("h3", {}, worker), h("div", { class: "set" }, ranks.map(tile))))),
      view.showing === "state" ? states() : totalsTable(metrics?.ranks.filter(chosen) ?? [], runTime(job, now), view.order),
    );
    const past = isFinished(job) && groups.length > 0;
    if (selected === null) patch(note, past ? "As they were when the job ended" : "Pick one to see its queues and output");
    else patch(note, `Showing rank ${selected}${past ? " as the job ended" : ""}; pick it again for all`);
  }

  return { element: card("Ranks", [note, tabs], body), watches: ["job", "diagnosis", "metrics", "rank"], update };
}

function outcome({ state, exit_code, signal, world }) {
  if (state === "running") return "";
  if (state === "lost") return "went with its worker";
  if (state === "ended") return world ? "stopped by tagwire, or never started" : "stopped by tagwire as the job ended";
  return signal ? `killed by signal ${signal}` : `exit status ${exit_code ?? "unknown"}`;
}

const endings = (placement) =>
  [...Map.groupBy(placement, outcome)].map(([outcome, ranks]) => ({ outcome, state: ranks[0].state, ranks: ranks.map(({ rank }) => rank) }));

const ranges = (ranks) => spans(ranks).map((span, index) => [index > 0 && ", ", h("span", { class: "range" }, span)]);
