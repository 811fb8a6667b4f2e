// The diagnostic runs of the whole fleet, and the report of one run on all of its nodes.

import { currentFilters, href, hrefWith } from "../address";
import { reportDrawer } from "../diag/report";
import { noRuns, runTable } from "../diag/runs";
import { VERDICTS } from "../diag/verdicts";
import { h } from "../dom";
import type { Frame } from "../frame";
import type { ApiClient } from "../http";
import { pageLinks } from "../paging";
import { GPU, NODES, PERIOD, menu } from "../record_filters";
import type { DiagOverview, DiagPage } from "../../generated/documents";
import { NODE_COLUMN, showRecords } from "./record_view";

const FILTERS = [NODES, GPU, menu("verdict", "Verdict", VERDICTS)];

export const fleetRunTable = (runs: DiagOverview[]): HTMLElement =>
  runTable(runs, ({ id, node }) => hrefWith(["tests", id], { node }), NODE_COLUMN);

function showRun(frame: Frame, get: ApiClient, id: string): void {
  const report = h("div");
  const drawReport = reportDrawer(report);
  const isFiltered = Object.keys(currentFilters()).length > 0;
  showRecords(
    frame,
    FILTERS,
    (filters) => get<DiagPage>("diag/search", { ...filters, id }),
    ({ reports = [], next }) => {
      drawReport(reports.toSorted((a, b) => a.node.localeCompare(b.node)));
      return [
        reports.length === 0 && noRuns(),
        next && h("p", "finding warning", "The run has more nodes than this page shows."),
        pageLinks(next),
        isFiltered && h("p", "pages", h("a", { href: href("tests", id) }, "Show the whole run")),
      ];
    },
  );
  frame.main.append(report);
}

function showRuns(frame: Frame, get: ApiClient): void {
  showRecords(
    frame,
    [...FILTERS, ...PERIOD],
    (filters) => get<DiagPage>("diag/search", filters),
    ({ runs, next }) => [
      fleetRunTable(runs),
      next && runs.length === 0 && h("p", "pages", "There are older runs to search."),
      pageLinks(next),
    ],
  );
}

export function showTests(frame: Frame, get: ApiClient, id?: string): void {
  if (id) showRun(frame, get, id);
  else showRuns(frame, get);
}
