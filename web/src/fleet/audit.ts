// The fleet's audit log, which lists each command with its sender and its outcome.

import { hrefChanging } from "../address";
import { type Child, h } from "../dom";
import { count, duration, timeText } from "../format";
import type { Frame } from "../frame";
import type { ApiClient, Query } from "../http";
import { justAfter, pageLinks } from "../paging";
import { type Column, type Tone, advice, badge, empty, table } from "../widgets";
import { GPU, NODES, PERIOD, menu } from "../record_filters";
import type { AuditGroup, AuditPage, Outcome, Receipt } from "../../generated/documents";
import { nodeLink } from "./lists";
import { showRecords } from "./record_view";

const OUTCOMES: Record<Outcome, Tone> = {
  done: "ok",
  unchanged: "quiet",
  pending: "warning",
  planned: "quiet",
  partial: "warning",
  refused: "warning",
  expired: "warning",
  unknown: "warning",
  failed: "bad",
};

const note = (text: Child): Child => text && h("div", "quiet", text);

/** Lists the options of a command that its request leaves out. */
function options({ job, diag_tests, diag_duration_seconds, skip_breaker }: Receipt): string {
  return [
    job && `job ${job}`,
    diag_tests,
    diag_duration_seconds && duration(diag_duration_seconds),
    skip_breaker && "skips the breaker",
  ]
    .filter(Boolean)
    .join(", ");
}

function entriesLink({ entries, one_id, oldest_time, newest }: AuditGroup): Child {
  const which: Query = one_id
    ? { id: newest.id, outcome: newest.outcome }
    : { since: oldest_time, until: justAfter(newest.time) };
  const href = hrefChanging({ ...which, ungrouped: "true", before: "" });
  return entries > 1 && note(h("a", { href }, `${count(entries)} entries`));
}

const COLUMNS: Column<AuditGroup>[] = [
  {
    title: "Time",
    cell: ({ newest, one_id, oldest_time }) => [
      timeText(newest.time),
      note(one_id ? newest.id : `from ${timeText(oldest_time)}`),
    ],
  },
  { title: "Who", cell: ({ newest }) => [newest.who, note(newest.from)] },
  {
    title: "Nodes",
    kind: "prose",
    cell: (group) => [
      group.hosts === group.newest.node ? nodeLink(group.hosts) : group.hosts,
      entriesLink(group),
    ],
  },
  {
    title: "Request",
    kind: "prose",
    cell: ({ request, newest }) => [request, note(options(newest))],
  },
  { title: "Outcome", cell: ({ newest: { outcome } }) => badge(outcome, OUTCOMES[outcome]) },
  {
    title: "Details",
    kind: "prose",
    cell: ({ details, newest: { hint } }) => [
      details.map((line) => h("p", {}, line)),
      note(hint && advice(hint)),
    ],
  },
];

export function showAudit(frame: Frame, get: ApiClient): void {
  showRecords(
    frame,
    [
      NODES,
      GPU,
      { name: "who", label: "Who" },
      { name: "action", label: "Action", placeholder: "power_limit" },
      menu("outcome", "Outcome", Object.keys(OUTCOMES)),
      ...PERIOD,
      { name: "id", label: "Command's ID" },
      { name: "ungrouped", label: "Like entries", choices: { "": "grouped", true: "apart" } },
    ],
    (filters) => get<AuditPage>("audit/search", filters),
    ({ groups, next }) => [
      groups.length > 0
        ? table("Audit log", COLUMNS, groups)
        : empty("No entry was found", next && "There are older entries to search."),
      pageLinks(next),
    ],
  );
}
