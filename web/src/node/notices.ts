// Says that a node is drained, down or silent, and shows what the server last heard from it.

import { type Child, h } from "../dom";
import { gpuName, sentence, timeText } from "../format";
import { advice, empty, healthBadge, section, table } from "../widgets";
import type { Drain, Node } from "../../generated/documents";
import { isConnected } from "../fleet/nodes";
import { cardLifeLink, modelName } from "./card_names";

export const drainNotice = (drain: Drain | null): Child =>
  drain &&
  h(
    "div",
    "finding warning drain",
    h("b", {}, sentence(drain.message)),
    h("div", {}, advice(drain.action)),
  );

/** Returns the notices that stand above each of a node's views on the server's page. */
export function nodeNotices(node: Node): Child {
  const state = node.state === "down" ? "is down" : "is in an unknown state";
  return [
    !isConnected(node) &&
      h(
        "div",
        "finding bad absence",
        h("b", {}, `${node.node} ${state}: ${node.reason ?? "it is not connected"}.`),
        node.since && h("div", "quiet", `Since ${timeText(node.since)}`),
        node.action && h("div", {}, advice(node.action)),
      ),
    drainNotice(node.drain),
  ];
}

/** `asOf` is set if the server has answered from its own records, in place of the node. */
export const storedRecordsNotice = (node: string, asOf: string | null | undefined): Child =>
  asOf &&
  h(
    "p",
    "finding quiet",
    `${node} cannot be reached, so these are the records that it had sent by ${timeText(asOf)}.`,
  );

/** `problem` is the server's reason why it has no current readings of the node. */
export function lastKnownGpus(node: Node, problem: string): Child {
  const { gpus = [], reported_at } = node;
  return [
    // A node that is not connected already has its notice.
    isConnected(node) && h("div", "finding bad absence", h("b", {}, advice(problem))),
    reported_at === null
      ? empty("This node has never reported its GPUs")
      : section(
          `The GPUs in its last report, at ${timeText(reported_at)}`,
          table(
            "Last known GPUs",
            [
              { title: "GPU", cell: gpuName },
              { title: "Model", cell: modelName },
              { title: "Health", cell: ({ health }) => healthBadge(health) },
              { title: "Reason", kind: "prose", cell: ({ reason }) => reason },
              { title: "PCI address", cell: ({ pci_address }) => pci_address },
              { title: "Serial", cell: ({ serial }) => serial },
              { title: "Card", cell: ({ uuid }) => cardLifeLink(uuid, node.node) },
            ],
            gpus,
          ),
        ),
  ];
}
