// The answer to "why is my job wrong?": each misuse of MPI, with the lines that have a part in it.

import { h, patch } from "../dom.js";
import { plural, rankList, whole } from "../format.js";
import { card, isFinished, scroller, sourceLine } from "../widgets.js";

export function mistakesPanel() {
  const note = h("span", { class: "unit" });
  const body = scroller("mistakes", "Mistakes that were found");
  const element = card("Mistakes", note, body);
  element.hidden = true;

  function update({ job, mistakes }) {
    const any = mistakes?.length > 0;
    // The job may be seen to have failed its check a round before the mistakes come.
    const clean = mistakes?.length === 0 && job.options.check && job.cause !== "check";
    element.hidden = !any && !clean;
    body.hidden = !any;
    if (!any) return patch(note, clean && h("span", { class: "clean", "data-tone": job.state === "succeeded" ? "good" : "quiet" }, cleanBill(job)));
    patch(note, `${plural(mistakes.length, "mistake")}${isFinished(job) ? "" : " so far"}`, !job.options.check && ". The option “Check for mistakes” finds more kinds, and more lines");
    patch(body, h("ol", {}, mistakes.map(mistake)));
  }

  return { element, watches: ["job", "mistakes"], update };
}

function cleanBill(job) {
  if (!isFinished(job)) return "The check has found no mistakes so far";
  return job.state === "succeeded" ? "The check found no mistakes" : "The check found no mistakes before the job was cut short";
}

function mistake({ cause, message, count, places, advice }) {
  // The count grows while the job runs. Apart from the sentence, it leaves a selection of that alone.
  const text = count > 1 ? message.replace(/ \([\d,]+ times\)$/, "") : message;
  const part = ({ ranks, where, role }) => [h("dt", {}, rankList(ranks), role && h("span", { class: "muted" }, ` (${role})`)), h("dd", {}, where ? sourceLine(where) : h("span", { class: "muted" }, "Its line was not recorded"))];
  return h(
    "li",
    { "data-key": JSON.stringify([cause, text, places[0]?.where?.line]), "data-tone": "bad" },
    h("h3", {}, text, count > 1 && h("span", { class: "times" }, `${whole(count)} times`)),
    h("dl", {}, places.map(part)),
    advice && h("p", { class: "muted" }, advice),
  );
}
