// Says who holds a GPU, and for how long each holder has left it idle.

import { type Child, h } from "../dom";
import { duration } from "../format";
import type { Gpu, RunningProcess } from "../../generated/documents";

type Idle = Pick<RunningProcess, "idle_seconds" | "idle_is_lower_bound">;

/** The idle time of a reported GPU is that of all its holders together. */
export type ReportedGpu = Partial<Idle> & { uuid: string };

/** Returns "busy", a duration, or null if the readings do not show whether there is work. */
export function idleTime({ idle_seconds, idle_is_lower_bound }: Idle): string | null {
  if (idle_seconds === null) return null;
  if (idle_seconds === 0 && !idle_is_lower_bound) return "busy";
  return `${idle_is_lower_bound ? ">" : ""}${duration(Math.floor(idle_seconds))}`;
}

/** A holder's idle time is the shortest idle time of its processes. */
function activity(processes: Idle[]): string | null {
  if (processes.some((process) => idleTime(process) === "busy")) return "busy";
  // An unknown time sorts first, because that process may be working.
  const [least] = processes.toSorted((a, b) => (a.idle_seconds ?? -1) - (b.idle_seconds ?? -1));
  const time = least && idleTime(least);
  return time ? `idle ${time}` : null;
}

export function holders(gpu: Gpu, reported?: ReportedGpu): Child {
  const line = (name: string, state?: Child) => h("p", {}, `Held by ${name}`, h("span", {}, state));
  if (gpu.holders?.length) {
    const state = activity([{ idle_seconds: null, idle_is_lower_bound: false, ...reported }]);
    return gpu.holders.map(({ label }, nth) => line(label, nth === 0 && state));
  }
  const held = new Map<string, Idle[]>(gpu.claims.map(({ label }) => [label, []]));
  for (const process of gpu.processes) {
    const { owner_labels: owners, user } = process;
    for (const name of owners.length > 0 ? owners : [user ? `processes (${user})` : "processes"])
      held.set(name, [...(held.get(name) ?? []), process]);
  }
  return [...held].map(([name, processes]) => line(name, activity(processes)));
}
