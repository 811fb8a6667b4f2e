// The links between the pages of a list that has its newest items first.

import { currentFilters, hrefChanging } from "./address";
import { type Child, h } from "./dom";

/** `filter` holds the start of a page in the address. `next` is null on the last page. */
export function pageLinks(next: string | null | undefined, filter = "before"): Child {
  const link = (label: string, start: string) =>
    h("a", { href: hrefChanging({ [filter]: start }) }, label);
  return h(
    "p",
    "pages",
    currentFilters()[filter] && link("Newest", ""),
    next && link("Older", next),
  );
}

/** Returns the end of a period that includes `time`, which the API has rounded down. */
export const justAfter = (time: string): string => new Date(Date.parse(time) + 1).toISOString();
