// The tiles with the totals of the nodes and GPUs that match the search.

import type { Child } from "../dom";
import { count, plural, quantity } from "../format";
import { type Tone, tile } from "../widgets";
import { type FleetGpu, type FleetNode, isAllocated, isBroken, isConnected, mean } from "./nodes";

export function totals(nodes: FleetNode[]): Child {
  const gpus: FleetGpu[] = [];
  for (const node of nodes) gpus.push(...node.gpus);
  const gpusThat = (test: (gpu: FleetGpu) => unknown) =>
    gpus.reduce((sum, gpu) => (test(gpu) ? sum + 1 : sum), 0);
  const nodesThat = (test: (node: FleetNode) => unknown) => nodes.filter(test).length;
  const unlessZero = (amount: number, text: string) =>
    amount > 0 ? `${count(amount)} ${text}` : "";
  const someNodes = (kind: string, test: (node: FleetNode) => unknown) =>
    nodes.some(test) ? plural(nodesThat(test), `${kind} node`) : "";
  const list = (...texts: string[]) => texts.filter(Boolean).join(", ");
  const alarm = (label: string, amount: number, tone: Tone, note: string) =>
    tile(label, count(amount), note, amount > 0 ? tone : undefined);

  // The GPUs of a node that has never reported are not missing, but unseen.
  const missing = nodes.flatMap((node) =>
    node.missing_gpus > 0 ? node.gpus.filter(({ index }) => index === null) : [],
  );
  return [
    tile(
      "GPUs",
      count(gpus.length),
      list(`on ${plural(nodes.length, "node")}`, unlessZero(missing.length, "missing")),
    ),
    tile(
      "Free",
      count(gpusThat(({ free }) => free)),
      list(
        `${count(gpusThat(isAllocated))} allocated`,
        someNodes("drained", ({ drained }) => drained),
      ),
    ),
    alarm(
      "Allocated but idle",
      gpusThat(({ idle }) => idle),
      "warning",
      unlessZero(
        gpusThat((gpu) => isAllocated(gpu) && !gpu.idle && gpu.utilization === null),
        "more without a reading",
      ),
    ),
    tile(
      "Mean utilization",
      quantity("_ratio", mean(gpus, "utilization")),
      `of ${plural(
        gpusThat(({ utilization }) => typeof utilization === "number"),
        "GPU",
      )}`,
    ),
    alarm(
      "Broken GPUs",
      gpusThat(isBroken),
      "bad",
      list(
        unlessZero(
          gpusThat(({ health }) => health === "warning"),
          "more with a warning",
        ),
        someNodes("failed", ({ node_health: own }) => own && own !== "warning"),
      ),
    ),
    alarm(
      "Nodes not reporting",
      nodesThat((node) => !isConnected(node)),
      "bad",
      `with ${plural(
        gpusThat(({ health }) => health === null),
        "GPU",
      )}`,
    ),
  ];
}
