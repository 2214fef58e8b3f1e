// What Back and reload bring back of each entry in the tab's history: its scroll position, and what its view keeps.

import { LOGGED_OUT } from "./api.js";
import { pageUrl } from "./urls.js";

const STORAGE_KEY = `tagwire-visits ${pageUrl("/")}`;
const MOST_VISITS = 50; // As many as a tab's history holds.
const LOADING_MS = 10_000;
const SETTLING_MS = 1500;

const visits = new Map(JSON.parse(sessionStorage.getItem(STORAGE_KEY)));
let current = null;
let restoring = null;

/** Call it as a view is drawn. The view may put what it likes in the result; a reload keeps what JSON keeps. */
export function beginVisit() {
  const key = history.state?.key ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
  history.replaceState({ key }, "");
  current = visits.get(key) ?? { scroll: 0, kept: {} };
  visits.delete(key);
  visits.set(key, current);
  if (visits.size > MOST_VISITS) visits.delete(visits.keys().next().value);
  restoreScroll(current.scroll);
  return current.kept;
}

/** A view grows as its data arrives, so the browser's own single attempt would come too early. */
function restoreScroll(top) {
  restoring?.abort();
  const mine = (restoring = new AbortController());
  const stop = () => mine.abort();
  scrollTo(0, top);
  if (!top) return stop();
  const observer = new ResizeObserver(() => {
    scrollTo(0, top);
    if (Math.abs(scrollY - top) < 1) setTimeout(stop, SETTLING_MS);
  });
  observer.observe(document.body);
  setTimeout(stop, LOADING_MS);
  mine.signal.onabort = () => observer.disconnect();
  for (const name of ["wheel", "touchstart", "pointerdown", "keydown"]) addEventListener(name, stop, { signal: mine.signal, passive: true });
}

function noteScroll() {
  if (current && restoring.signal.aborted) current.scroll = scrollY;
}

/** The storage is small. If the visits do not fit, the oldest go. */
function save() {
  noteScroll();
  sessionStorage.removeItem(STORAGE_KEY);
  for (let entries = [...visits]; entries.length; entries = entries.slice(Math.ceil(entries.length / 2))) {
    try {
      return sessionStorage.setItem(STORAGE_KEY, JSON.stringify(entries));
    } catch {
      continue;
    }
  }
}

history.scrollRestoration = "manual";
addEventListener("scroll", noteScroll);
// A scroll event comes a frame late, which can be after a link has been followed.
addEventListener("click", noteScroll, { capture: true });
addEventListener("pagehide", save);
addEventListener(LOGGED_OUT, () => {
  visits.clear();
  current = null;
  save();
});
