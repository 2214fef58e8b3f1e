// The address bar is the page's state: every view, search and selection has a URL.

import { withQuery } from "./api.js";

export function navigate(url) {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
  scrollTo(0, 0);
}

export const parameter = (name) => new URLSearchParams(location.search).get(name);

/** Records a change within the current view, without drawing it anew. */
export function remember(parameters) {
  history.replaceState(null, "", withQuery(location.pathname, parameters));
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']:not([download])");
  if (!link || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(link.href);
});
