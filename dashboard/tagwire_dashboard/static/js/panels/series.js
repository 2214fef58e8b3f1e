// A job's charts.

import { h } from "../dom.js";
import { byteRate, bytes, cores, count, latency, rate } from "../format.js";
import { isFinished, toggle } from "../widgets.js";
import { chart } from "./chart.js";

const SHORTEST_SPAN = 5;
const protocols = (measure) => [
  ["eager", "blue", `eager_${measure}`],
  ["sync", "violet", `sync_${measure}`],
  ["rendezvous", "orange", `rendezvous_${measure}`],
  ["one-sided", "teal", `one_sided_${measure}`],
];

// The third of each series is its field in a sample.
const CPU = { title: "CPU", unit: "cores", format: cores, fractional: true, idle: "No use was measured", series: [["all ranks", "blue", "cpu_cores"]] };
const MEMORY = { title: "Memory", unit: "resident", format: bytes, binary: true, idle: "No use was measured", series: [["all ranks", "teal", "memory_bytes"]] };
const DEPTH = {
  title: "Queue depth",
  unit: "entries",
  format: count,
  idle: "Empty at every sample",
  series: [["posted", "blue", "posted_depth"], ["unexpected", "orange", "unexpected_depth"], ["send", "violet", "send_depth"]],
};
const LATENCY = {
  title: "Match latency",
  unit: "time in a queue",
  format: latency,
  logarithmic: true,
  idle: "Nothing has matched",
  series: [["p50", "teal", "match_p50"], ["p99", "violet", "match_p99"]],
};
const TIMERS = {
  title: "Timer events",
  unit: "per second",
  format: rate,
  idle: "No timer was set",
  series: [["armed", "blue", "timers_armed"], ["fired", "orange", "timers_fired"], ["cancelled", "teal", "timers_cancelled"]],
};
const TRAFFIC = {
  bytes: { title: "Traffic", format: byteRate, binary: true, idle: "Nothing was sent", series: protocols("bytes") },
  messages: { title: "Traffic", format: rate, idle: "Nothing was sent", series: protocols("messages") },
};

export function seriesPanel(signal) {
  let state = null;
  const measure = toggle("Traffic in", { messages: "Messages", bytes: "Bytes" }, "messages", showTraffic);
  const build = (kind) => ({ ...chart({ ...kind, signal, group: "job" }), kind });
  const traffic = { messages: build({ ...TRAFFIC.messages, tools: [] }), bytes: build({ ...TRAFFIC.bytes, tools: [] }) };
  const charts = [build(CPU), build(MEMORY), traffic.messages, traffic.bytes, build(DEPTH), build(LATENCY), build(TIMERS)];

  function showTraffic(chosen) {
    const focused = measure.contains(document.activeElement) && document.activeElement;
    for (const [name, { element }] of Object.entries(traffic)) element.hidden = name !== chosen;
    traffic[chosen].element.querySelector("header").append(measure);
    if (focused) focused.focus();
    if (state) update(state);
  }

  function update(latest) {
    const { job, samples } = (state = latest);
    if (job.started_at === null) return;
    const times = samples.map((sample) => sample.time);
    const span = [job.started_at, Math.max(times.at(-1) ?? 0, job.started_at + SHORTEST_SPAN)];
    for (const { kind, element, update } of charts) {
      if (element.hidden) continue;
      const columns = kind.series.map(([, , field]) => samples.map((sample) => sample[field]));
      const peak = (values) => values.reduce((most, value) => (value !== null && value >= most ? value : most), null);
      update([times, ...columns], span, isFinished(job) ? { name: "peak", values: columns.map(peak) } : null);
    }
  }

  showTraffic("messages");
  return { element: h("div", { class: "row charts" }, charts.map((each) => each.element)), watches: ["job", "samples"], update };
}
