// Logging out, in every window of this browser at once.

import { call, LOGGED_OUT } from "./api.js";
import { confirmation } from "./confirmation.js";
import { pageUrl } from "./urls.js";

const PATIENCE_MS = 5000;

// The server ends the streams too, but a hidden tab has none, and would go on showing what it last heard.
const windows = new BroadcastChannel(`tagwire-logout ${pageUrl("/")}`);
windows.onmessage = () => dispatchEvent(new Event(LOGGED_OUT));

const failure = confirmation();
document.body.append(failure.element);
addEventListener(LOGGED_OUT, failure.close);

async function endSession() {
  await call("DELETE", "/session", undefined, PATIENCE_MS);
  windows.postMessage(null);
  dispatchEvent(new Event(LOGGED_OUT));
}

export async function logOut() {
  try {
    await endSession();
  } catch (problem) {
    const text = "Until it succeeds, whoever uses this browser can still get in.";
    failure.ask({ title: "Logging out failed", text, no: "Stay logged in", yes: "Try again", act: endSession, problem });
  }
}
