// Numbers with their units.

const NOTHING = "–";

const short = (value) => String(value >= 100 ? Math.round(value) : Number(value.toPrecision(value >= 1 ? 3 : 2)));

function scaled(value, step, units) {
  if (value === null || value === undefined) return NOTHING;
  let index = 0;
  for (; value >= step - 0.5 && index < units.length - 1; index++) value /= step;
  return short(value) + units[index];
}

export const count = (value) => scaled(value, 1000, ["", "k", "M", "G", "T"]);
export const rate = (value) => scaled(value, 1000, ["/s", "k/s", "M/s", "G/s"]);
export const bytes = (value) => scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
export const byteRate = (value) => scaled(value, 1024, [" B/s", " KiB/s", " MiB/s", " GiB/s", " TiB/s"]);
export const latency = (seconds) => scaled(seconds === null ? null : seconds * 1e9, 1000, [" ns", " µs", " ms", " s"]);
export const whole = (value) => value.toLocaleString("en");
export const plural = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds === null || seconds === undefined) return NOTHING;
  if (seconds < 0.9995) return `${Math.round(Math.max(seconds, 0) * 1000)} ms`;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  const [s, m, hours, d] = [seconds % 60, (seconds / 60) % 60, (seconds / 3600) % 24, seconds / 86400].map(Math.floor);
  if (d) return `${d} d ${hours} h`;
  if (hours) return `${hours} h ${m} min`;
  return m ? `${m} min ${s} s` : `${s} s`;
}

export const runTime = (job, now) => (job.started_at === null ? null : (job.finished_at ?? now) - job.started_at);

export const cores = (value) => (value === null ? NOTHING : short(Number(value.toFixed(2))));

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

export const clock = (time) => TIME.format(time * 1000);

/** A file can carry any time, and dates end somewhere. */
const LATEST = 8e12;

/** The time of day, after the date unless that is today. */
export function moment(time) {
  if (!(Math.abs(time) < LATEST)) return NOTHING;
  const day = DAY.format(time * 1000);
  return day === DAY.format(Date.now()) ? clock(time) : `${day}, ${clock(time)}`;
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Spells out the characters that would hide a part of a file's name, or turn it round. */
export const visible = (name) => name.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const commandLine = (words) =>
  words.map((word) => (/^[\p{L}\d_@%+=:,./-]+$/u.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`)).join(" ");

/** Such as ["0-3", "7"]. */
export function spans(ranks) {
  const runs = [];
  for (const rank of ranks.toSorted((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === rank - 1) runs.at(-1)[1] = rank;
    else runs.push([rank, rank]);
  }
  return runs.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`));
}

export const rankList = (ranks) => `Rank${ranks.length > 1 ? "s" : ""} ${spans(ranks).join(", ")}`;

export const place = (frame) => `${frame.file.split("/").pop()}:${frame.line}`;
