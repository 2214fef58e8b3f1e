// A list of jobs.

import { h, patch } from "../dom.js";
import { commandLine, duration, moment, plural, runTime } from "../format.js";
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
  const reason = (job) => h("span", { class: "muted clamp", title: jobReason(job) }, firstLine(jobReason(job)) || whereabouts(job));
  const id = (job) => h("span", { class: "mono muted" }, job.id);
  const submitted = recorded((job) => moment(job.submitted_at));
  const owner = listed((job) => job.owner && h("a", { class: "owner", href: pageUrl("/jobs", { owner: job.owner }), title: `The jobs of ${job.owner}` }, job.owner));
  const args = listed((job) => job.arguments.length > 0 && h("div", { class: "arguments mono", title: commandLine(job.arguments) }, commandLine(job.arguments)));
  const name = (job) => [
    h("a", { class: "name", href: pageUrl(`/jobs/${job.id}`), title: job.name }, job.name || job.id),
    args(job),
    h("div", { class: "narrow-only" }, h("div", { class: "about" }, id(job), h("span", {}, submitted(job)), owner(job)), reason(job)),
  ];
  const lasted = recorded((job) => duration(runTime(job, now)));
  const columns = [
    ["Job", name],
    ["Id", id, "wide-only"],
    ["Owner", owner, "wide-only"],
    ["State", listed((job) => [badge(jobState(job)), h("div", { class: "narrow-only muted" }, lasted(job))]), "state"],
    ["Reason", reason, "prose wide-only"],
    ["Ranks", recorded((job) => job.ranks), "number wide-only"],
    ["Submitted", submitted, "number wide-only"],
    ["Duration", lasted, "number wide-only"],
  ];
  return table(columns, jobs, (job) => job.id);
}

const firstLine = (text) => text.trimEnd().replace(/:?\n.*/s, " …");

const whereabouts = ({ workers }) => workers.length > 0 && `on ${workers.length > 3 ? plural(workers.length, "worker") : workers.toSorted().join(", ")}`;

export const noJobsYet = () =>
  empty("No jobs yet", h("a", { href: pageUrl("/submit") }, "Submit an example"), ", or run ", code("tagwire submit -n 4 program.py"), ".");
