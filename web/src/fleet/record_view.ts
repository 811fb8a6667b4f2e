// What the fleet's views of records share: a form of filters above content that is kept current.

import { filtersExcept } from "../address";
import { type Child, h, update } from "../dom";
import { type FilterField, filterForm } from "../filters";
import type { Frame } from "../frame";
import type { Query } from "../http";
import type { Column } from "../widgets";
import { nodeLink } from "./lists";

export const NODE_COLUMN: Column<{ node: string }> = {
  title: "Node",
  cell: ({ node }) => nodeLink(node),
};

/** `get` receives the filters of the address, without the number of the page. */
export function showRecords<T extends { simulated: boolean }>(
  frame: Frame,
  fields: FilterField[],
  get: (filters: Query) => Promise<T>,
  draw: (answer: T) => Child,
  everyMs = 30000,
): void {
  const content = h("div");
  const filters = filtersExcept("page");
  frame.main.append(filterForm(fields), content);
  frame.keepUpdated(content, {
    everyMs,
    get: () => get(filters),
    show: (answer) => {
      frame.setTitle(location.hostname, answer.simulated);
      update(content, draw(answer));
    },
  });
}
