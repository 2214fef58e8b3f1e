// The answer to "why is my job stuck?", or to "how did it end?".

import { h, patch } from "../dom.js";
import { bytes, plural, sentence } from "../format.js";
import { isFinished, toneOf } from "../widgets.js";

const MOST_UNRECEIVED = 50;
const LONG_WAIT_SECONDS = 5;

export function verdictPanel() {
  const element = h("section", { class: "verdict", "aria-label": "Diagnosis" });

  function update({ job, diagnosis }) {
    const deadlock = diagnosis?.verdict === "deadlock";
    const live = job.state === "running" && diagnosis;
    const word = deadlock ? "deadlock" : live ? diagnosis.verdict : job.state;
    const cause = deadlock || live ? diagnosis.summary : job.reason;
    const [first, ...others] = diagnosis?.findings ?? [];
    const running = (diagnosis?.still_running ?? []).filter((rank) => !["exited", "dead"].includes(diagnosis.ranks[rank].state));
    // Ranks wait for each other all the time. Only a job in trouble gets more than a line, so the page holds still.
    const serious = deadlock || isFinished(job);
    const lasting = live && word === "waiting" && diagnosis.groups.some((group) => group.seconds > LONG_WAIT_SECONDS);
    element.dataset.tone = serious || lasting || !live ? toneOf(word) : "quiet";
    patch(
      element,
      h("p", { class: "cause" }, h("strong", {}, sentence(word)), sentence(withoutLeading(word, cause))),
      serious && first?.advice && h("p", {}, sentence(first.advice)),
      live && running.length > 0 && h("p", {}, `The job goes on for now, with ${plural(running.length, "rank")} still running.`),
      job.lost_ranks.length > 0 && h("p", {}, `Ranks lost on the way: ${job.lost_ranks.join(", ")}.`),
      job.traceback && h("pre", { class: "scroll", tabindex: 0 }, job.traceback.trimEnd()),
      (live || first) && details("Evidence", evidence(first, others, diagnosis.stacks, serious)),
      diagnosis?.unreceived.length > 0 && unreceived(diagnosis.unreceived),
    );
  }

  return { element, watches: ["job", "diagnosis"], update };
}

const withoutLeading = (word, text) => text.replace(new RegExp(`^${word}(: |$)`, "i"), "");

const details = (summary, ...body) => h("details", {}, h("summary", {}, summary), body);

const list = (lines) => lines.length > 0 && h("ul", {}, lines.map((line) => h("li", {}, line)));

function evidence(first, others, stacks, adviceShown) {
  const finding = ({ message, evidence, advice }, index) => [
    h("h3", {}, sentence(message)),
    list(evidence),
    advice && !(adviceShown && index === 0) && h("p", {}, sentence(advice)),
  ];
  const frame = ({ file, line, function: name, code }) => `File "${file}", line ${line}, in ${name}${code ? `\n  ${code}` : ""}`;
  const stack = ({ rank, thread, frames }) => [
    h("h3", {}, `Stack of rank ${rank}, ${thread}`),
    h("pre", { class: "scroll", tabindex: 0 }, frames.map(frame).join("\n")),
  ];
  if (!first && !stacks.length) return h("p", { class: "muted" }, "No rank has been waiting for long.");
  return [first && [first, ...others].map(finding), stacks.map(stack)];
}

function unreceived(entries) {
  const describe = ({ source, dest, count, tag, nbytes, collective }) =>
    [`${plural(count, "message")} from rank ${source} to rank ${dest}`, tag !== null && `tag ${tag}`, collective, nbytes !== null && bytes(nbytes)]
      .filter(Boolean)
      .join(", ");
  const lines = entries.slice(0, MOST_UNRECEIVED).map(describe);
  if (entries.length > lines.length) lines.push(`and ${entries.length - lines.length} more, which tagwire why lists`);
  return details(`${plural(entries.reduce((sum, entry) => sum + entry.count, 0), "message")} never received`, list(lines));
}
