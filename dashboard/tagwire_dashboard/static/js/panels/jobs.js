// A list of jobs.

import { h, patch } from "../dom.js";
import { duration, moment, plural, runTime } from "../format.js";
import { pageUrl } from "../urls.js";
import { badge, code, empty, jobReason, jobState, table } from "../widgets.js";

/** A job that leaves the list while it has the focus keeps a row until the focus moves on, so Enter still opens it. */
export function drawJobs(list, jobs, now, nothing) {
  const focused = list.querySelector("tr:focus-within");
  const id = focused?.dataset.key;
  const gone = focused && !jobs.some((job) => job.id === id);
  const rows = gone ? [...jobs, { id, name: focused.querySelector(".name").title, reason: "No longer in this list", gone }] : jobs;
  patch(list, rows.length ? jobTable(rows, now) : nothing);
}

function jobTable(jobs, now) {
  const listed = (cell) => (job) => !job.gone && cell(job);
  const recorded = (cell) => listed((job) => job.cause !== "damaged" && cell(job));
  const reason = (job) => h("span", { class: "muted clamp", title: jobReason(job) }, jobReason(job) || whereabouts(job));
  const name = (job) => [
    h("a", { class: "name", href: pageUrl(`/jobs/${job.id}`), title: job.name }, job.name || job.id),
    h("div", { class: "narrow-only" }, reason(job)),
  ];
  const columns = [
    ["Job", name],
    ["Id", (job) => h("span", { class: "mono muted" }, job.id), "wide-only"],
    ["State", listed((job) => badge(jobState(job)))],
    ["Reason", reason, "prose wide-only"],
    ["Ranks", recorded((job) => job.ranks), "number wide-only"],
    ["Submitted", recorded((job) => moment(job.submitted_at)), "number wide-only"],
    ["Duration", recorded((job) => duration(runTime(job, now))), "number"],
  ];
  return table(columns, jobs, (job) => job.id);
}

const whereabouts = ({ workers }) => workers.length > 0 && `on ${workers.length > 3 ? plural(workers.length, "worker") : workers.toSorted().join(", ")}`;

export const noJobsYet = () =>
  empty("No jobs yet", h("a", { href: pageUrl("/submit") }, "Submit an example"), ", or run ", code("tagwire submit -n 4 program.py"), ".");
