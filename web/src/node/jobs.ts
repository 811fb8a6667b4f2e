// The table of a node's jobs, and the view of a single job.

import { type Child, h, update } from "../dom";
import { duration, timeText, quantity } from "../format";
import { href } from "../address";
import type { Frame } from "../frame";
import type { ApiClient } from "../http";
import { badge, command, empty, section, table } from "../widgets";
import type { Job, Jobs } from "../../generated/documents";
import {
  CHARTS_CAVEAT,
  summaryView,
  jobFacts,
  jobState,
  jobTitle,
  jobUser,
  meanUtilization,
  peakMemory,
} from "../summary";
import { HistoryView } from "./history";

const jobHref = ({ id, uid }: Job, run: number | "last"): string =>
  href("jobs", id, String(run), String(uid ?? ""));

function diagnosisTitles({ diagnoses }: Job): Child {
  const titles = [...new Set(diagnoses.map(({ title }) => title))];
  return titles.length > 0 ? titles.map((title) => [badge(title, "warning"), " "]) : null;
}

/** Links to a job's other runs. `chosen` says that the address names a run. */
export function otherRuns(
  run: number,
  chosen: boolean,
  hrefOf: (run: number | "last") => string,
): Child {
  return (
    (run > 1 || chosen) && [
      run > 1 && h("a", { href: hrefOf(run - 1) }, `Run ${run - 1}`),
      " ",
      chosen && h("a", { href: hrefOf("last") }, "Last run"),
    ]
  );
}

export function jobs(all: Job[]): Child {
  if (all.length === 0) {
    return empty(
      "No jobs yet",
      "Slurm and TORQUE jobs appear once the hooks are installed. ",
      command("gpuward job start"),
      " starts a job by hand.",
    );
  }
  return table(
    "Jobs",
    [
      {
        title: "Job",
        cell: (job) => h("a", { href: jobHref(job, job.run) }, job.id),
      },
      { title: "Run", kind: "number", cell: ({ run }) => run },
      { title: "Name", kind: "prose", cell: ({ name }) => name },
      { title: "User", cell: (job) => jobUser(job) || null },
      { title: "State", cell: jobState },
      { title: "Start", cell: ({ start }) => timeText(start) },
      { title: "Time", kind: "number", cell: (job) => duration(job.seconds) },
      { title: "GPUs", cell: ({ gpus }) => gpus.map(({ index }) => index ?? "–").join(", ") },
      { title: "Utilization", kind: "number", cell: meanUtilization },
      { title: "Peak memory", kind: "number", cell: peakMemory },
      { title: "Energy", kind: "number", cell: (job) => quantity("_joules", job.energy_joules) },
      { title: "Diagnosis", kind: "prose", cell: diagnosisTitles },
    ],
    all,
  );
}

/**
 * Shows the last run, unless `run` is another one. Two users' jobs can have the same ID. Without
 * `user`, a scheduler's job comes before any other, as in `gpuward job show`.
 */
export function showJob(
  frame: Frame,
  get: ApiClient,
  id: string,
  run = "last",
  user?: string,
): void {
  const [top, plots] = [h("div"), h("div")];
  let history: HistoryView | undefined;
  frame.main.append(top, plots);
  frame.keepUpdated(top, {
    everyMs: 5000,
    get: () => get<Jobs>("jobs", { id, ...(run !== "last" && { run }), ...(user && { user }) }),
    show: ({ jobs: runs }) => {
      const job = runs.find(({ kind }) => kind !== "manual") ?? runs[0];
      if (!job) {
        update(
          top,
          empty("There is no such job", "The agent may have deleted it because of its age."),
        );
        return;
      }
      const others = otherRuns(job.run, run !== "last", (other) => jobHref(job, other));
      update(top, section(jobTitle(job), jobFacts(job, { "See also": others }), summaryView(job)));
      if (history) {
        history.setJob(job);
        return;
      }
      history = new HistoryView(get, frame.signal, job);
      plots.append(section("Over time", history.element, h("p", "quiet", CHARTS_CAVEAT)));
    },
  });
}
