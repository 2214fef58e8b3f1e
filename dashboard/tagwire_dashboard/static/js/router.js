// The address bar is the page's state: every view, search and selection has a URL.

import { currentPath, pageUrl } from "./urls.js";

export function navigate(url) {
  history.pushState(null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

export const parameter = (name) => new URLSearchParams(location.search).get(name);

/** Records a change within the current view, without drawing it anew. */
export function remember(parameters, path = currentPath()) {
  history.replaceState(history.state, "", pageUrl(path, parameters));
}

// The page's own links may be relative to the address that it was loaded from, which is about to change.
for (const link of document.querySelectorAll(".bar a, link[rel=icon]")) link.setAttribute("href", link.href);
// A login link leaves its mark in the query, and a prefix may have been typed without its slash.
history.replaceState(history.state, "", pageUrl(currentPath()) + location.search.replace(/^\?login=accepted$/, ""));

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([download], [href^='#'])");
  if (!link || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(link.href);
});
