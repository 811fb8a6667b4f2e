// The table of diagnostic runs, which has the columns of `gpuward diag history`.

import { h } from "../dom";
import { duration, timeText } from "../format";
import { type Column, command, empty, table } from "../widgets";
import type { DiagOverview } from "../../generated/documents";
import { verdictBadge } from "./verdicts";

export const noRuns = (): HTMLElement =>
  empty("No run was found", command("gpuward diag"), " tests the GPUs.");

/** `extra` has the columns that follow the run's start. */
export function runTable(
  runs: DiagOverview[],
  hrefOf: (run: DiagOverview) => string,
  ...extra: Column<DiagOverview>[]
): HTMLElement {
  if (runs.length === 0) return noRuns();
  return table(
    "Runs",
    [
      { title: "Started", cell: ({ start }) => timeText(start) },
      ...extra,
      { title: "Run", cell: (run) => h("a", { href: hrefOf(run) }, run.id) },
      { title: "Tests", cell: ({ scope }) => scope },
      {
        title: "Took",
        kind: "number",
        cell: ({ start, end }) => end && duration((Date.parse(end) - Date.parse(start)) / 1000),
      },
      { title: "Verdict", cell: ({ verdict }) => verdictBadge(verdict) },
      { title: "GPUs", cell: ({ summary }) => summary },
      { title: "Failed tests", kind: "prose", cell: (run) => run.failed_tests.join(", ") },
    ],
    runs,
  );
}
