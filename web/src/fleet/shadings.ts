// The ways in which the heat map can colour its cells.

import { toneOf } from "../widgets";
import { type FleetGpu, type FleetNode, isAllocated, isBroken } from "./nodes";

export interface Shading {
  label: string;
  /** Each entry has the name of a colour in the style sheet, and that colour's meaning. */
  legend: [string, string][];
  shade: (gpu: FleetGpu, node: FleetNode) => string;
}

const STEPS = ["heat0", "heat1", "heat2", "heat3", "heat4"];

/**
 * Every shading marks the GPUs that are broken, or whose node has failed, and the unused GPUs of a
 * drained node. `shade` colours the others, and returns nothing for a GPU that has no reading.
 */
function shading(
  label: string,
  legend: [string, string][],
  shade: (gpu: FleetGpu, node: FleetNode) => string | undefined,
): Shading {
  return {
    label,
    legend: [...legend, ["bad-fill", "broken"], ["drained", "drained"], ["absent", "no reading"]],
    shade: (gpu, node) => {
      if (isBroken(gpu) || toneOf(node.node_health ?? null) === "bad") return "bad-fill";
      const own = gpu.health ? shade(gpu, node) : undefined;
      if (node.drained && !isAllocated(gpu) && own !== "warning-fill") return "drained";
      return own ?? "absent";
    },
  };
}

const byRatio = (label: string, key: "utilization" | "memory") =>
  shading(
    label,
    STEPS.map((name, step) => [name, `${step * 20}–${step * 20 + 20}%`]),
    (gpu) => STEPS[Math.min(Math.floor((gpu[key] ?? NaN) * STEPS.length), STEPS.length - 1)],
  );

export const DEFAULT_SHADING = byRatio("Utilization", "utilization");

export const SHADINGS = [
  DEFAULT_SHADING,
  byRatio("Memory", "memory"),
  shading(
    "Health",
    [
      ["ok-fill", "ok"],
      ["warning-fill", "warning"],
    ],
    ({ health }, node) => (health === "ok" && !node.node_health ? "ok-fill" : "warning-fill"),
  ),
  shading(
    "Allocation",
    [
      ["heat0", "free"],
      ["heat3", "allocated"],
      ["warning-fill", "allocated but idle"],
      ["hue7", "unavailable"],
    ],
    (gpu) => {
      if (isAllocated(gpu)) return gpu.idle ? "warning-fill" : "heat3";
      return gpu.free ? "heat0" : "hue7";
    },
  ),
];
