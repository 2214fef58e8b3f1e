// Who sent how much to whom, since the job began. The pointer or the arrow keys read a cell.

import { h, patch } from "../dom.js";
import { bytes, count, plural } from "../format.js";
import { CANVAS_FONT, channels, colour, onRestyle } from "../theme.js";
import { card, toggle } from "../widgets.js";

const MARGIN = 32;
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const FORMATS = { bytes, messages: count };

export function heatMapPanel(signal) {
  let metrics = null;
  let size = 0;
  let measure = "bytes";
  let picked = null;
  const canvas = h("canvas", { tabindex: 0, role: "application", "aria-label": "Traffic between ranks. Arrow keys read its cells." });
  const readout = h("div", { class: "scale", "aria-live": "off" });
  // A job has no matrix until its first sample.
  const grid = (name) => (metrics[name].length ? metrics[name] : blank(Math.min(size, 64)));
  const cells = () => (metrics ? grid(measure).length : 0);

  function draw() {
    if (!metrics || !canvas.clientWidth) return;
    const per = metrics.ranks_per_cell;
    const matrix = grid(measure);
    const scale = extent(matrix);
    paint(canvas, matrix, scale, per, picked);
    const format = FORMATS[measure];
    if (picked) {
      const [row, column] = picked;
      const name = (cell) => (per === 1 ? cell : `${cell * per}-${Math.min((cell + 1) * per, size) - 1}`);
      patch(readout, `${name(row)} to ${name(column)}: ${plural(grid("messages")[row][column], "message")}, ${bytes(grid("bytes")[row][column])}`);
    } else patch(readout, scale ? [format(scale.low), h("i", { title: "Logarithmic scale" }), format(scale.high)] : extent(metrics.messages) ? "Only empty messages were sent" : "Nothing was sent");
  }

  function pick(cell) {
    const inside = cell?.every((index) => index >= 0 && index < cells());
    if (String(inside ? cell : null) === String(picked)) return;
    picked = inside ? cell : null;
    draw();
  }

  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) =>
    pick([offsetY, offsetX].map((offset) => Math.floor(((offset - MARGIN) * cells()) / (canvas.clientWidth - MARGIN)))),
  );
  canvas.addEventListener("keydown", (event) => {
    if (!(event.key in MOVES)) return;
    event.preventDefault();
    readout.ariaLive = "polite";
    pick(picked ? picked.map((index, axis) => (index + MOVES[event.key][axis] + cells()) % cells()) : [0, 0]);
  });
  canvas.addEventListener("pointerleave", () => pick(null));
  canvas.addEventListener("blur", () => {
    readout.ariaLive = "off";
    pick(null);
  });
  const observer = new ResizeObserver(draw);
  observer.observe(canvas);
  signal.addEventListener("abort", () => observer.disconnect());
  onRestyle(draw, signal);

  const tools = toggle("Heat map of", { messages: "Messages", bytes: "Bytes" }, measure, (chosen) => {
    measure = chosen;
    draw();
  });
  function update(state) {
    [metrics, size] = [state.metrics, state.job.ranks + state.job.spawned];
    draw();
  }
  return { element: card("Rank to rank", tools, h("div", { class: "heat" }, canvas, readout)), watches: ["metrics"], update };
}

const blank = (size) => Array(size).fill(Array(size).fill(0));

/** The least and the greatest of the cells that are not zero. */
function extent(matrix) {
  const values = matrix.flat().filter(Boolean);
  return values.length ? { low: values.reduce((a, b) => Math.min(a, b)), high: values.reduce((a, b) => Math.max(a, b)) } : null;
}

function shade(value, { low, high }) {
  const part = high === low ? 0.6 : Math.log(value / low) / Math.log(high / low);
  const [cold, hot] = [channels("heat-low"), channels("heat-high")];
  return `rgb(${cold.map((channel, index) => Math.round(channel + (hot[index] - channel) * part)).join(" ")})`;
}

function paint(canvas, matrix, scale, ranksPerCell, picked) {
  const side = canvas.clientWidth;
  const pixels = Math.round(side * devicePixelRatio);
  if (canvas.width !== pixels || canvas.height !== pixels) canvas.width = canvas.height = pixels;
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, side, side);

  const step = (side - MARGIN) / matrix.length;
  const gap = step > 12 ? 2 : step > 6 ? 1 : 0;
  const edge = (index) => Math.round((MARGIN + index * step) * devicePixelRatio) / devicePixelRatio;
  const box = (row, column) => [edge(column), edge(row), edge(column + 1) - edge(column) - gap, edge(row + 1) - edge(row) - gap];
  matrix.forEach((values, row) =>
    values.forEach((value, column) => {
      context.fillStyle = value ? shade(value, scale) : colour("well");
      context.fillRect(...box(row, column));
    }),
  );
  if (picked) {
    Object.assign(context, { strokeStyle: colour("orange"), lineWidth: 2 });
    context.strokeRect(...box(...picked));
  }
  label(context, matrix.length, step, ranksPerCell);
}

function label(context, cells, step, ranksPerCell) {
  Object.assign(context, { font: CANVAS_FONT, fillStyle: colour("muted"), textAlign: "center", textBaseline: "middle" });
  const every = 2 ** Math.max(0, Math.ceil(Math.log2((cells * ranksPerCell > 100 ? 28 : 18) / step)));
  for (let index = 0; index < cells; index += every) {
    const middle = MARGIN + (index + 0.5) * step;
    context.fillText(index * ranksPerCell, middle, MARGIN - 8);
    context.fillText(index * ranksPerCell, MARGIN - 10, middle);
  }
  const centre = MARGIN + (cells * step) / 2;
  context.fillText("receiver", centre, 7);
  context.rotate(-Math.PI / 2);
  context.fillText("sender", -centre, 6);
}
