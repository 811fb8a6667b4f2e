// Finds the nodes and the GPUs that a search describes.

import { type FleetGpu, type FleetNode, isConnected, stateOf } from "./nodes";

/** These words ask for a condition. They are not looked up in any text. */
const CONDITIONS = new Map<string, (gpu: FleetGpu) => unknown>([
  ["free", ({ free }) => free],
  ["idle", ({ idle }) => idle],
  ["broken", ({ health }) => health !== "ok"],
]);

// Each text is on a line of its own, so that a phrase cannot match across two of them.
const has = (term: string, ...texts: (string | null | undefined)[]) =>
  texts.join("\n").toLowerCase().includes(term);

function gpuHas(term: string, gpu: FleetGpu): boolean {
  const holders = gpu.idle?.holders.map(({ name }) => name) ?? [];
  return has(term, gpu.model, gpu.vendor, gpu.health, gpu.trouble, ...holders);
}

/** Returns those of `gpus` that the term describes, or nothing if it rules the node out. */
function narrow(node: FleetNode, gpus: FleetGpu[], term: string): FleetGpu[] | undefined {
  const condition = CONDITIONS.get(term);
  const describesNode = condition
    ? term === "broken" && (!isConnected(node) || node.node_health)
    : has(term, node.node, stateOf(node), node.reason, node.node_health, node.node_trouble);
  if (describesNode) return gpus;
  const left = gpus.filter((gpu) => (condition ? condition(gpu) : gpuHas(term, gpu)));
  if (left.length > 0) return left;
  // A note may quote one GPU's fault, which says nothing about the other GPUs.
  const isOnlyInNote =
    !condition && has(term, ...(node.notes ?? [])) && !node.gpus.some((gpu) => gpuHas(term, gpu));
  return isOnlyInNote ? gpus : undefined;
}

/** Returns the nodes with only the GPUs that every word or quoted phrase of the search describes. */
export function matching(nodes: FleetNode[], search: string): FleetNode[] {
  const terms = search
    .toLowerCase()
    .split('"')
    .flatMap((piece, nth) => (nth % 2 === 1 ? piece : piece.split(/\s/)))
    .filter(Boolean);
  if (terms.length === 0) return nodes;
  return nodes.flatMap((node) => {
    let gpus: FleetGpu[] | undefined = node.gpus;
    for (const term of terms) gpus &&= narrow(node, gpus, term);
    return gpus ? { ...node, gpus } : [];
  });
}

/** Returns the search that finds these texts. */
export const searchFor = (...texts: string[]): string =>
  texts
    .flatMap((text) => text.split('"'))
    .filter((text) => text.trim())
    .map((text) => `"${text}"`)
    .join(" ");
