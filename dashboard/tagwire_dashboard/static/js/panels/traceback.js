// A traceback that opens at the line that raised, with paths relative to the job's folder.

import { h } from "../dom.js";

const FRAME = /^[ |]* {2}File "/;

export const withinJob = (text, folders) => folders.reduce((rest, path) => rest.replaceAll(`File "${path}/`, 'File "'), text);

/** The last frame is marked, with its lines of source. */
export function tracebackLines(text) {
  const lines = text.trimEnd().split(/(?<=\n)/);
  const start = lines.findLastIndex((line) => FRAME.test(line));
  if (start < 0) return lines.join("");
  const indent = `${lines[start].slice(0, lines[start].indexOf("File"))}  `;
  let end = start + 1;
  while (lines[end]?.startsWith(indent)) end++;
  return [lines.slice(0, start).join(""), h("mark", {}, lines.slice(start, end).join("")), lines.slice(end).join("")];
}

const opened = new WeakSet();

/** Shows as much of the exception's words as leaves the marked frame in view. After that, scrolling is the reader's. */
export function openTracebacks(parent) {
  for (const mark of parent.querySelectorAll("pre > mark")) {
    const box = mark.parentElement;
    if (opened.has(mark) || !box.clientHeight) continue;
    opened.add(mark);
    box.scrollTop += mark.getBoundingClientRect().top - box.getBoundingClientRect().top - 8;
  }
}
