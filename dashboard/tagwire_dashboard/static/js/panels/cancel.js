// The button that cancels a job, and then kills one that takes its time to end.

import { call } from "../api.js";
import { confirmation } from "../confirmation.js";
import { h, patch } from "../dom.js";
import { isFinished } from "../widgets.js";

const CANCEL = { title: "Cancel this job?", text: "Any ranks that it has started are stopped. Its output and charts are kept.", no: "Keep it", yes: "Yes, cancel" };
const KILL = { title: "Kill this job now?", text: "Its ranks lose the rest of their time to save their work.", no: "Wait", yes: "Yes, kill" };

export function cancelControl() {
  const dialog = confirmation();
  const button = h("span");
  const element = h("div", {}, button, dialog.element);

  function update({ job }) {
    const force = job.cancelling;
    const onclick = () => dialog.ask({ ...(force ? KILL : CANCEL), act: () => call("POST", `/jobs/${job.id}/cancel?force=${force}`) });
    // Two buttons, so that a key press meant for the first never reaches the second.
    const label = force ? "Kill now" : "Cancel job";
    patch(button, h("button", { class: "danger", "data-key": label, onclick }, label));
    element.hidden = isFinished(job);
    if (element.hidden) dialog.close();
  }

  return { element, watches: ["job"], update };
}
