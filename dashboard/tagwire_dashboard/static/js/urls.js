// Paths are written as if the dashboard were at the root of its host. Behind a proxy it may be under a prefix.

const PREFIX = new URL("../..", import.meta.url).pathname.slice(0, -1);

export function withQuery(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export const pageUrl = (path, parameters) => PREFIX + withQuery(path, parameters);

export const apiUrl = (path, parameters) => pageUrl(`/api/v1${path}`, parameters);

export function currentPath() {
  const path = location.pathname;
  return `${path}/`.startsWith(`${PREFIX}/`) ? path.slice(PREFIX.length) || "/" : path;
}
