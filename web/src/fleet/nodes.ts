// Unpacks the compact nodes of /v1/map into a value for each GPU.

import type { IdleGpus, MapNode } from "../../generated/documents";
import { toneOf } from "../widgets";

export interface FleetGpu {
  /** It is null for a GPU that has vanished, or that is only declared. */
  index?: number | null;
  model?: string | null;
  vendor?: string | null;
  /** It is null while the node is not connected. */
  health: string | null;
  trouble?: string | null;
  action?: string | null;
  /** The step of the GPU's repair. */
  repair?: string | null;
  allocation?: string | null;
  utilization?: number | null;
  memory?: number | null;
  free?: boolean;
  /** It is set if the GPU is allocated but idle. */
  idle?: IdleGpus;
}

export interface FleetNode extends MapNode {
  /** The GPUs that the node should have. After a search, only those that match it. */
  gpus: FleetGpu[];
}

export const isConnected = ({ state }: Pick<MapNode, "state">): boolean =>
  state === "up" || state === "drained";

export const stateOf = (node: MapNode): string => node.state_text ?? node.state;

export const isAllocated = ({ allocation }: FleetGpu): boolean =>
  allocation === "shared" || allocation === "exclusive";

export const isBroken = ({ health }: FleetGpu): boolean => toneOf(health) === "bad";

export function unpack(node: MapNode): FleetNode {
  const gpus = node.index.map((index, nth): FleetGpu => ({
    index,
    model: node.models ? node.models[nth] : node.model,
    vendor: node.vendors?.[nth] ?? node.vendor,
    health: node.health[nth] ?? null,
    trouble: node.trouble[nth],
    action: node.action?.[nth],
    repair: node.repair?.[nth],
    allocation: node.allocation[nth],
    utilization: node.utilization_ratio[nth],
    memory: node.memory_used_ratio[nth],
    free: node.state === "up" && node.allocation[nth] === "unallocated",
  }));
  for (const idle of node.idle ?? []) {
    for (const position of idle.positions) Object.assign(gpus[position] ?? {}, { idle });
  }
  while (gpus.length < node.expected_gpus)
    gpus.push({ index: null, health: isConnected(node) ? "lost" : null, ...node.unreported });
  return Object.assign(node, { gpus });
}

/** Returns the mean of the readings that the GPUs have, or null if they have none. */
export function mean(gpus: FleetGpu[], key: "utilization" | "memory"): number | null {
  let [sum, known] = [0, 0];
  for (const { [key]: value } of gpus) {
    if (typeof value !== "number") continue;
    sum += value;
    known++;
  }
  return known > 0 ? sum / known : null;
}

/** Returns the groups of items that have the same key, in the order of their first items. */
export const groupsOf = <Item>(items: Item[], key: (item: Item) => unknown) =>
  [...Map.groupBy(items, key).values()] as [Item, ...Item[]][];
