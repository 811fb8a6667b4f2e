// A node's diagnostic runs, and the report of one of them.

import { filtersExcept, href } from "../address";
import { reportDrawer } from "../diag/report";
import { runTable } from "../diag/runs";
import { h, update } from "../dom";
import { filterForm } from "../filters";
import type { Frame } from "../frame";
import type { ApiClient, Query } from "../http";
import { justAfter, pageLinks } from "../paging";
import { GPU, PERIOD } from "../record_filters";
import { storedRecordsNotice } from "./notices";
import type { DiagReport, DiagRuns } from "../../generated/documents";

const RUNS_IN_PAGE = 20;

export function showNodeTests(frame: Frame, get: ApiClient, base: string[], id?: string): void {
  const [note, content] = [h("div"), h("div")];
  const filters = filtersExcept();
  const size = Number(filters.limit ?? RUNS_IN_PAGE);
  const drawReport = reportDrawer(content);
  const drawRuns = ({ runs }: DiagRuns) => {
    const older = runs.at(-size - 1);
    const shown = runs.slice(-size).reverse();
    update(
      content,
      runTable(shown, (run) => href(...base, "tests", run.id)),
      pageLinks(older && justAfter(older.start), "until"),
    );
  };
  if (!id) frame.main.append(filterForm([GPU, ...PERIOD]));
  frame.main.append(note, content);
  // The one run more than a page holds is the first of the next page.
  const query: Query = id ? { id } : { ...filters, ...(size > 0 && { limit: String(size + 1) }) };
  frame.keepUpdated(content, {
    everyMs: 10000,
    get: () => get<DiagRuns | DiagReport>("diag", query),
    show: (answer) => {
      update(note, storedRecordsNotice(answer.node, answer.as_of));
      if ("runs" in answer) drawRuns(answer);
      else drawReport([answer]);
    },
  });
}
