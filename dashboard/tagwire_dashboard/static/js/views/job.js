// One job: what it is, why it waits, and the panels that look inside it.

import { h, patch } from "../dom.js";
import { bytes, commandLine, count, duration, moment, plural, runTime, sentence } from "../format.js";
import { follow } from "../live.js";
import { cancelControl } from "../panels/cancel.js";
import { deleteControl } from "../panels/delete.js";
import { filesPanel } from "../panels/files.js";
import { graphPanel } from "../panels/graph.js";
import { heatMapPanel } from "../panels/heatmap.js";
import { logPanel, LONGEST_FILTER } from "../panels/log.js";
import { mistakesPanel } from "../panels/mistakes.js";
import { profilePanel } from "../panels/profile.js";
import { queuePanel } from "../panels/queues.js";
import { rankPanel } from "../panels/ranks.js";
import { rerunControl } from "../panels/rerun.js";
import { seriesPanel } from "../panels/series.js";
import { verdictPanel } from "../panels/verdict.js";
import { parameter, remember } from "../router.js";
import { apiUrl, pageUrl, withQuery } from "../urls.js";
import { badge, empty, jobState, setTitle } from "../widgets.js";

export function jobView({ id, signal, kept, session }) {
  const onlyJob = session.job !== null;
  setTitle("Job");
  const asked = parameter("rank");
  const rank = /^\d{1,6}$/.test(asked) ? Number(asked) : null;
  const filter = (parameter("filter") ?? "").slice(0, LONGEST_FILTER);
  const state = { job: null, diagnosis: null, diagnosedRank: null, mistakes: null, profile: null, profiledRank: null, metrics: null, samples: [], missing: [], rank, filter, now: null, outage: null };
  let unchecked = Boolean(asked);
  const changed = new Set();

  const title = h("div", { class: "heading" });
  const facts = h("dl", { class: "facts" });
  // The job of `tagwire run` works in the user's own folder, and has no cluster to run it again.
  const controls = onlyJob ? [cancelControl()] : [rerunControl(signal), cancelControl(), deleteControl(signal)];
  const files = filesPanel(kept, signal);
  const [verdict, series, graph, ranks] = [verdictPanel(session.folder), seriesPanel(signal), graphPanel(select), rankPanel(select, kept, onlyJob)];
  const [heatMap, queues, log] = [heatMapPanel(signal), queuePanel(select), logPanel(filter, (filter) => narrow({ filter }), signal)];
  const [mistakes, profile] = [mistakesPanel(), profilePanel(select, signal)];
  const panels = [...controls, verdict, mistakes, profile, files, series, graph, ranks, heatMap, queues, log];
  const inside = h(
    "div",
    { class: "column" },
    series.element,
    h("div", { class: "row insight" }, graph.element, ranks.element, heatMap.element),
    h("div", { class: "row two" }, queues.element, log.element),
  );
  const notStarted = h("div", { class: "card" });
  const noSuchRank = h("p", { class: "notice", "data-tone": "warn", role: "alert", hidden: true });
  const heading = h("div", { class: "heading" }, title, h("div", { class: "buttons end" }, files.collect, controls.map(({ element }) => element)));
  const page = h("div", { class: "column", hidden: true }, heading, facts, noSuchRank, verdict.element, mistakes.element, files.element, notStarted, inside);

  function draw() {
    const { job, now } = state;
    if (now === null) return;
    const started = job.started_at !== null;
    if (started && unchecked) checkRank(job);
    // Whoever asked for a profile has come to see it.
    if (!profile.element.parentNode) inside[job.options.profile ? "prepend" : "append"](profile.element);
    page.hidden = false;
    inside.hidden = !started;
    notStarted.hidden = started;
    if (changed.has("job")) {
      setTitle(`${job.name || job.id} (${jobState(job)})`);
      patch(title, h("h1", {}, job.name || job.id), badge(jobState(job)), h("span", { class: "mono muted wide-only" }, job.id));
      patch(notStarted, started ? null : beforeStart(job));
    }
    patch(facts, factList(state, now, onlyJob));
    for (const panel of panels) {
      if (panel.watches.some((part) => changed.has(part))) panel.update(state);
    }
    changed.clear();
  }

  function set(part, value) {
    state[part] = value;
    changed.add(part);
  }

  /** The server, too, answers for all ranks when it is asked for one that does not exist. */
  function checkRank({ ranks }) {
    unchecked = false;
    if (rank !== null && rank < ranks) return;
    noSuchRank.hidden = false;
    patch(noSuchRank, `This job has no rank ${asked}: ${ranks === 1 ? "its only rank is 0" : `its ranks go from 0 to ${ranks - 1}`}. All ranks are shown.`);
    set("rank", (state.diagnosedRank = state.profiledRank = null));
    remember({ filter: state.filter });
  }

  function select(rank) {
    noSuchRank.hidden = true;
    narrow({ rank: rank === state.rank ? null : rank });
  }

  function narrow(change) {
    for (const [part, value] of Object.entries(change)) set(part, value);
    remember({ rank: state.rank, filter: state.filter });
    log.clear();
    listen();
    draw();
  }

  function listen() {
    follow(withQuery(`/jobs/${id}`, { rank: state.rank, filter: state.filter }), {
      open: log.restart,
      job: (job) => set("job", job),
      missing: (missing) => set("missing", missing),
      diagnosis(diagnosis) {
        set("diagnosis", diagnosis);
        state.diagnosedRank = state.rank;
      },
      mistakes: (mistakes) => set("mistakes", mistakes),
      profile(profile) {
        set("profile", profile);
        state.profiledRank = state.rank;
      },
      metrics: (metrics) => set("metrics", metrics),
      samples: ({ keep, add }) => set("samples", [...state.samples.slice(0, keep), ...add]),
      log: log.append,
      tick({ now }) {
        state.now = now;
        if (state.outage) set("outage", null);
        draw();
      },
      outage(headline) {
        if (state.job) state.now ??= Date.now() / 1000; // If only a part of it cannot be read, no round ever ends.
        set("outage", headline);
        draw();
      },
      refused(detail) {
        const advice = ["Old jobs are pruned. ", h("a", { href: pageUrl("/jobs") }, "Search the history"), "."];
        page.replaceChildren(h("div", { class: "card" }, empty(sentence(detail.replace(/; `tagwire jobs`.*/, "")), advice)));
        page.hidden = false;
      },
    });
  }

  listen();
  return [page];
}

function beforeStart(job) {
  if (job.cause === "damaged") {
    const link = h("a", { href: apiUrl(`/jobs/${job.id}/output`), download: true }, "Download");
    return empty("This job's record cannot be read", "What it did is not known. ", link, " whatever output is stored.");
  }
  if (job.state === "queued") return empty("Waiting to start", "Ranks, charts and output appear here once the job starts.");
  return empty("This job never started", "It has no ranks, charts or output.");
}

function factList({ job, metrics }, now, onlyJob) {
  if (job.cause === "damaged") return [];
  const total = (start, transport = "") =>
    Object.entries(metrics?.totals ?? {})
      .filter(([name]) => name.startsWith(start) && name.endsWith(transport))
      .reduce((sum, [, value]) => sum + value, 0);
  const sent = (kind, transport) => total(`${kind}.sent.`, transport);
  const [accesses, overZeroMQ] = [total("accesses."), sent("bytes", ".zmq") + total("access_bytes.", ".zmq")];
  const fact = (label, value, attributes = {}) => h("div", {}, h("dt", {}, label), h("dd", attributes, value));
  const typed = (label, text) => text && fact(label, text, { class: "mono clamp", title: text });
  const started = job.started_at !== null;
  return [
    typed("Command", commandLine(job.command)),
    job.owner && fact("Owner", onlyJob ? job.owner : h("a", { href: pageUrl("/jobs", { owner: job.owner }) }, job.owner)),
    job.rerun_of && fact(job.resumed ? "Resumes" : "Repeats", h("a", { class: "mono", href: pageUrl(`/jobs/${job.rerun_of}`) }, job.rerun_of)),
    typed("Starts in", job.directory !== "." && job.directory),
    typed("Python", job.python),
    typed("Requirements", job.requirements),
    typed("Variables", job.variables.join(", ")),
    fact("Ranks", started ? `${job.ranks}${job.spawned ? ` and ${count(job.spawned)} spawned,` : ""} on ${plural(job.workers.length, "worker")}` : job.ranks),
    started ? fact("Started", moment(job.started_at)) : fact("Submitted", moment(job.submitted_at)),
    started && fact("Duration", duration(runTime(job, now))),
    metrics && fact("Sent", `${count(sent("messages"))} message${sent("messages") === 1 ? "" : "s"}, ${bytes(sent("bytes"))}`),
    accesses > 0 && fact("One-sided", `${count(accesses)} access${accesses === 1 ? "" : "es"}, ${bytes(total("access_bytes."))}`),
    overZeroMQ > 0 && fact("Over ZeroMQ", bytes(overZeroMQ)),
    job.exit_code !== null && fact("Exit status", job.exit_code),
  ];
}
