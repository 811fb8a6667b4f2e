// The nodes that differ from the others with the same GPUs, as `gpuward nodes diff` shows them.

import { href } from "../address";
import { type Child, h } from "../dom";
import type { Frame } from "../frame";
import type { ApiClient } from "../http";
import { type Tone, section } from "../widgets";
import { NODES } from "../record_filters";
import type { Differences, NodeGroup } from "../../generated/documents";
import { showRecords } from "./record_view";

type Finding = Pick<NodeGroup["differences"][number], "nodes" | "place" | "message">;

function findingView({ nodes, place, message }: Finding, tone: Tone): HTMLElement {
  const where = nodes.length === 1 ? h("a", { href: href("nodes", ...nodes) }, place) : place;
  return h("p", `finding ${tone}`, h("b", {}, where, ": "), message);
}

function groupView({ title, hosts, differences, not_compared }: NodeGroup): Child {
  return section(
    title,
    h("p", "quiet", hosts),
    differences.map((each) => findingView(each, "warning")),
    not_compared.map((each) => findingView(each, "quiet")),
  );
}

export function showDifferences(frame: Frame, get: ApiClient): void {
  showRecords(
    frame,
    [NODES],
    (filters) => get<Differences>("differences", filters),
    ({ summary, duplicate_messages, groups }) => [
      h("p", "panel", h("b", {}, summary)),
      duplicate_messages.map((message) => h("p", "finding warning", message)),
      groups
        .toSorted((a, b) => Math.sign(b.differences.length) - Math.sign(a.differences.length))
        .map(groupView),
    ],
    60000,
  );
}
