// One job: what it is, why it waits, and the panels that look inside it.

import { withQuery } from "../api.js";
import { h, patch } from "../dom.js";
import { bytes, commandLine, count, duration, moment, plural, runTime, sentence } from "../format.js";
import { follow } from "../live.js";
import { cancelControl } from "../panels/cancel.js";
import { graphPanel } from "../panels/graph.js";
import { heatMapPanel } from "../panels/heatmap.js";
import { logPanel } from "../panels/log.js";
import { queuePanel } from "../panels/queues.js";
import { rankPanel } from "../panels/ranks.js";
import { seriesPanel } from "../panels/series.js";
import { verdictPanel } from "../panels/verdict.js";
import { parameter, remember } from "../router.js";
import { badge, empty, jobState, setTitle } from "../widgets.js";

export function jobView({ id, signal }) {
  setTitle("Job");
  const rank = /^\d{1,6}$/.test(parameter("rank")) ? Number(parameter("rank")) : null;
  const state = { job: null, diagnosis: null, metrics: null, samples: [], rank, now: null };
  const changed = new Set();

  const title = h("div", { class: "heading" });
  const facts = h("dl", { class: "facts" });
  const cancel = cancelControl();
  const [verdict, series, graph, ranks] = [verdictPanel(), seriesPanel(signal), graphPanel(select), rankPanel(select)];
  const [heatMap, queues, log] = [heatMapPanel(signal), queuePanel(select), logPanel()];
  const panels = [cancel, verdict, series, graph, ranks, heatMap, queues, log];
  const inside = h(
    "div",
    { class: "column" },
    series.element,
    h("div", { class: "row insight" }, graph.element, ranks.element, heatMap.element),
    h("div", { class: "row two" }, queues.element, log.element),
  );
  const notStarted = h("div", { class: "card" });
  const heading = h("div", { class: "heading" }, title, cancel.element);
  const page = h("div", { class: "column", hidden: true }, heading, facts, verdict.element, notStarted, inside);

  function draw({ now }) {
    const { job } = state;
    state.now = now;
    const started = job.started_at !== null;
    page.hidden = false;
    inside.hidden = !started;
    notStarted.hidden = started;
    if (changed.has("job")) {
      setTitle(`${job.name || job.id} (${jobState(job)})`);
      patch(title, h("h1", {}, job.name || job.id), badge(jobState(job)), h("span", { class: "mono muted wide-only" }, job.id));
      patch(notStarted, started ? null : beforeStart(job));
    }
    patch(facts, factList(state, now));
    for (const panel of panels) {
      if (panel.watches.some((part) => changed.has(part))) panel.update(state);
    }
    changed.clear();
  }

  function set(part, value) {
    state[part] = value;
    changed.add(part);
  }

  function select(rank) {
    set("rank", rank === state.rank ? null : rank);
    remember({ rank: state.rank });
    ranks.update(state);
    listen();
  }

  function listen() {
    follow(withQuery(`/jobs/${id}`, { rank: state.rank }), {
      open: log.restart,
      job: (job) => set("job", job),
      diagnosis: (diagnosis) => set("diagnosis", diagnosis),
      metrics: (metrics) => set("metrics", metrics),
      samples: ({ keep, add }) => set("samples", [...state.samples.slice(0, keep), ...add]),
      log: log.append,
      tick: draw,
      refused(detail) {
        const advice = ["Old jobs are pruned. ", h("a", { href: "/jobs" }, "Search the history"), "."];
        page.replaceChildren(h("div", { class: "card" }, empty(sentence(detail.replace(/; `tagwire jobs`.*/, "")), advice)));
        page.hidden = false;
      },
    });
  }

  listen();
  return [page];
}

const beforeStart = (job) =>
  job.state === "queued"
    ? empty("Waiting for slots", "Ranks, charts and output appear here once the job starts. Add a worker, or cancel another job, to make room.")
    : empty("This job never started", "It has no ranks, charts or output.");

function factList({ job, metrics }, now) {
  const sent = (kind, transport = "") =>
    Object.entries(metrics?.totals ?? {})
      .filter(([name]) => name.startsWith(`${kind}.sent.`) && name.endsWith(transport))
      .reduce((sum, [, value]) => sum + value, 0);
  const fact = (label, value, attributes = {}) => h("div", {}, h("dt", {}, label), h("dd", attributes, value));
  const started = job.started_at !== null;
  return [
    fact("Command", commandLine(job.command), { class: "mono", title: commandLine(job.command) }),
    fact("Ranks", started ? `${job.ranks} on ${plural(job.workers.length, "worker")}` : job.ranks),
    started ? fact("Started", moment(job.started_at)) : fact("Submitted", moment(job.submitted_at)),
    started && fact("Duration", duration(runTime(job, now))),
    started && fact("Sent", `${count(sent("messages"))} message${sent("messages") === 1 ? "" : "s"}, ${bytes(sent("bytes"))}`),
    sent("bytes", ".zmq") > 0 && fact("Over ZeroMQ", bytes(sent("bytes", ".zmq"))),
    job.exit_code !== null && fact("Exit status", job.exit_code),
  ];
}
