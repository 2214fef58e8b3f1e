// A card with a time chart, and a legend that gives the values under the pointer or else the latest.

import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { h, patch } from "../dom.js";
import { clock } from "../format.js";
import { CANVAS_FONT, colour, onRestyle } from "../theme.js";
import { card } from "../widgets.js";

const BINARY_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);
const WHOLE_STEPS = Array.from({ length: 13 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
// uPlot's own go from 1 s to 5 s, which can leave the chart of a short job with no time on its axis.
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, ...[1, 2, 3, 6, 12].map((hours) => hours * 3600), ...[1, 2, 7, 15, 30, 90, 365].map((days) => days * 86400)];
const LABEL_OVERHANG = 14;
const SPARSE = 12; // With fewer points than this, each is marked.

/** `series` are `[label, colour name]`; charts of one `group` share their cursor. */
export function chart({ title, unit, tools, series, format, signal, idle, binary, fractional, logarithmic, tall, group }) {
  const notice = h("div", { class: "idle" }, "Loading…");
  const area = h("div", { class: tall ? "plot tall" : "plot", role: "img", "aria-busy": "true", "aria-label": `${title} over time` }, notice);
  const legend = h("ul", { class: "legend" });
  const caption = h("span", { class: "unit" }, unit);
  let data = [[], ...series.map(() => [])];
  let span = [0, 1];
  let summary = null;
  let plot = null;

  function drawLegend() {
    const index = plot?.cursor.idx ?? null;
    const value = (line) => (index === null ? (summary?.values[line] ?? data[line + 1].at(-1)) : data[line + 1][index]);
    const entry = ([label, name], line) => h("li", { style: `--tone: var(--${name})` }, `${label} `, h("b", {}, format(value(line) ?? null)));
    patch(legend, series.map(entry));
    patch(caption, index !== null && index < data[0].length ? clock(data[0][index]) : [unit, summary?.name].filter(Boolean).join(", "));
  }

  function options(size) {
    const axis = { font: CANVAS_FONT, stroke: () => colour("muted"), ticks: { show: false }, gap: 5 };
    const decades = (_, low, high) => (low ? [10 ** Math.floor(Math.log10(low) - 0.01), 10 ** Math.ceil(Math.log10(high) + 0.01)] : [1e-6, 1e-3]);
    const values = logarithmic
      ? { splits: (_, __, low, high) => powersOfTen(low, high), filter: (_, splits) => splits }
      : { incrs: binary ? BINARY_STEPS : fractional ? [0.25, 0.5, ...WHOLE_STEPS] : WHOLE_STEPS, space: tall ? 28 : 22 };
    return {
      ...size,
      padding: [8, 12, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { size: 6 }, sync: group && { key: group } },
      scales: {
        x: { range: () => span },
        y: logarithmic ? { distr: 3, range: decades } : { range: (_, __, high) => [0, Math.max(high * 1.12, 1)] },
      },
      axes: [
        { ...axis, size: 22, space: 76, incrs: TIME_STEPS, grid: { show: false }, values: timeLabels },
        { ...axis, ...values, size: binary ? 74 : 54, grid: { stroke: () => colour("line"), width: 1 }, values: (_, splits) => splits.map(format) },
      ],
      series: [{}, ...series.map(([, name]) => line(name, !logarithmic))],
      hooks: { setCursor: [drawLegend] },
    };
  }

  function resize([{ contentRect: { width, height } }]) {
    if (!width) return;
    if (plot) plot.setSize({ width, height });
    else plot = new uPlot(options({ width, height }), data, area);
  }

  const observer = new ResizeObserver(resize);
  observer.observe(area);
  onRestyle(() => plot?.redraw(true, true), signal);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    plot?.destroy();
  });

  return {
    element: card(title, tools ?? caption, area, legend),
    /** `atRest`, as `{name, values}`, takes the place of the latest values in the legend. */
    update(columns, timeSpan, atRest = null) {
      [data, span, summary] = [columns, timeSpan, atRest];
      area.removeAttribute("aria-busy");
      patch(notice, data[0].length ? idle : "No samples");
      notice.hidden = data.slice(1).some((values) => values.some(Boolean));
      plot?.setData(data);
      drawLegend();
    },
  };
}

const line = (name, filled) => ({
  width: 1.5,
  stroke: () => colour(name),
  fill: filled ? () => colour(name, 0.1) : undefined,
  points: { show: (plot) => plot.data[0].length < SPARSE, filter: lonePoints, size: 5, fill: () => colour(name) },
});

/** A value between two gaps makes no line, so it is marked even if the others are not. */
function lonePoints(plot, series, allMarked) {
  const values = plot.data[series];
  const has = (index) => (values[index] ?? null) !== null;
  return allMarked ? null : [...values.keys()].filter((index) => has(index) && !has(index - 1) && !has(index + 1));
}

function powersOfTen(low, high) {
  const [first, last] = [low, high].map((value) => Math.round(Math.log10(value)));
  const step = Math.max(1, Math.ceil((last - first) / 4));
  return Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => 10 ** (first + index * step));
}

/** One that the right edge would cut off is left out. */
const timeLabels = (plot, times, _, __, step) =>
  times.map((time) => (plot.bbox.width / uPlot.pxRatio - plot.valToPos(time, "x") < LABEL_OVERHANG ? "" : timeLabel(time, step)));

function timeLabel(time, step) {
  if (step >= 86400) return new Date(time * 1000).toLocaleDateString(undefined, { month: "short", day: "numeric" });
  return step >= 60 ? clock(time).replace(/\D\d\d$/, "") : clock(time);
}
