// Workers, slots, throughput, and the jobs of the moment.

import { call } from "../api.js";
import { confirmation } from "../confirmation.js";
import { h, patch } from "../dom.js";
import { byteRate, duration, plural, rate, whole } from "../format.js";
import { follow } from "../live.js";
import { chart } from "../panels/chart.js";
import { drawJobs, noJobsYet } from "../panels/jobs.js";
import { pageUrl } from "../urls.js";
import { badge, card, code, empty, scroller, setTitle } from "../widgets.js";

const WINDOW_SECONDS = 300;
const SAMPLE_GAP = 2.5; // The broker samples once a second while any job runs, so a longer gap was idleness.
const MOST_SLOTS_DRAWN = 256;

export function clusterView({ signal }) {
  setTitle("Cluster");
  const about = h("span", { class: "muted end" });
  const dialog = confirmation();
  const stats = h("div", { class: "stats" });
  const workers = scroller("workers", "List of workers");
  const jobs = h("div", { class: "scroll jobs" });
  const more = h("span", { class: "unit" });
  const shared = { tall: true, signal, idle: "No messages in the last five minutes" };
  const messages = chart({ ...shared, title: "Messages", unit: "per second", format: rate, series: [["sent", "blue"]] });
  const bytes = chart({ ...shared, title: "Data", unit: "bytes per second", format: byteRate, binary: true, series: [["sent", "teal"]] });

  function drain(id, name) {
    const text = "It takes no new job, and leaves the cluster once its running jobs have ended.";
    dialog.ask({ title: `Drain ${name}?`, text, no: "Keep it", yes: "Yes, drain", act: () => call("POST", `/workers/${encodeURIComponent(id)}/drain`) });
  }

  function overview(state) {
    const { cluster } = state;
    const points = withIdleness(cluster.throughput, cluster.now);
    const times = points.map((point) => point.time);
    const span = [Math.max(cluster.now - WINDOW_SECONDS, Math.min(cluster.started_at, cluster.now - 30)), cluster.now];
    messages.update([times, points.map((point) => point.messages)], span);
    bytes.update([times, points.map((point) => point.bytes)], span);
    patch(about, `tagwire ${cluster.version} · broker up ${duration(cluster.now - cluster.started_at)}`);
    patch(stats, statCards(state, points.at(-1)));
    patch(workers, state.workers.length ? state.workers.map((each) => worker(each, cluster.now, drain)) : noWorkers());
    drawJobs(jobs, state.jobs, cluster.now, noJobsYet());
    const total = Object.values(cluster.jobs).reduce((sum, number) => sum + number, 0);
    patch(more, total > state.jobs.length && `${state.jobs.length} of ${whole(total)}`);
  }

  follow("/cluster", { overview });
  return [
    h("div", { class: "heading" }, h("h1", {}, "Cluster"), about),
    dialog.element,
    stats,
    h("div", { class: "row two" }, messages.element, bytes.element),
    h("div", { class: "row sidebar" }, card("Workers", null, workers), card("Jobs", [more, h("a", { href: pageUrl("/jobs") }, "History")], jobs)),
  ];
}

/** Puts zeros at both ends of every stretch without samples. */
function withIdleness(samples, now) {
  const zero = (time) => ({ time, messages: 0, bytes: 0 });
  const points = [zero(Math.min(now - WINDOW_SECONDS, samples[0]?.time ?? now) - 1)];
  for (const sample of samples) {
    const last = points.at(-1).time;
    if (sample.time - last > SAMPLE_GAP) points.push(zero(last + 1), zero(sample.time - 1));
    points.push(sample);
  }
  const last = points.at(-1).time;
  return now - last > SAMPLE_GAP ? [...points, zero(last + 1), zero(now)] : points;
}

function statCards({ cluster, workers }, latest) {
  const stat = (label, value, note, tone) =>
    h("dl", { class: "card stat", "data-tone": tone }, h("dt", {}, label), h("dd", { class: "value" }, value), h("dd", { class: "note" }, note));
  const up = cluster.workers.up ?? 0;
  const others = Map.groupBy(workers.filter(({ state }) => state !== "up"), ({ state }) => state);
  const unwell = [...others].map(([state, some]) => `${some.length} ${state}`);
  const { running = 0, queued = 0, succeeded = 0, failed = 0 } = cluster.jobs;
  const closed = others.has("draining") || others.has("silent"); // Their slots are not free, even if they are idle.
  const stuck = cluster.deadlocked_jobs;
  return [
    stat("Workers up", whole(up), unwell.join(", ") || (up ? "all healthy" : "none is connected"), unwell.length ? "warn" : null),
    stat("Slots free", `${whole(cluster.free_slots)} / ${whole(cluster.slots)}`, `${whole(cluster.slots - cluster.free_slots)} ${closed ? "in use or closed" : "in use"}`),
    stat("Running", whole(running), `${whole(queued)} queued`),
    stat("Deadlocked", whole(stuck), stuck ? "holding slots now" : "none found", stuck ? "bad" : null),
    stat("Succeeded", whole(succeeded), `${whole(failed)} failed`),
    stat("Throughput", byteRate(latest.bytes), `${rate(latest.messages).replace("/s", "")} messages/s`),
  ];
}

function worker({ id, name, state, host, slots, free, jobs, last_seen }, now, drain) {
  const used = state === "lost" ? 0 : slots - free;
  const drawn = Math.min(slots, MOST_SLOTS_DRAWN);
  const cells = Array.from({ length: drawn }, (_, index) => h("i", { class: index < (used * drawn) / slots && "used" }));
  const absent = state === "silent" || state === "lost";
  const room = state === "draining" ? `${plural(slots, "slot")} closed` : `${free} of ${plural(slots, "slot")} free`;
  const usage = absent ? `last heard ${duration(now - last_seen)} ago` : `${room} · ${plural(jobs.length, "job")}`;
  const button = h("button", { "aria-label": `Drain ${name}`, onclick: () => drain(id, name) }, "Drain");
  return h(
    "div",
    { class: "worker", "data-key": id },
    h("div", { class: "title" }, h("h3", {}, name), badge(state), state === "up" && button),
    h("div", { class: "slots", "data-tone": state === "up" ? "active" : "quiet", style: `--slot: ${slots > 16 ? 14 : 28}px`, "aria-hidden": "true" }, cells),
    h("p", { class: "muted" }, `${usage} · ${host}`),
  );
}

const noWorkers = () => empty("No workers yet", "Run ", code("tagwire worker"), " on each machine that should run ranks.");
