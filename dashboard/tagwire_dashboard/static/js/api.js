// Calls to the JSON API.

/** Tags run to 2**63, which a JavaScript number would round, so long ones become strings. */
export const parse = (text) => JSON.parse(text.replace(/"(tag|mask)":(\d{16,})/g, '"$1":"$2"'));

export function withQuery(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** The name of the window's event for a session that has ended. */
export const LOGGED_OUT = "loggedout";

/** Rejects with an error whose message is fit to show. */
export async function call(method, path, body, patience = method === "GET" ? 5_000 : 60_000) {
  let response, text;
  try {
    response = await fetch(`/api/v1${path}`, {
      method,
      headers: body ? { "Content-Type": "application/json" } : {},
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(patience),
    });
    text = await response.text();
  } catch {
    throw new Error("the dashboard's server does not answer");
  }
  const reply = response.headers.get("Content-Type")?.includes("json") ? parse(text) : null;
  if (response.status === 401 && path !== "/session") dispatchEvent(new Event(LOGGED_OUT));
  if (!response.ok) throw new Error(reply?.detail ?? `the server answered ${response.status} ${response.statusText}`);
  return reply;
}
