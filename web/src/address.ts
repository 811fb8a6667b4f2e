// A view's address is the URL's fragment: a path that chooses the view, and then its filters, as in
// "#/jobs?user=alice".

import type { Query } from "./http";

/** Returns the address of a view. Empty filters are left out. */
export function hrefWith(path: string[], filters: Query): string {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value !== ""));
  return `#/${path.map(encodeURIComponent).join("/")}${query.size > 0 ? `?${query.toString()}` : ""}`;
}

export const href = (...path: string[]): string => hrefWith(path, {});

function addressParts(): [path: string, query: string] {
  const [path = "", ...query] = location.hash.slice(2).split("?");
  return [path, query.join("?")];
}

export function currentPath(): string[] {
  const parts = addressParts()[0].split("/").filter(Boolean);
  try {
    return parts.map(decodeURIComponent);
  } catch {
    return parts;
  }
}

export const currentFilters = (): Query =>
  Object.fromEntries(new URLSearchParams(addressParts()[1]));

/**
 * Returns the filters to send with a request: all but the empty ones and those that the page itself
 * applies. The answer names any filter that is mistyped.
 */
export const filtersExcept = (...own: string[]): Query =>
  Object.fromEntries(
    Object.entries(currentFilters()).filter(([name, value]) => !own.includes(name) && value.trim()),
  );

/** Returns the address of the current view with some of its filters changed. */
export const hrefChanging = (changes: Query): string =>
  hrefWith(currentPath(), { ...currentFilters(), ...changes });

/** Changes filters in the address, without reloading the view or adding to the browser's history. */
export function replaceFilters(changes: Query): void {
  history.replaceState(history.state, "", hrefChanging(changes));
}
