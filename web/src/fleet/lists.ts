// The fleet's tables of what is broken, of allocated but idle GPUs and of nodes.

import { href, hrefWith } from "../address";
import { type Child, h } from "../dom";
import { ABSENT, duration, plural, quantity, timeText, words } from "../format";
import { advice, badge, empty, healthBadge, toneOf } from "../widgets";
import { type FleetGpu, type FleetNode, groupsOf, isConnected, mean, stateOf } from "./nodes";
import { pagedTable } from "./paged_table";
import { foldNames, foldNumbers } from "./ranges";
import { searchFor } from "./search";

/** The order of the lists. Nodes that may never have joined come last, so that they bury nothing. */
const WORST_FIRST = [
  "lost",
  "unresponsive",
  "failed",
  "down",
  "warning",
  "drained",
  "ok",
  "unknown",
];
const MAX_NODE_LINKS = 3;

const worstFirst = <Row>(rows: Row[], state: (row: Row) => string) =>
  rows.toSorted((a, b) => WORST_FIRST.indexOf(state(a)) - WORST_FIRST.indexOf(state(b)));

export const nodeLink = (name: string): HTMLElement =>
  h("a", { href: href("nodes", name), class: "node", title: name }, name);

/** Returns what the column NOTE of `gpuward nodes` has. */
export function noteOn({ notes = [], since }: FleetNode): string {
  return notes
    .map((note, nth) => (since && nth === 0 ? `${note}, since ${timeText(since)}` : note))
    .join("; ");
}

/** Returns text such as "0-3,6", or "2 missing" for GPUs that have no index. */
function gpuList(gpus: FleetGpu[]): string {
  const indices = gpus.flatMap(({ index }) => (index === null ? [] : String(index)));
  return foldNumbers(indices) || `${gpus.length} missing`;
}

interface Problem extends Pick<FleetGpu, "action" | "repair"> {
  node: FleetNode;
  /** It is absent if the node itself has the problem. */
  gpus?: string;
  state: string;
  why: string[];
}

function problemsOf(node: FleetNode): Problem[] {
  if (!isConnected(node)) {
    const { state, notes = [], node_action: action } = node;
    return [{ node, gpus: "all", state, why: notes, action }];
  }
  if (node.worst_health === "ok") return [];
  const faulty = node.gpus.filter(({ health }) => health !== "ok");
  const kindOf = (gpu: FleetGpu) =>
    [gpu.index === null, gpu.health, gpu.trouble, gpu.repair].join();
  const problems = groupsOf(faulty, kindOf).map((alike): Problem => {
    const { health, trouble, action, repair } = alike[0];
    return {
      node,
      gpus: gpuList(alike),
      state: health ?? "",
      why: [trouble ?? ""],
      action,
      repair,
    };
  });
  if (node.node_health)
    problems.unshift({
      node,
      state: node.node_health,
      why: [node.node_trouble ?? ""],
      action: node.node_action,
    });
  return problems;
}

/** Many nodes become a host list, which links to a search for their problem. */
function nodesWith(alike: [Problem, ...Problem[]]): Child {
  const names = alike.map(({ node }) => node.node);
  if (names.length <= MAX_NODE_LINKS) return names.map((name) => h("div", {}, nodeLink(name)));
  const hosts = foldNames(names);
  const search = hrefWith([], { search: searchFor(...alike[0].why) });
  return [
    h("a", { href: search, class: "node", title: hosts }, hosts),
    h("div", "quiet", plural(names.length, "node")),
  ];
}

function explain([first, ...others]: [Problem, ...Problem[]]): Child {
  const { node, why, action, repair } = first;
  const isAlone = others.length === 0;
  return [
    isAlone && !isConnected(node) ? noteOn(node) : why.join("; "),
    action && h("div", "quiet", advice(action)),
    repair &&
      h(
        "div",
        {},
        h(
          "a",
          { href: hrefWith(["repairs"], { node: isAlone ? node.node : "" }) },
          `Repair: ${words(repair)}`,
        ),
      ),
  ];
}

export function brokenList(nodes: FleetNode[]): Child {
  const problems = worstFirst(nodes.flatMap(problemsOf), ({ state }) => state);
  if (problems.length === 0) return empty("Nothing is broken");
  const label = ({ node, state }: Problem) => (isConnected(node) ? state : stateOf(node));
  return pagedTable<[Problem, ...Problem[]]>(
    "Broken",
    "broken_page",
    10,
    [
      { title: "Node", cell: nodesWith },
      { title: "GPU", cell: ([{ gpus }]) => gpus },
      { title: "State", cell: ([first]) => badge(label(first), toneOf(first.state)) },
      { title: "Why", kind: "prose", cell: explain },
    ],
    groupsOf(problems, (each) => [each.gpus, label(each), each.why, each.repair].join()),
  );
}

export function idleList(nodes: FleetNode[]): Child {
  const rows = nodes
    .flatMap(({ node, gpus, idle: groups = [] }) =>
      groups.map((group) => ({ node, ...group, gpus: gpus.filter(({ idle }) => idle === group) })),
    )
    .filter(({ gpus }) => gpus.length > 0);
  if (rows.length === 0) return empty("No allocated GPU is known to be idle");
  return pagedTable(
    "Allocated but idle",
    "idle_page",
    10,
    [
      { title: "Node", cell: ({ node }) => nodeLink(node) },
      { title: "GPU", cell: ({ gpus }) => gpuList(gpus) },
      {
        title: "Holder",
        kind: "prose",
        cell: ({ holders, node }) =>
          holders.length > 0
            ? holders.map(({ name, job }) =>
                h(
                  "div",
                  {},
                  job ? h("a", { href: hrefWith(["jobs", job], { node }) }, name) : name,
                ),
              )
            : null,
      },
      {
        title: "Memory held",
        kind: "number",
        cell: ({ gpus }) => quantity("_ratio", mean(gpus, "memory")),
      },
      {
        title: "Idle for",
        kind: "number",
        cell: ({ seconds, is_lower_bound: atLeast }) =>
          seconds === null ? null : `${atLeast ? ">" : ""}${duration(seconds)}`,
      },
    ],
    rows.sort((a, b) => (b.seconds ?? -1) - (a.seconds ?? -1)),
  );
}

/** Gives a line to each of the node's models, so that the lines of several columns match. */
const byModel =
  (text: (gpus: [FleetGpu, ...FleetGpu[]], node: FleetNode) => Child) => (node: FleetNode) => {
    const models = groupsOf(node.gpus, ({ model }) => model ?? (node.models ? null : node.model));
    return models.length > 0
      ? models.map((gpus) => h("div", {}, text(gpus, node) ?? ABSENT))
      : null;
  };

function rankOf(node: FleetNode): string {
  const health = node.worst_health ?? node.state;
  return health === "ok" && node.state === "drained" ? node.state : health;
}

export function nodeList(nodes: FleetNode[]): Child {
  const tones = { up: "ok", drained: "warning", down: "bad", unknown: "bad" } as const;
  const present = (gpus: FleetGpu[], node: FleetNode) => {
    const missing = node.missing_gpus && gpus.filter(({ index }) => index === null).length;
    return missing > 0 ? badge(`${gpus.length - missing}/${gpus.length}`, "bad") : gpus.length;
  };
  const free = (gpus: FleetGpu[], node: FleetNode) =>
    isConnected(node) ? gpus.filter((gpu) => gpu.free).length : null;
  return pagedTable<FleetNode>(
    "Nodes",
    "page",
    50,
    [
      {
        title: "Node",
        cell: ({ node, simulated }) => [
          nodeLink(node),
          simulated && badge("simulated", "simulated"),
        ],
      },
      { title: "State", cell: (node) => badge(stateOf(node), tones[node.state]) },
      {
        title: "Health",
        cell: ({ worst_health: health }) => health && healthBadge(health),
      },
      { title: "Model", cell: byModel(([{ model }]) => model) },
      { title: "GPUs", kind: "number", cell: byModel(present) },
      { title: "Free", kind: "number", cell: byModel(free) },
      {
        title: "Utilization",
        kind: "number",
        cell: ({ gpus }) => quantity("_ratio", mean(gpus, "utilization")),
      },
      {
        title: "Memory",
        kind: "number",
        cell: ({ gpus }) => quantity("_ratio", mean(gpus, "memory")),
      },
      { title: "Note", kind: "prose", cell: noteOn },
    ],
    worstFirst(nodes, rankOf),
  );
}
