// The current view's stream of events, and the signs that show whether it is alive.

import { call, LOGGED_OUT, parse } from "./api.js";
import { h, patch } from "./dom.js";
import { clock, sentence } from "./format.js";
import { apiUrl } from "./urls.js";
import { withCode } from "./widgets.js";

const SILENCE_MS = 7000; // The server speaks every second, or every few while it waits for the broker.
const RETRY_MS = 1500;

const pulse = document.getElementById("pulse");
const outage = document.getElementById("outage");

let subscription = null;
let source = null;
let timer = null;
let lastHeard = null;
let trouble = null;
let over = false;

/**
 * Follows `/api/v1/live/PATH`, in place of whatever was followed before. `handlers` maps event names to functions;
 * `open` is called at each new connection, `outage` with what keeps the news away, and `refused` if the server will
 * never serve this path.
 */
export function follow(path, handlers) {
  subscription = { path, handlers };
  if (trouble) handlers.outage?.(trouble);
  connect();
}

export function unfollow() {
  subscription = lastHeard = trouble = null;
  disconnect();
  pulse.hidden = outage.hidden = true;
}

function disconnect() {
  clearTimeout(timer);
  source?.close();
  source = null;
}

function connect() {
  disconnect();
  // A hidden tab costs the cluster nothing, and leaves the browser's six connections to the others.
  if (!subscription || document.hidden || over) return;
  const { path, handlers } = subscription;
  source = new EventSource(apiUrl(`/live${path}`));
  source.onopen = () => handlers.open?.();
  source.onerror = lost;
  expectWord();
  const own = { tick, problem, closed };
  for (const name of new Set([...Object.keys(own), ...Object.keys(handlers)])) {
    if (["open", "outage", "refused"].includes(name)) continue;
    source.addEventListener(name, (event) => {
      expectWord();
      const data = parse(event.data);
      own[name]?.(data);
      handlers[name]?.(data);
    });
  }
}

function expectWord() {
  clearTimeout(timer);
  timer = setTimeout(lost, SILENCE_MS);
}

function tick({ store_error, store_warning }) {
  lastHeard = Date.now() / 1000;
  trouble = null;
  if (store_error) show("warn", "Live", "No job can start.", `${sentence(store_error)}. Running jobs go on, and their output waits to be stored.`);
  else if (store_warning) show("warn", "Live", "The job store is filling up.", withCode(`${sentence(store_warning)}.`));
  else show("good", "Live");
}

function problem({ status, detail }) {
  if (status === 401) return dispatchEvent(new Event(LOGGED_OUT));
  if (status === 503) return interrupt("bad", "No broker", "The broker is out of reach.", `${sentence(detail)}. ${staleness()}`);
  if (status >= 500) return interrupt("bad", "No answer", "The broker answers with an error.", `${sentence(detail)}. ${staleness()}`);
  if (status === 429) return retryAfter("Too many pages.", sentence(detail));
  const { handlers } = subscription;
  unfollow();
  handlers.refused?.(detail);
}

/** Only a dashboard that serves a single job says this: it will not be back. */
function closed() {
  over = true;
  disconnect();
  interrupt("quiet", "Ended", "The run is over.", "Its dashboard has stopped, and this page keeps the last it heard.");
}

function lost() {
  retryAfter("Connection lost.", "The dashboard's server does not answer");
}

function retryAfter(headline, cause) {
  disconnect();
  interrupt("bad", "Offline", headline, `${cause}. ${staleness()}`);
  timer = setTimeout(retry, RETRY_MS);
}

async function retry() {
  const waiting = subscription;
  const session = await call("GET", "/session").catch(() => null);
  if (waiting !== subscription) return;
  if (!session) lost();
  else if (session.authenticated) connect();
  else dispatchEvent(new Event(LOGGED_OUT));
}

const staleness = () => `${lastHeard ? `This is how things stood at ${clock(lastHeard)}. ` : ""}Reconnecting…`;

function interrupt(tone, word, headline, detail) {
  trouble = headline;
  show(tone, word, headline, detail);
  subscription?.handlers.outage?.(trouble);
}

function show(tone, word, headline, detail) {
  if (pulse.dataset.tone !== tone) pulse.dataset.tone = outage.dataset.tone = tone;
  pulse.hidden = false;
  patch(pulse, word);
  outage.hidden = !headline;
  patch(outage, headline && [h("strong", {}, headline), detail]);
}

document.addEventListener("visibilitychange", connect);
// Leaving the page breaks the stream. A banner about that would move the page just as its scroll position is saved.
addEventListener("beforeunload", () => source && (source.onerror = null));
