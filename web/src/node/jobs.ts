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
  jobTitle,
  jobUser,
  meanUtilization,
  peakMemory,
} from "../summary";
import { HistoryView } from "./history";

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
        cell: (job) =>
          h("a", { href: href("jobs", job.id, String(job.run), String(job.uid ?? "")) }, job.id),
      },
      { title: "Name", kind: "prose", cell: ({ name }) => name },
      { title: "User", cell: jobUser },
      { title: "State", cell: ({ state }) => badge(state, state === "running" ? "ok" : "quiet") },
      { title: "Start", cell: ({ start }) => timeText(start) },
      { title: "Time", kind: "number", cell: (job) => duration(job.seconds) },
      { title: "GPUs", cell: ({ gpus }) => gpus.map(({ index }) => index ?? "–").join(", ") },
      { title: "Utilization", kind: "number", cell: meanUtilization },
      { title: "Peak memory", kind: "number", cell: peakMemory },
      { title: "Energy", kind: "number", cell: (job) => quantity("_joules", job.energy_joules) },
    ],
    all,
  );
}

/** Two users' jobs can have the same ID. Without `user`, this shows the newest job with the ID. */
export function showJob(
  frame: Frame,
  get: ApiClient,
  id: string,
  run: string,
  user?: string,
): void {
  const [top, plots] = [h("div"), h("div")];
  let history: HistoryView | undefined;
  frame.main.append(top, plots);
  frame.keepUpdated(top, {
    everyMs: 5000,
    get: () => get<Jobs>("jobs", user ? { id, run, user } : { id, run }),
    show: ({ jobs: [job] }) => {
      if (!job) {
        update(
          top,
          empty("There is no such job", "The agent may have deleted it because of its age."),
        );
        return;
      }
      update(top, section(jobTitle(job), h("p", "quiet", jobFacts(job)), summaryView(job)));
      if (history) {
        history.setJob(job);
        return;
      }
      history = new HistoryView(get, frame.signal, job);
      plots.append(section("Over time", history.element, h("p", "quiet", CHARTS_CAVEAT)));
    },
  });
}
