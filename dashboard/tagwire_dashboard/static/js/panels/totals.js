// Each rank's totals, in a table that is sorted by any column.

import { h } from "../dom.js";
import { bytes, count, duration } from "../format.js";
import { table } from "../widgets.js";

const MOST_ROWS = 256;

function share(part) {
  const percent = `${Math.round(100 * Math.min(part, 1))}%`;
  return h("div", { class: "share" }, h("i", { style: `--part: ${percent}` }), h("span", {}, percent));
}

const COLUMNS = [
  ["Rank", "rank", String],
  ["CPU time", "cpu_seconds", duration, "number"],
  ["Memory", "memory_bytes", bytes, "number"],
  ["Peak memory", "peak_memory_bytes", bytes, "number"],
  ["Sent", "bytes_sent", bytes, "number"],
  ["Received", "bytes_received", bytes, "number"],
  ["Messages out", "messages_sent", count, "number"],
  ["Messages in", "messages_received", count, "number"],
  ["One-sided", "one_sided", bytes, "number"],
  ["Time blocked", "blocked", share, "prose"],
];

export const BY_RANK = { field: "rank", descending: false };

/** The order after a click on the heading of `field`. The largest come first, since those are what one looks for. */
export const reordered = (order, field) => ({ field, descending: field === order.field ? !order.descending : field !== "rank" });

const sorted = (rows, { field, descending }) => rows.toSorted((a, b) => (descending ? -1 : 1) * (a[field] - b[field]) || a.rank - b.rank);

export function totalsTable(ranks, seconds, order) {
  const all = ranks.map((rank) => ({ ...rank, blocked: rank.blocked_seconds / (seconds || 1), one_sided: rank.bytes_put + rank.bytes_fetched }));
  // The rank that is blocked least is the one that the others wait for, so a long list by rank keeps those.
  const byRank = order.field === "rank";
  const kept = sorted(all, byRank ? { field: "blocked" } : order).slice(0, MOST_ROWS);
  const which = byRank ? `the ${MOST_ROWS} ranks that were blocked least` : `the first ${MOST_ROWS} ranks in this order`;
  const column = ([title, field, format, kind]) => {
    const direction = field === order.field && (order.descending ? "descending" : "ascending");
    return [h("button", { class: "sort", value: field }, title), (row) => format(row[field]), kind, direction];
  };
  const hasAccesses = ranks.some((rank) => rank.accesses);
  const columns = COLUMNS.filter(([, field]) => hasAccesses || field !== "one_sided");
  const cut = kept.length < all.length && h("p", { class: "empty" }, `These are ${which}.`);
  return h("div", { class: "totals", "data-key": "totals" }, table(columns.map(column), sorted(kept, order)), cut);
}
