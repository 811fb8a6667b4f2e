// The node's jobs, and one of them.

import { type Child, h, update } from "../dom";
import { duration, moment, quantity } from "../format";
import { type Frame, href } from "../frame";
import type { Ask } from "../http";
import { badge, command, empty, section, table } from "../parts";
import type { Job } from "../shapes";
import {
  WHOLE_DEVICES,
  figures,
  jobFacts,
  jobTitle,
  meanUtilization,
  peakMemory,
} from "../summary";
import { HistoryView } from "./history";

export function jobs(all: Job[]): Child {
  if (all.length === 0) {
    return empty(
      "No jobs yet",
      "Slurm's and TORQUE's appear once the hooks are in place. ",
      command("gpuward job start"),
      " starts one by hand.",
    );
  }
  return table(
    "Jobs",
    [
      {
        title: "Job",
        cell: (job) =>
          h("a", { href: href("jobs", job.id, String(job.run), String(job.uid)) }, job.id),
      },
      { title: "Name", kind: "prose", cell: ({ name }) => name },
      { title: "User", cell: ({ user, uid }) => user ?? uid },
      { title: "State", cell: ({ state }) => badge(state, state === "running" ? "ok" : "quiet") },
      { title: "Start", cell: ({ start }) => moment(start) },
      { title: "Time", kind: "number", cell: (job) => duration(job.seconds) },
      { title: "GPUs", cell: ({ gpus }) => gpus.map(({ index }) => index ?? "–").join(", ") },
      { title: "Utilization", kind: "number", cell: meanUtilization },
      { title: "Peak memory", kind: "number", cell: peakMemory },
      { title: "Energy", kind: "number", cell: (job) => quantity("_joules", job.energy_joules) },
    ],
    all,
  );
}

/** Each user has their own IDs. With no `user` it shows the newest job that has this one. */
export function showJob(frame: Frame, ask: Ask, id: string, run: string, user?: string): void {
  const [top, plots] = [h("div"), h("div")];
  let history: HistoryView | undefined;
  frame.main.append(top, plots);
  frame.follow(top, {
    everyMs: 5000,
    ask: () => ask<{ jobs: Job[] }>("jobs", user ? { id, run, user } : { id, run }),
    show: ({ jobs: [job] }) => {
      if (!job) {
        update(top, empty("There is no such job", "It may have grown too old to be kept."));
        return;
      }
      update(top, section(jobTitle(job), h("p", "quiet", jobFacts(job)), figures(job)));
      if (history) {
        history.setJob(job);
        return;
      }
      history = new HistoryView(ask, frame.signal, job);
      plots.append(section("Over time", history.element, h("p", "quiet", WHOLE_DEVICES)));
    },
  });
}
