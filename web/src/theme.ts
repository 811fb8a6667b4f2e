// The light and dark themes. The page follows the system's setting until the user chooses a theme.

import { button, h } from "./dom";

const system = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();

/** Stores `value` if it is given, and returns the item. Returns null if storage is forbidden. */
export function storageItem(
  storage: () => Storage,
  key: string,
  value?: string | null,
): string | null {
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
  style.colorScheme = storageItem(() => localStorage, "theme") ?? "";
  const toggle = () => {
    const dark = style.colorScheme ? style.colorScheme === "dark" : system.matches;
    style.colorScheme = dark ? "light" : "dark";
    storageItem(() => localStorage, "theme", style.colorScheme);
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

/** Resolves one of the style sheet's colour variables to a value that a canvas can use. */
export function colour(name: string): string {
  const sample = document.body.appendChild(h("span", { hidden: true }));
  sample.style.color = `var(--${name})`;
  const { color } = getComputedStyle(sample);
  sample.remove();
  return color;
}
