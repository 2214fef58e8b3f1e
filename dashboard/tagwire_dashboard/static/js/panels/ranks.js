// Every rank as a tile under its worker, and what each group of ranks is doing.

import { h, patch } from "../dom.js";
import { duration, place } from "../format.js";
import { badge, card, isFinished, rankState, scroller, table, toneOf } from "../widgets.js";

const ARROWS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

const activity = ({ doing, where }) => [
  doing,
  where && h("div", { class: "where mono clamp", title: `${where.file}:${where.line}\n${where.code}` }, `${place(where)}  ${where.code}`),
];
const DOING = [
  ["Ranks", (group) => group.label.replace(/^ranks? /, "")],
  ["State", (group) => badge(rankState(group))],
  ["Doing", activity, "prose"],
  ["For", (group) => duration(group.seconds), "number wide-only"],
];
const ENDINGS = [
  ["Ranks", (group) => ranges(group.ranks)],
  ["State", (group) => badge(group.state)],
  ["Outcome", (group) => group.outcome, "prose"],
];

export function rankPanel(select) {
  const body = scroller("ranks", "Ranks and what they are doing");
  const note = h("span", { class: "unit" });

  body.addEventListener("click", ({ target }) => target.matches("button") && select(Number(target.value)));
  body.addEventListener("keydown", (event) => {
    if (!event.target.matches("button") || !(event.key in ARROWS)) return;
    event.preventDefault();
    const tiles = [...body.querySelectorAll("button")];
    tiles[tiles.indexOf(event.target) + ARROWS[event.key]]?.focus();
  });

  function update({ job, diagnosis, rank: selected }) {
    const reports = new Map(diagnosis?.ranks.map((report) => [report.rank, report]));
    const groups = (diagnosis?.groups ?? []).filter((group) => selected === null || group.ranks.includes(selected));
    const tile = ({ rank, state, pid }) => {
      const shown = reports.has(rank) ? rankState(reports.get(rank)) : state;
      const label = `Rank ${rank}, ${shown}${pid ? `, pid ${pid}` : ""}`;
      // The tiles are one stop for the Tab key; arrows move among them.
      const tabindex = rank === (selected ?? 0) ? 0 : -1;
      return h("button", { value: rank, "data-tone": toneOf(shown), "aria-pressed": String(rank === selected), "aria-label": label, title: label, tabindex }, rank);
    };
    const byWorker = [...Map.groupBy(job.placement, (placed) => placed.worker)];
    const placed = job.placement.filter(({ rank }) => selected === null || rank === selected);
    patch(
      body,
      h("div", { class: "tiles" }, byWorker.map(([worker, ranks]) => h("div", {}, h("h3", {}, worker), h("div", { class: "set" }, ranks.map(tile))))),
      groups.length ? table(DOING, groups) : table(ENDINGS, endings(placed)),
    );
    const hint = selected === null ? "Pick one to see its queues and output" : `Showing rank ${selected}; pick it again for all`;
    patch(note, isFinished(job) && groups.length && selected === null ? "As they were when the job ended" : hint);
  }

  return { element: card("Ranks", note, body), watches: ["job", "diagnosis", "rank"], update };
}

function outcome({ state, exit_code, signal }) {
  if (state === "running") return "";
  if (state === "lost") return "went with its worker";
  if (state === "ended") return "stopped by tagwire as the job ended";
  return signal ? `killed by signal ${signal}` : `exit status ${exit_code ?? "unknown"}`;
}

const endings = (placement) =>
  [...Map.groupBy(placement, outcome)].map(([outcome, ranks]) => ({ outcome, state: ranks[0].state, ranks: ranks.map(({ rank }) => rank) }));

/** Such as "0-3, 7". */
function ranges(ranks) {
  const runs = [];
  for (const rank of ranks.toSorted((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === rank - 1) runs.at(-1)[1] = rank;
    else runs.push([rank, rank]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ");
}
