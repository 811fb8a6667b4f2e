// The fleet's totals, and its tables of broken GPUs, of allocated but idle GPUs and of nodes.

import { type Child, h } from "../dom";
import { count, duration, plural, quantity } from "../format";
import { href } from "../address";
import { type Column, type Tone, badge, empty, table, tile, toneOf } from "../widgets";
import type { MapNode } from "../../generated/documents";

const MAX_ROWS = 50;
const IDLE_RATIO = 0.05;
const MAX_PAUSE_MS = 8000;

export const nodeLink = (name: string): HTMLElement =>
  h("a", { href: href("nodes", name), class: "node", title: name }, name);

export const isConnected = ({ state }: MapNode): boolean => state === "up" || state === "drained";

const isAllocated = (allocation: string | null | undefined): boolean =>
  allocation === "shared" || allocation === "exclusive";

export const isIdle = (node: MapNode, nth: number): boolean =>
  isAllocated(node.allocation[nth]) && (node.utilization_ratio[nth] ?? 1) < IDLE_RATIO;

function mean(values: (number | null)[]): number | null {
  const known = values.filter((value) => value !== null);
  return known.length > 0 ? known.reduce((a, b) => a + b) / known.length : null;
}

function firstRows<Row>(label: string, columns: Column<Row>[], rows: Row[]): Child {
  const more = rows.length - MAX_ROWS;
  return [
    table(label, columns, rows.slice(0, MAX_ROWS)),
    more > 0 && h("p", "quiet", `And ${count(more)} more. Search to narrow them down.`),
  ];
}

export function totals(nodes: MapNode[]): Child {
  let [gpus, brokenGpus, unseen, allocated, free, idle, unmeasured, utilizationSum, measured] = [
    0, 0, 0, 0, 0, 0, 0, 0, 0,
  ];
  for (const node of nodes) {
    node.health.forEach((health, nth) => {
      const use = node.utilization_ratio[nth] ?? null;
      gpus++;
      if (health === null) unseen++;
      if (toneOf(health) === "bad") brokenGpus++;
      if (isAllocated(node.allocation[nth])) allocated++;
      if (node.state === "up" && node.allocation[nth] === "unallocated") free++;
      if (isIdle(node, nth)) idle++;
      if (isAllocated(node.allocation[nth]) && use === null) unmeasured++;
      if (use !== null) [utilizationSum, measured] = [utilizationSum + use, measured + 1];
    });
  }
  const disconnected = nodes.filter((node) => !isConnected(node)).length;
  const toned = (amount: number, tone: Tone) => (amount > 0 ? tone : undefined);
  return [
    tile("GPUs", count(gpus), `on ${plural(nodes.length, "node")}`),
    tile(
      "Mean utilization",
      quantity("_ratio", measured > 0 ? utilizationSum / measured : null),
      `of ${plural(measured, "GPU")}`,
    ),
    tile("Allocated", count(allocated), `${count(free)} free`),
    tile(
      "Allocated but idle",
      count(idle),
      unmeasured > 0 ? `${count(unmeasured)} more report no utilization` : undefined,
      toned(idle, "warning"),
    ),
    tile("Broken GPUs", count(brokenGpus), undefined, toned(brokenGpus, "bad")),
    tile(
      "Nodes not reporting",
      count(disconnected),
      `with ${plural(unseen, "GPU")}`,
      toned(disconnected, "bad"),
    ),
  ];
}

export function broken(nodes: MapNode[]): Child {
  const rows: { node: string; gpu: Child; state: string; why: string | null }[] = [];
  for (const each of nodes) {
    const { node, state, reason, missing_gpus: missing } = each;
    if (!isConnected(each)) rows.push({ node, gpu: "all", state, why: reason });
    else if (missing > each.health.filter((health) => health === "lost").length)
      rows.push({
        node,
        gpu: null,
        state: "missing",
        why: `the node lacks ${plural(missing, "GPU")}`,
      });
    if (each.node_health)
      rows.push({ node, gpu: null, state: each.node_health, why: each.node_trouble ?? null });
    each.health.forEach((health, nth) => {
      if (health && health !== "ok")
        rows.push({ node, gpu: each.index[nth], state: health, why: each.trouble[nth] ?? null });
    });
  }
  if (rows.length === 0) return empty("Nothing is broken");
  return firstRows(
    "Broken",
    [
      { title: "Node", cell: ({ node }) => nodeLink(node) },
      { title: "GPU", cell: ({ gpu }) => gpu },
      { title: "State", cell: ({ state }) => badge(state, toneOf(state)) },
      { title: "Why", kind: "prose", cell: ({ why }) => why },
    ],
    rows.sort((a, b) => Number(a.state === "warning") - Number(b.state === "warning")),
  );
}

/** Times how long each GPU stays idle. The server has only each node's last report. */
export class IdleTimer {
  private since = new Map<string, number>();
  private notedAt = 0;

  note(nodes: MapNode[]): void {
    const now = Date.now();
    const before = now - this.notedAt < MAX_PAUSE_MS ? this.since : new Map<string, number>();
    this.notedAt = now;
    this.since = new Map();
    for (const { key } of idleGpus(nodes)) this.since.set(key, before.get(key) ?? now);
  }

  list(nodes: MapNode[]): Child {
    const now = Date.now();
    const rows = idleGpus(nodes).map((row) => ({
      ...row,
      seconds: (now - (this.since.get(row.key) ?? now)) / 1000,
    }));
    if (rows.length === 0) return empty("No allocated GPU is known to be idle");
    return firstRows(
      "Allocated but idle",
      [
        { title: "Node", cell: ({ node }) => nodeLink(node.node) },
        { title: "GPU", cell: ({ node, nth }) => node.index[nth] },
        {
          title: "Utilization",
          kind: "number",
          cell: ({ node, nth }) => quantity("_ratio", node.utilization_ratio[nth]),
        },
        {
          title: "Memory held",
          kind: "number",
          cell: ({ node, nth }) => quantity("_ratio", node.memory_used_ratio[nth]),
        },
        {
          title: "Seen idle for",
          kind: "number",
          cell: ({ seconds }) => (seconds < 1 ? "one report" : duration(Math.round(seconds))),
        },
      ],
      rows.sort((a, b) => b.seconds - a.seconds),
    );
  }
}

function idleGpus(nodes: MapNode[]) {
  const found: { node: MapNode; nth: number; key: string }[] = [];
  for (const node of nodes) {
    node.index.forEach((index, nth) => {
      if (isIdle(node, nth)) found.push({ node, nth, key: `${node.node} ${index ?? ""}` });
    });
  }
  return found;
}

export function nodeList(nodes: MapNode[]): Child {
  const tones = { up: "ok", drained: "warning", down: "bad", unknown: "bad" } as const;
  return firstRows<MapNode>(
    "Nodes",
    [
      {
        title: "Node",
        cell: ({ node, simulated }) => [
          nodeLink(node),
          simulated && badge("simulated", "simulated"),
        ],
      },
      { title: "State", cell: ({ state }) => badge(state, tones[state]) },
      { title: "Model", cell: ({ model }) => model },
      { title: "GPUs", kind: "number", cell: ({ index }) => index.length },
      {
        title: "Utilization",
        kind: "number",
        cell: (node) => quantity("_ratio", mean(node.utilization_ratio)),
      },
      {
        title: "Memory",
        kind: "number",
        cell: (node) => quantity("_ratio", mean(node.memory_used_ratio)),
      },
      { title: "Note", kind: "prose", cell: ({ reason }) => reason ?? "" },
    ],
    nodes,
  );
}
