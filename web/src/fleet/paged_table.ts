// A table that shows one page of its rows. The page's number is a filter in the address.

import { currentFilters, hrefChanging } from "../address";
import { type Child, h } from "../dom";
import { count } from "../format";
import { type Column, table } from "../widgets";

/** `filter` is the name of the page's number in the address. */
export function pagedTable<Row>(
  label: string,
  filter: string,
  rowsInPage: number,
  columns: Column<Row>[],
  rows: Row[],
): Child {
  const wanted = currentFilters()[filter] ?? "1";
  const isNumber = /^[1-9]\d*$/.test(wanted);
  const pages = Math.ceil(rows.length / rowsInPage);
  // The list may have become shorter since the address was made.
  const page = isNumber ? Math.min(+wanted, pages) : 1;
  const first = (page - 1) * rowsInPage;
  const shown = rows.slice(first, first + rowsInPage);
  const link = (text: string, to: number) =>
    h(
      "a",
      { "data-key": text, href: to > 0 && to <= pages && hrefChanging({ [filter]: String(to) }) },
      text,
    );
  return [
    table(label, columns, shown),
    !isNumber && h("p", "refusal", `The address has ${filter}=${wanted}, which is no page number.`),
    pages > 1 &&
      h(
        "p",
        { class: "pages quiet", role: "group", "aria-label": `Pages of ${label}` },
        `Rows ${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)}`,
        link("Previous", page - 1),
        link("Next", page + 1),
      ),
  ];
}
