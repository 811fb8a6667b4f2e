// Says who holds a GPU, and for how long each holder has left it idle.

import { type Child, h } from "../dom";
import { duration, ownerName } from "../format";
import type { Gpu, Holder, RunningProcess } from "../../generated/documents";

type Idle = Pick<RunningProcess, "idle_seconds" | "idle_is_lower_bound">;

/** The idle time of a reported GPU is that of all its holders together. */
export type ReportedGpu = Partial<Idle> & { uuid: string };

/** Returns "busy", a duration, or null if the readings do not show whether there is work. */
export function idleTime({ idle_seconds, idle_is_lower_bound }: Idle): string | null {
  if (idle_seconds === null) return null;
  if (idle_seconds === 0 && !idle_is_lower_bound) return "busy";
  return `${idle_is_lower_bound ? ">" : ""}${duration(Math.floor(idle_seconds))}`;
}

/** A holder has been idle for as long as the process of its that worked last. */
function activity(processes: Idle[]): string | null {
  if (processes.some((process) => idleTime(process) === "busy")) return "busy";
  // An unknown time sorts first, because that process may be working.
  const [least] = processes.toSorted((a, b) => (a.idle_seconds ?? -1) - (b.idle_seconds ?? -1));
  const time = least && idleTime(least);
  return time ? `idle ${time}` : null;
}

function holderName({ kind, id, namespace, user, account }: Holder): string {
  const details = [user, account].filter(Boolean).join(", ");
  if (kind === "user") return user ?? "processes";
  const name = ownerName({ kind, id: id ?? "", namespace, name: namespace && id });
  return details ? `${name} (${details})` : name;
}

export function holders(gpu: Gpu, reported?: ReportedGpu): Child {
  const line = (name: string, state?: Child) => h("p", {}, `Held by ${name}`, h("span", {}, state));
  if (gpu.holders?.length) {
    const state = activity([{ idle_seconds: null, idle_is_lower_bound: false, ...reported }]);
    return gpu.holders.map((holder, nth) => line(holderName(holder), nth === 0 && state));
  }
  const held = new Map<string, Idle[]>(gpu.claims.map(({ owner }) => [ownerName(owner), []]));
  for (const process of gpu.processes) {
    const owners = process.owners.map(ownerName);
    for (const name of owners.length > 0 ? owners : [process.user ?? "processes"])
      held.set(name, [...(held.get(name) ?? []), process]);
  }
  return [...held].map(([name, processes]) => line(name, activity(processes)));
}
