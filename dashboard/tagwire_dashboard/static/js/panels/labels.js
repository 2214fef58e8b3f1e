// Finds places for the labels of the wait-for graph's arrows, clear of each other and of the ranks.

const FONT = "550 11px Inter, system-ui, sans-serif";
const HEIGHT = 15;
const MARGIN = 3;
const LONGEST = 20;
const ALONG = [0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8];
const ASIDE = [0, -HEIGHT / 2 - 1, HEIGHT / 2 + 1];

const ruler = document.createElement("canvas").getContext("2d");

const overlap = (a, b) => Math.abs(a.x - b.x) < (a.width + b.width) / 2 && Math.abs(a.y - b.y) < (a.height + b.height) / 2;

function pointOn([start, first, second, end], part) {
  const rest = 1 - part;
  const at = (axis) => rest ** 3 * start[axis] + 3 * rest * part * (rest * first[axis] + part * second[axis]) + part ** 3 * end[axis];
  return { x: at("x"), y: at("y") };
}

/**
 * `arrows` are `{label, curve}`, with a curve's four points, and `circles` are `{x, y, radius}`. Nothing reaches further
 * than `reach` to the left or right. A label that has no room is left out; its arrow's tooltip still has it.
 */
export function placeLabels(arrows, circles, reach) {
  ruler.font = FONT;
  const taken = circles.map(({ x, y, radius }) => ({ x, y, width: 2 * radius, height: 2 * radius }));
  return arrows.map(({ label, curve }) => {
    const text = label.length > LONGEST ? `${label.slice(0, LONGEST - 1)}…` : label;
    const width = ruler.measureText(text).width + 2 * MARGIN;
    const inside = (x) => Math.max(width / 2 - reach, Math.min(x, reach - width / 2));
    const points = ALONG.map((part) => pointOn(curve, part));
    const boxes = ASIDE.flatMap((shift) => points.map(({ x, y }) => ({ text, x: inside(x), y: y + shift, width, height: HEIGHT })));
    const free = boxes.find((box) => !taken.some((other) => overlap(box, other)));
    if (free) taken.push(free);
    return free;
  });
}
