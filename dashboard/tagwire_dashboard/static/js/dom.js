// Building and updating elements. Strings only ever become text nodes or attribute values, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") element.style.cssText = value; // The content security policy forbids the attribute.
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child !== null && child !== undefined && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Makes `parent` hold `children` by changing only what differs, so that focus, selection and scrolling survive.
 * A child with a `data-key` stays the same element wherever it moves, and never turns into another: give one to
 * whatever can hold the focus in a list that changes. An element that stays keeps the listeners that it first had.
 */
export function patch(parent, ...children) {
  const present = Map.groupBy(parent.childNodes, keyOf);
  for (const alike of present.values()) alike.reverse();
  const wanted = nodes(children).map((fresh) => morph(present.get(keyOf(fresh))?.pop(), fresh));
  for (const extra of [...present.values()].flat()) extra.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    // Moving an element would take the focus from it, so the others move around that one.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function morph(old, fresh) {
  if (!old || old.isEqualNode(fresh)) return old ?? fresh;
  if (old.nodeType === Node.TEXT_NODE) return Object.assign(old, { data: fresh.data });
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name); // `open` is the reader's choice.
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  patch(old, [...fresh.childNodes]);
  return old;
}

/** Puts off `draw` while the reader has text selected in `element`, for a part whose every figure keeps changing. */
export function unlessSelected(element, draw, signal) {
  let due = null;
  function attempt() {
    const selection = getSelection();
    if (!due || (!selection.isCollapsed && element.contains(selection.anchorNode))) return;
    draw(due);
    due = null;
  }
  document.addEventListener("selectionchange", attempt, { signal });
  return (state) => {
    due = state;
    attempt();
  };
}
