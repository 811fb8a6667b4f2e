// Finds out what has failed, on one node or in a fleet, with requests that cost little.

import { hrefWith } from "./address";
import type { Failure, FailureReport } from "./failure_banner";
import { gpuName } from "./format";
import type { ApiClient } from "./http";
import type { Finding, Node, NodeHealth, Nodes, Summary } from "../generated/documents";

const FAILED = ["lost", "unresponsive", "failed"];
const MAX_NAMED = 250;
const REFETCH_MS = 60000;

const hasFailed = ({ health }: { health: string }): boolean => FAILED.includes(health);

const worst = (findings: Finding[]): Finding | undefined =>
  FAILED.flatMap((state) => findings.filter(({ severity }) => severity === state))[0];

const countsOf = (noun: "GPU" | "node", amountOf: (state: string) => number | undefined) =>
  FAILED.map((state) => ({ noun, state, amount: amountOf(state) ?? 0 }));

/** `gpu` is the UUID of the GPU that has failed. It is empty if the node itself has. */
function failure(name: string, path: string[], gpu: string, state: string, why: Failure["reason"]) {
  const href = hrefWith(path, { gpu });
  return { key: `${href} ${state}`, name, href, state, reason: why };
}

function failureOfNodeItself(node: string, findings: Finding[], path: string[]): Failure[] {
  const finding = worst(findings);
  return finding ? [failure(node, path, "", finding.severity, finding.message)] : [];
}

export async function nodeFailures(get: ApiClient): Promise<FailureReport> {
  const { node, gpus, node_health, node_findings } = await get<NodeHealth>("health");
  return {
    counts: [
      ...countsOf("GPU", (state) => gpus.filter(({ health }) => health === state).length),
      ...countsOf("node", (state) => Number(node_health === state)),
    ],
    failures: [
      ...gpus
        .filter(hasFailed)
        .map((gpu) => failure(gpuName(gpu), [], gpu.uuid, gpu.health, worst(gpu.reasons)?.message)),
      ...failureOfNodeItself(node, node_findings, []),
    ],
  };
}

function failuresOfReport(report: Node): Failure[] {
  const { node, state, reason, gpus = [], node_findings } = report;
  const path = ["nodes", node];
  if (state === "down") return [failure(node, path, "", state, reason)];
  const failures = [
    ...gpus
      .filter(hasFailed)
      .map((gpu) => failure(`${node} ${gpuName(gpu)}`, path, gpu.uuid, gpu.health, gpu.reason)),
    ...failureOfNodeItself(node, node_findings, path),
  ];
  // GPUs that are only declared are in no report, so their node is named.
  return failures.length > 0 ? failures : [failure(node, path, "", "lost", report.trouble)];
}

/**
 * Returns a function that polls the fleet's totals. It asks which nodes have failed when the totals
 * change, and also once a minute, because one failure can replace another between two polls.
 */
export function fleetFailures(get: ApiClient): () => Promise<FailureReport> {
  let named = { totals: "", at: 0, failures: [] as Failure[] };
  const fetchFailures = async () => {
    const answers = await Promise.all([
      get<Nodes>("nodes", { state: "up,drained", health: FAILED.join(), gpus: "true" }),
      get<Nodes>("nodes", { state: "down" }),
    ]);
    return answers.flatMap(({ nodes }) => nodes).flatMap(failuresOfReport);
  };
  return async () => {
    const { health, node_health, nodes, unreported_gpus } = await get<Summary>("summary");
    health.lost = (health.lost ?? 0) + unreported_gpus;
    const counts = [
      ...countsOf("GPU", (state) => health[state]),
      ...countsOf("node", (state) => node_health[state]),
      { noun: "node" as const, state: "down", amount: nodes.down ?? 0 },
    ];
    const amounts = counts.map(({ amount }) => amount);
    const total = amounts.reduce((a, b) => a + b);
    if (amounts.join() !== named.totals || Date.now() - named.at > REFETCH_MS) {
      const failures = total > 0 && total <= MAX_NAMED ? await fetchFailures() : [];
      named = { totals: amounts.join(), at: Date.now(), failures };
    }
    return { counts, failures: named.failures };
  };
}
