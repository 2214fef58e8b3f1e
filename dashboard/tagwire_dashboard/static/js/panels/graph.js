// The wait-for graph. Ranks keep their places on a circle, so that only the arrows move.

import { h, patch, svg } from "../dom.js";
import { card, empty, isFinished, rankState, toneOf } from "../widgets.js";
import { placeLabels } from "./labels.js";

const SIZE = 320;
const MOST_NODES = 96;
const MOST_BUBBLES = 20; // Beyond this, a rank is a dot with its number outside the circle.
const MOST_NUMBERS = 32; // Beyond this, only every fourth dot has its number, and those that matter.
const MOST_ARROWS = 400;
const MOST_LABELS = 6;
const MOST_ALTERNATIVES = 2; // A wait for any of more ranks than this points to one node in the middle.
const CENTRE = { x: 0, y: 0, radius: 16 };

export function graphPanel(select) {
  const body = h("div", { class: "graph" });
  const note = h("span", { class: "unit" });
  body.addEventListener("click", ({ target }) => {
    const rank = target.closest("[data-rank]")?.dataset.rank;
    if (rank) select(Number(rank));
  });

  function update({ job, diagnosis, rank }) {
    const reports = diagnosis?.ranks ?? [];
    if (!reports.length || (isFinished(job) && !diagnosis.graph.length)) {
      patch(note);
      const title = isFinished(job) ? "The job has ended" : "The ranks have not reported yet";
      return patch(body, empty(title, "While a rank is blocked, an arrow leads from it to the rank that it waits for."));
    }
    const nodes = arrange(worthDrawing(reports, diagnosis));
    const hubs = mostWaitedFor(diagnosis.graph);
    const states = [...new Set([...nodes.values()].map(({ report }) => rankState(report)))].sort();
    const bounds = `${-SIZE / 2} ${-SIZE * 0.46} ${SIZE} ${SIZE * 0.92}`;
    patch(note, nodes.size < reports.length ? `${nodes.size} of ${reports.length} ranks` : rank === null ? "arrow: waits for" : `arrows of rank ${rank}`);
    patch(
      body,
      svg("svg", { viewBox: bounds, role: "img", "aria-label": diagnosis.summary }, arrows(diagnosis.graph, nodes, rank), [...nodes.values()].map((each) => node(each, rank, hubs))),
      h("ul", { class: "legend" }, states.map((state) => h("li", { "data-tone": toneOf(state) }, state))),
    );
  }

  return { element: card("Wait-for graph", note, body), watches: ["job", "diagnosis", "rank"], update };
}

function worthDrawing(reports, { findings, waited_for, deadlocked, graph }) {
  if (reports.length <= MOST_NODES) return reports;
  const telling = [...waited_for, ...findings.flatMap((finding) => finding.ranks), ...deadlocked, ...graph.map((edge) => edge.rank)];
  const chosen = new Set([...new Set([...telling, ...reports.map((report) => report.rank)])].slice(0, MOST_NODES));
  return reports.filter((report) => chosen.has(report.rank));
}

/** The few ranks that a good part of the others wait for. */
function mostWaitedFor(edges) {
  const waits = edges.filter((edge) => edge.peers.length <= MOST_ALTERNATIVES).flatMap((edge) => edge.peers);
  const byRank = [...Map.groupBy(waits, (rank) => rank)];
  return new Set(byRank.filter(([, all]) => all.length > Math.max(2, waits.length / 4)).map(([rank]) => rank));
}

function arrange(reports) {
  const count = reports.length;
  const dot = count > MOST_BUBBLES;
  const orbit = count === 1 ? 0 : dot ? 122 : count > 4 ? 120 : count > 2 ? 128 : 110;
  const start = count === 2 ? Math.PI : count === 4 ? -0.75 * Math.PI : -Math.PI / 2;
  const radius = dot ? 3.2 : count > 12 ? 12 : count > 4 ? 15 : 19;
  return new Map(
    reports.map((report, index) => {
      const angle = start + (2 * Math.PI * index) / count;
      const numbered = count <= MOST_NUMBERS || index % 4 === 0;
      return [report.rank, { report, dot, numbered, radius, x: orbit * Math.cos(angle), y: orbit * Math.sin(angle) }];
    }),
  );
}

const round = (value) => Math.round(value * 10) / 10;
const pair = ({ x, y }) => `${round(x)} ${round(y)}`;

function node({ report, dot, numbered, radius, x, y }, selected, hubs) {
  const notable = dot && (hubs.has(report.rank) || report.rank === selected);
  const outward = dot ? 1.125 : 1;
  const kind = ["node", dot && "dot", notable && "notable", report.rank === selected && "selected"].filter(Boolean).join(" ");
  return svg(
    "g",
    { class: kind, "data-key": report.rank, "data-rank": report.rank, "data-tone": toneOf(rankState(report)) },
    svg("title", {}, `Rank ${report.rank}: ${report.doing || report.state}`),
    svg("circle", { cx: round(x), cy: round(y), r: notable ? 1.6 * radius : radius }),
    (numbered || notable) && svg("text", { x: round(x * outward), y: round(y * outward) }, report.rank),
  );
}

function arrows(edges, nodes, selected) {
  const toCentre = (edge) => edge.mode === "any" && edge.peers.length > MOST_ALTERNATIVES;
  const shown = edges.filter((edge) => nodes.has(edge.rank) && (selected === null || edge.rank === selected || edge.peers.includes(selected)));
  const share = Math.ceil(MOST_ARROWS / shown.length);
  const links = shown.flatMap((edge) => {
    const targets = toCentre(edge) ? [CENTRE] : edge.peers.filter((peer) => nodes.has(peer)).slice(0, share).map((peer) => nodes.get(peer));
    return targets.map((to) => ({ edge, label: edge.label, ...course(nodes.get(edge.rank), to) }));
  });
  const labelled = links.length <= MOST_LABELS && nodes.size <= MOST_LABELS;
  const labels = labelled ? placeLabels(links, [...nodes.values(), ...(shown.some(toCentre) ? [CENTRE] : [])], SIZE / 2) : [];
  return svg(
    "g",
    { class: links.length > 24 && "crowded" },
    links.map(arrow),
    // After all the arrows, so that none is drawn through a label.
    labels.map((box, index) => box && svg("text", { class: "label", "data-tone": arrowTone(links[index].edge), x: round(box.x), y: round(box.y) }, box.text)),
    shown.some(toCentre) && svg("g", { class: "node", "data-tone": "quiet" }, svg("circle", { r: CENTRE.radius }), svg("text", {}, "any")),
  );
}

/** The point `distance` from `from`, in the direction of `to`. */
function towards(from, to, distance) {
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  return { x: from.x + ((to.x - from.x) * distance) / length, y: from.y + ((to.y - from.y) * distance) / length };
}

/** The two control points of an arrow's curve. */
function bends(from, to) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  if (from === to) {
    const inward = from.x || from.y ? towards(from, CENTRE, 60) : { x: 0, y: -60 };
    const [across, along] = [(inward.y - from.y) * 0.6, (from.x - inward.x) * 0.6];
    return [{ x: inward.x + across, y: inward.y + along }, { x: inward.x - across, y: inward.y - along }];
  }
  // Neighbours leave no room between them, so their arrow loops inward. Bubbles' bow to one side, clear of a reply.
  const close = Math.hypot(dx, dy) < from.radius + to.radius + 30;
  if (close) return [from, to].map((end) => towards(end, CENTRE, end.radius + 30));
  const bow = to === CENTRE || to.dot ? 0 : 0.13;
  return [1 / 3, 2 / 3].map((part) => ({ x: from.x + dx * part + dy * bow, y: from.y + dy * part - dx * bow }));
}

/** The four points of an arrow's shaft, and the tip of its head. */
function course(from, to) {
  const [first, second] = bends(from, to);
  const tip = towards(to, second, to.radius + 2);
  return { tip, curve: [towards(from, first, from.radius + 1), first, second, towards(tip, second, to.dot ? 5.5 : 8)] };
}

const arrowTone = (edge) => (edge.deadlocked ? "bad" : "warn");

function arrow({ edge, tip, curve: [start, first, second, base] }) {
  const wing = (side) => ({ x: base.x + (tip.y - base.y) * side * 0.45, y: base.y - (tip.x - base.x) * side * 0.45 });
  return svg(
    "g",
    { class: `arrow ${edge.mode}`, "data-tone": arrowTone(edge) },
    svg("title", {}, `Rank ${edge.rank}: ${edge.label}`),
    svg("path", { class: "shaft", d: `M${pair(start)} C${pair(first)} ${pair(second)} ${pair(base)}` }),
    svg("path", { class: "head", d: `M${pair(tip)} L${pair(wing(1))} L${pair(wing(-1))}z` }),
  );
}
