// Calls to the JSON API.

import { apiUrl } from "./urls.js";

/** Tags run to 2**63, which a JavaScript number would round, so long ones become strings. */
export const parse = (text) => JSON.parse(text.replace(/"(tag|mask)":(\d{16,})/g, '"$1":"$2"'));

/** The name of the window's event for a session that has ended. */
export const LOGGED_OUT = "loggedout";

/** Rejects with an error whose message is fit to show, and whose `field` is the one that was refused, if any. */
export async function call(method, path, body, patience = method === "GET" ? 5_000 : 60_000) {
  let response, text;
  try {
    response = await fetch(apiUrl(path), {
      method,
      headers: body ? { "Content-Type": "application/json" } : {},
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(patience),
    });
    text = await response.text();
  } catch {
    throw noAnswer();
  }
  return replyOf(path, response.status, response.headers.get("Content-Type"), text);
}

/** Posts a Blob, with no time limit. `progress` gets the bytes sent so far, which `fetch` cannot tell. */
export async function upload(path, body, progress, signal) {
  const request = new XMLHttpRequest();
  request.open("POST", apiUrl(path));
  request.upload.onprogress = ({ loaded }) => progress(loaded);
  signal.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(body);
  });
  if (!request.status) throw noAnswer();
  return replyOf(path, request.status, request.getResponseHeader("Content-Type"), request.responseText);
}

const noAnswer = () => Object.assign(new Error("the dashboard's server does not answer"), { unanswered: true });

function replyOf(path, status, type, text) {
  const reply = type?.includes("json") ? parse(text) : null;
  if (status === 401 && path !== "/session") dispatchEvent(new Event(LOGGED_OUT));
  if (status < 400 && reply !== null) return reply;
  // A proxy answers in its own way, such as with its login page.
  const detail = typeof reply?.detail === "string" ? reply.detail : `something other than the dashboard answered, with status ${status}`;
  throw refusal(detail, reply?.field);
}

export const refusal = (message, field) => Object.assign(new Error(message), { field });
