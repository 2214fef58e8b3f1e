// Computing against waiting, as a bar for one rank or line, and as a column for each rank of a large job.

import { h, svg } from "../dom.js";

const HEIGHT = 100;

const percent = (seconds, longest) => Math.round((1000 * seconds) / (longest || 1)) / 10;

export function timeBar({ computing_seconds, waiting_seconds }, longest) {
  const part = (kind, seconds) => h("i", { class: kind, style: `width: ${percent(seconds, longest)}%` });
  return h("div", { class: "time-bar" }, part("computing", computing_seconds), part("waiting", waiting_seconds));
}

/** It has four paths however many ranks there are. The marks keep their width where a column is under a pixel. */
export function timeColumns({ ranks, seconds }, holding, selected) {
  const top = (time) => (HEIGHT - percent(time, seconds)).toFixed(1);
  const area = (kind, time) => svg("path", { class: kind, d: `M0 ${HEIGHT}${ranks.map((each) => `V${top(time(each))}h1`).join("")}V${HEIGHT}z` });
  const marks = (kind, wanted) => svg("path", { class: kind, d: ranks.map(({ rank }, index) => (wanted(rank) ? `M${index + 0.5} -3v-9` : "")).join("") });
  return [
    svg(
      "svg",
      { class: "columns", viewBox: `0 -12 ${ranks.length} ${HEIGHT + 12}`, preserveAspectRatio: "none", role: "img", "aria-label": `Computing and waiting of all ${ranks.length} ranks` },
      area("waiting", (each) => each.computing_seconds + each.waiting_seconds),
      area("computing", (each) => each.computing_seconds),
      marks("holding", (rank) => holding.has(rank)),
      marks("selected", (rank) => rank === selected),
    ),
    h("div", { class: "axis unit" }, h("span", {}, `rank ${ranks[0].rank}`), h("span", {}, "Click a column to pick its rank"), h("span", {}, `rank ${ranks.at(-1).rank}`)),
  ];
}

export function rankAt(columns, x, ranks) {
  const { left, width } = columns.getBoundingClientRect();
  const index = Math.floor(((x - left) / width) * ranks.length);
  return ranks[Math.max(0, Math.min(index, ranks.length - 1))].rank;
}
