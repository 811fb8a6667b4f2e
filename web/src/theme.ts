// Light and dark. The system decides until the reader does.

import { button, h } from "./dom";

const system = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();

/** A browser may forbid storage altogether. */
export function stored(storage: () => Storage, key: string, value?: string | null): string | null {
  try {
    if (value === null) storage().removeItem(key);
    else if (value !== undefined) storage().setItem(key, value);
    return storage().getItem(key);
  } catch {
    return null;
  }
}

export function themeButton(): HTMLElement {
  const { style } = document.documentElement;
  style.colorScheme = stored(() => localStorage, "theme") ?? "";
  const toggle = () => {
    const dark = style.colorScheme ? style.colorScheme === "dark" : system.matches;
    style.colorScheme = dark ? "light" : "dark";
    stored(() => localStorage, "theme", style.colorScheme);
    changes.dispatchEvent(new Event("change"));
  };
  return button(h("span", "half"), toggle, {
    "aria-label": "Light or dark",
    title: "Light or dark",
  });
}

export function onThemeChange(redraw: () => void, signal: AbortSignal): void {
  for (const source of [system, changes]) source.addEventListener("change", redraw, { signal });
}

/** One of the style sheet's colours as a canvas needs it. */
export function colour(name: string): string {
  const probe = document.body.appendChild(h("span", { hidden: true }));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
