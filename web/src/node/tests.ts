// A node's diagnostic runs, and the report of one of them.

import { currentFilters, href } from "../address";
import { reportDrawer } from "../diag/report";
import { runTable } from "../diag/runs";
import { h, update } from "../dom";
import { filterForm } from "../filters";
import { timeText } from "../format";
import type { Frame } from "../frame";
import type { ApiClient, Query } from "../http";
import { justAfter, pageLinks } from "../paging";
import { GPU, PERIOD } from "../record_filters";
import type { DiagReport, DiagRuns } from "../../generated/documents";

const RUNS_IN_PAGE = 20;

export function showNodeTests(frame: Frame, get: ApiClient, base: string[], id?: string): void {
  const [note, content] = [h("p", "quiet"), h("div")];
  const size = Number(currentFilters().limit ?? RUNS_IN_PAGE);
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
  const query: Query = id ? { id } : { ...currentFilters(), limit: String(size + 1) };
  frame.keepUpdated(content, {
    everyMs: 10000,
    get: () => get<DiagRuns | DiagReport>("diag", query),
    show: (answer) => {
      const { as_of: asOf } = answer;
      update(note, asOf && `The node does not answer. Its records are from ${timeText(asOf)}.`);
      if ("runs" in answer) drawRuns(answer);
      else drawReport([answer]);
    },
  });
}
