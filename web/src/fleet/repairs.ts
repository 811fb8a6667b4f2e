// The breaker's state, and each GPU's latest repair.

import { hrefWith } from "../address";
import { type Child, h } from "../dom";
import { timeText, words } from "../format";
import type { Frame } from "../frame";
import type { ApiClient, Query } from "../http";
import { type Column, type Tone, advice, badge, empty, section, whatToDo } from "../widgets";
import { NODES } from "../record_filters";
import type { Breaker, Repair, Repairs } from "../../generated/documents";
import { pagedTable } from "./paged_table";
import { NODE_COLUMN, showRecords } from "./record_view";

const REPAIRS_IN_PAGE = 100;
const ENDINGS: Partial<Record<Repair["step"], Tone>> = { repaired: "ok", failed: "bad" };

const COLUMNS: Column<Repair>[] = [
  NODE_COLUMN,
  {
    title: "GPU",
    cell: ({ index, uuid, node }) =>
      h("a", { href: hrefWith(["cards", uuid], { node }) }, index ?? uuid),
  },
  {
    title: "Step",
    cell: ({ step, ended }) => badge(words(step), ENDINGS[step] ?? (ended ? "quiet" : "warning")),
  },
  { title: "Since", cell: ({ step_since }) => timeText(step_since) },
  { title: "Remedy", cell: ({ remedy }) => remedy },
  {
    title: "By",
    cell: ({ automatic, id, node }) => [
      automatic ? "automatic" : "operator",
      h("div", {}, h("a", { href: hrefWith(["audit"], { node, who: `repair:${id}` }) }, id)),
    ],
  },
  { title: "Cause", kind: "prose", cell: ({ cause }) => cause },
  {
    title: "Details",
    kind: "prose",
    cell: ({ details, action }) => [details && advice(details), whatToDo(action)],
  },
];

function breakerView({ stopped_since: since, summary, details, action }: Breaker): HTMLElement {
  return h(
    "div",
    `finding ${since ? "bad" : "ok"}`,
    h("b", {}, summary, since && ` since ${timeText(since)}`, "."),
    details.map((line) => h("p", {}, line)),
    whatToDo(action),
  );
}

function repairsView({ repairs, unknown_nodes: unknown }: Repairs): Child {
  // The repairs that are under way come first, and then those that have failed.
  const rank = ({ ended, step }: Repair) => Number(ended) + Number(ended && step !== "failed");
  repairs.sort((a, b) => rank(a) - rank(b) || b.step_since.localeCompare(a.step_since));
  return [
    unknown.length > 0 && h("p", "finding warning", `There is no node ${unknown.join(", ")}.`),
    repairs.length > 0
      ? pagedTable("Repairs", "page", REPAIRS_IN_PAGE, COLUMNS, repairs)
      : empty("No repair was found"),
  ];
}

export function showRepairs(frame: Frame, get: ApiClient): void {
  const getBoth = async (filters: Query) => {
    const [list, breaker] = await Promise.all([
      get<Repairs>("repairs", filters),
      get<Breaker>("breaker"),
    ]);
    return { list, breaker, simulated: list.repairs.some(({ simulated }) => simulated) };
  };
  showRecords(
    frame,
    [NODES],
    getBoth,
    ({ list, breaker }) => [
      section("Breaker", breakerView(breaker)),
      section("Each GPU's latest repair", repairsView(list)),
    ],
    10000,
  );
}
