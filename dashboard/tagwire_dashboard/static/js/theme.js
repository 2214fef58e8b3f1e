// Light or dark: the system's choice until the reader makes one.

const KEY = "tagwire-theme";
const root = document.documentElement;
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map();

/** A colour of theme.css as `[red, green, blue]`, for canvases, which know nothing of CSS variables. */
export function channels(name) {
  if (!colours.has(name)) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(--${name})`;
    colours.set(name, getComputedStyle(probe).color.match(/[\d.]+/g).slice(0, 3).map(Number));
    probe.remove();
  }
  return colours.get(name);
}

export const colour = (name, opacity = 1) => `rgb(${channels(name).join(" ")} / ${opacity})`;

export const CANVAS_FONT = "11px Inter, system-ui, sans-serif";

/** Calls `redraw` when the theme or the font changes, until `signal` aborts. */
export function onRestyle(redraw, signal) {
  root.addEventListener("restyle", redraw, { signal });
}

function restyle() {
  colours.clear();
  root.dispatchEvent(new Event("restyle"));
}

export function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : systemDark.matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem(KEY, root.dataset.theme);
  restyle();
}

if (localStorage.getItem(KEY)) root.dataset.theme = localStorage.getItem(KEY);
systemDark.addEventListener("change", restyle);
document.fonts.addEventListener("loadingdone", restyle);
