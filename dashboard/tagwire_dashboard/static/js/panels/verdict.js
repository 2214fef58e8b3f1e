// The answer to "why is my job stuck?", or to "how did it end?".

import { h, patch } from "../dom.js";
import { bytes, plural, rankList, sentence, spans } from "../format.js";
import { debugAdvice, isFinished, jobReason, jobState, toneOf } from "../widgets.js";
import { openTracebacks, tracebackLines, withinJob } from "./traceback.js";

const MOST_UNRECEIVED = 50;
const MOST_TRACEBACKS = 8;
const LONG_WAIT_SECONDS = 5;

/** `ownFolder` is where the job of `tagwire run` works. Any other job has a folder on each of its workers. */
export function verdictPanel(ownFolder) {
  const element = h("section", { class: "verdict", "aria-label": "Diagnosis" });
  let deadlockFound = null;

  function update({ job, diagnosis, rank, missing }) {
    const findings = diagnosis?.findings ?? [];
    const unproven = findings.find(({ cause }) => cause === "unproven");
    const first = findings.find((each) => each !== unproven) ?? unproven;
    const others = findings.filter((each) => each !== first);
    const stopping = job.cancelling && !isFinished(job);
    const stopped = stopping || job.state === "cancelled";
    const deadlock = diagnosis?.verdict === "deadlock";
    // Ranks that are told to stop leave their deadlock, which is no reason to forget it. The diagnosis may show that
    // a round before the job is seen to be cancelling.
    if (deadlock || !(stopped || job.deadlocked)) deadlockFound = deadlock ? first : null;
    const live = job.state === "running" && !stopping && diagnosis;
    const diagnosed = live || (deadlock && job.cause === "deadlock");
    const hanging = live && !deadlock && job.hanging && diagnosis.hung.length > 0 && Boolean(first);
    const word = hanging ? "seems stuck" : diagnosed ? diagnosis.verdict : jobState(job);
    const [reason, ...more] = jobReason(job).trimEnd().split("\n"); // Such as an installer's words.
    const cause = hanging ? first.message : diagnosed ? diagnosis.summary : reason;
    // Ranks wait for each other all the time. Only a job in trouble gets more than a line, so the page holds still.
    const finding = deadlockFound ?? (hanging || isFinished(job) ? first : null);
    const caught = finding ? others.filter(({ cause }) => cause === "caught_exception") : [];
    const debugged = live ? diagnosis.ranks.filter(({ state }) => state === "debugging").map(({ rank }) => rank) : [];
    const lasting = live && word === "waiting" && diagnosis.groups.some((group) => group.seconds > LONG_WAIT_SECONDS);
    const running = (diagnosis?.still_running ?? []).filter((rank) => !["exited", "dead"].includes(diagnosis.ranks[rank].state));
    const tone = deadlock || hanging || lasting || !live ? toneOf(word) : "quiet";
    const flawed = job.lost_ranks.length > 0 || missing.length > 0;
    element.dataset.tone = flawed && tone !== "bad" && !hanging ? "warn" : tone;
    const folders = ownFolder ? [ownFolder] : job.folders.map(({ path }) => path);
    const earlier = deadlockFound || diagnosis?.deadlocked.length ? "It was deadlocked" : "When it ended";
    patch(
      element,
      h("p", { class: "cause" }, h("strong", {}, sentence(word)), sentence(withoutLeading(word, cause))),
      finding && !cause.includes(finding.message) && h("p", { class: "cause" }, `${earlier}: ${finding.message}`),
      stopping && job.deadlocked && !finding && h("p", { class: "cause" }, "It was deadlocked. The report appears here once it has ended."),
      finding?.advice && h("p", {}, sentence(finding.advice)),
      finding && diagnosis.spawned.length > 0 && h("p", { class: "muted", "data-key": "spawned" }, diagnosis.spawned.map((line) => `${sentence(line)}. `)),
      caught.map(caughtException),
      hanging && h("p", { "data-key": "unproven" }, `${sentence(unproven?.message ?? "not a proven deadlock")}. The job is left running.`),
      debugged.length > 0 && h("p", { "data-key": "debug" }, `${rankList(debugged)} stopped in breakpoint(). `, debugAdvice(job, debugged, Boolean(ownFolder))),
      live && running.length > 0 && h("p", {}, `The job goes on for now, with ${plural(running.length, "rank")} still running.`),
      job.lost_ranks.length > 0 && h("p", {}, `Ranks lost on the way: ${spans(job.lost_ranks).join(", ")}.`),
      missing.length > 0 && h("p", {}, `Its output ${job.dropped_bytes ? "is not" : "may not be"} whole; the Output panel says why.`),
      more.length > 0 && listing("reason", null, more.join("\n")),
      tracebacks(job, rank, folders),
      (live || first) && details("evidence", "Evidence", evidence(first, others, diagnosis.stacks, finding === first, folders)),
      diagnosis?.unreceived.length > 0 && unreceived(diagnosis.unreceived),
    );
    openTracebacks(element);
  }

  return { element, watches: ["job", "diagnosis", "rank", "missing"], update };
}

const caughtException = ({ message, evidence, advice }) =>
  h("div", { class: "caught", "data-key": message }, h("p", { class: "cause" }, sentence(message)), evidence.map((line) => h("code", {}, line)), h("p", {}, advice));

/** The failure that ended the job comes first, and then the selected rank's. Ranks that said the same share a box. */
function tracebacks(job, selected, folders) {
  const failures = job.placement.filter(({ rank, traceback }) => traceback && rank !== job.failed_rank);
  failures.sort((a, b) => (b.rank === selected) - (a.rank === selected));
  if (job.traceback) failures.unshift({ rank: job.failed_rank, traceback: job.traceback });
  const alike = [...Map.groupBy(failures, (failure) => withinJob(failure.traceback, folders))];
  const box = ([text, ranks]) => {
    const title = `Traceback of rank${ranks.length > 1 ? "s" : ""} ${spans(ranks.map(({ rank }) => rank)).join(", ")}`;
    return listing(ranks[0].rank, title, tracebackLines(text));
  };
  const more = alike.length - MOST_TRACEBACKS;
  return [alike.slice(0, MOST_TRACEBACKS).map(box), more > 0 && h("p", {}, `${plural(more, "more traceback")}: pick a rank to see its own.`)];
}

const listing = (key, title, text) => h("div", { class: "listing", "data-key": key }, title && h("h3", {}, title), h("pre", { class: "scroll", tabindex: 0 }, text));

const withoutLeading = (word, text) => text.replace(new RegExp(`^${word}(: |$)`, "i"), "");

const details = (key, summary, ...body) => h("details", { "data-key": key }, h("summary", {}, summary), body);

const list = (lines) => lines.length > 0 && h("ul", {}, lines.map((line) => h("li", {}, line)));

function evidence(first, others, stacks, adviceShown, folders) {
  const finding = ({ message, evidence, advice }, index) => [
    h("h3", {}, sentence(message)),
    list(evidence),
    advice && !(adviceShown && index === 0) && h("p", {}, sentence(advice)),
  ];
  const frame = ({ file, line, function: name, code }) => `File "${file}", line ${line}, in ${name}${code ? `\n  ${code}` : ""}`;
  const stack = ({ rank, thread, frames }) => listing(`${rank} ${thread}`, `Stack of rank ${rank}, ${thread}`, withinJob(frames.map(frame).join("\n"), folders));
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
  return details("unreceived", `${plural(entries.reduce((sum, entry) => sum + entry.count, 0), "message")} never received`, list(lines));
}
