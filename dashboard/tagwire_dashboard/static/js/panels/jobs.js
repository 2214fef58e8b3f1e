// A list of jobs.

import { h } from "../dom.js";
import { duration, moment, plural, runTime } from "../format.js";
import { badge, code, empty, jobState, table } from "../widgets.js";

export function jobTable(jobs, now) {
  const reason = (job) => h("span", { class: "muted clamp", title: job.reason }, job.reason || whereabouts(job));
  const name = (job) => [
    h("a", { class: "name", href: `/jobs/${job.id}`, title: job.name }, job.name || job.id),
    h("div", { class: "narrow-only" }, reason(job)),
  ];
  const columns = [
    ["Job", name],
    ["Id", (job) => h("span", { class: "mono muted" }, job.id), "wide-only"],
    ["State", (job) => badge(jobState(job))],
    ["Reason", reason, "prose wide-only"],
    ["Ranks", (job) => job.ranks, "number wide-only"],
    ["Submitted", (job) => moment(job.submitted_at), "number wide-only"],
    ["Duration", (job) => duration(runTime(job, now)), "number"],
  ];
  return table(columns, jobs);
}

const whereabouts = ({ workers }) => workers.length > 0 && `on ${workers.length > 3 ? plural(workers.length, "worker") : workers.toSorted().join(", ")}`;

export const noJobsYet = () =>
  empty("No jobs yet", h("a", { href: "/submit" }, "Submit an example"), ", or run ", code("tagwire submit -n 4 program.py"), ".");
