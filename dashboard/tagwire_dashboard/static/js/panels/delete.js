// The button that deletes a job which has ended.

import { call } from "../api.js";
import { confirmation } from "../confirmation.js";
import { h } from "../dom.js";
import { bytes, plural, whole } from "../format.js";
import { navigate } from "../router.js";
import { pageUrl } from "../urls.js";
import { isFinished } from "../widgets.js";

export function deleteControl(signal) {
  let job = null;
  const dialog = confirmation();
  const onclick = () => dialog.ask({ title: "Delete this job?", text: losses(job.results), no: "Keep it", yes: "Yes, delete", act });
  const button = h("button", { class: "danger", onclick }, "Delete");

  async function act() {
    await call("DELETE", `/jobs/${job.id}`);
    if (!signal.aborted) navigate(pageUrl("/jobs"));
  }

  function update(state) {
    ({ job } = state);
    button.hidden = !isFinished(job);
  }

  return { element: [button, dialog.element], watches: ["job"], update };
}

function losses({ files, nbytes, unfetched, storing, notes }) {
  const never = unfetched === files ? (files === 1 ? "That file has" : "Those files have") : `${whole(unfetched)} of those files ${unfetched === 1 ? "has" : "have"}`;
  return [
    files ? `Its record, its output and its ${plural(files, "file")} (${bytes(nbytes)}) are deleted for good. ` : "Its record and its output are deleted for good. ",
    unfetched > 0 && h("strong", { class: "danger" }, `${never} never been fetched or downloaded. `),
    (storing || notes.length > 0) && h("strong", { class: "danger" }, "It also has files on a worker that the store does not have."),
  ];
}
