// The tables of a node's processes, events and topology.

import { hrefWith } from "../address";
import { type Child, h } from "../dom";
import { gpuName, timeText, partitionName, plural, quantity, words, sentence } from "../format";
import { advice, badge, empty, severityBadge, table } from "../widgets";
import { idleTime } from "./holders";
import { cardLifeLink, isOnlyDeclared } from "./card_names";
import { storedRecordsNotice } from "./notices";
import type { Events, GpuEvent, Gpus, Peer, Topology } from "../../generated/documents";

const MAX_PROCESSES = 200;

export function processes({ gpus, processes_shown }: Gpus): Child {
  if (processes_shown === "none") {
    return empty(
      "Processes are not shown here",
      "Only a browser on the node itself sees them, and only if the agent's privacy setting allows it.",
    );
  }
  const rows = gpus.flatMap((gpu) =>
    gpu.processes.map((process) => ({
      ...process,
      gpu,
      part: gpu.partitions.find(({ uuid }) => uuid === process.partition_uuid),
    })),
  );
  const unlisted = gpus.filter(
    ({ uuid, metrics }) => metrics.running_processes === undefined && !isOnlyDeclared(uuid),
  );
  const caveat =
    unlisted.length > 0 && `The processes of ${unlisted.map(gpuName).join(", ")} cannot be listed.`;
  if (rows.length === 0)
    return caveat ? empty("No process is known", caveat) : empty("No process is using a GPU");
  return [
    table(
      "Processes",
      [
        { title: "GPU", cell: ({ gpu, part }) => [gpu.index, part && ` · ${partitionName(part)}`] },
        { title: "PID", kind: "number", cell: ({ pid }) => pid },
        { title: "Process", cell: ({ name }) => name },
        { title: "User", cell: ({ user, uid }) => user ?? uid },
        { title: "Job or pod", cell: ({ owner_labels }) => owner_labels.join(", ") || null },
        {
          title: "Utilization",
          kind: "number",
          cell: (row) => quantity("_ratio", row.utilization_ratio),
        },
        {
          title: "Memory",
          kind: "number",
          cell: (row) => quantity("_bytes", row.memory_used_bytes),
        },
        { title: "CPU", kind: "number", cell: (row) => quantity("_ratio", row.cpu_cores) },
        { title: "Age", kind: "number", cell: (row) => quantity("_seconds", row.age_seconds) },
        { title: "Idle", kind: "number", cell: idleTime },
      ],
      rows.slice(0, MAX_PROCESSES),
    ),
    h(
      "p",
      "quiet",
      rows.length > MAX_PROCESSES && `And ${rows.length - MAX_PROCESSES} more. `,
      caveat,
    ),
  ];
}

/** Shows the newest event first. `subject` names an event's GPU, by default as it was then. */
export function events(all: GpuEvent[], subject: (event: GpuEvent) => Child = gpuName): Child {
  if (all.length === 0) return empty("No events", "Faults, Xids and recoveries appear here.");
  const severity = (event: GpuEvent) =>
    event.kind.endsWith("cleared") ? badge("cleared", "ok") : severityBadge(event.severity);
  const what = ({ kind, message, process, detail }: GpuEvent) => [
    sentence(detail && kind.endsWith("cleared") ? `${message}; ${detail}` : message),
    process && ` In ${process.name ?? "PID"} ${process.pid}.`,
  ];
  return table(
    "Events",
    [
      { title: "Time", cell: ({ time }) => timeText(time) },
      { title: "GPU", cell: subject },
      { title: "Severity", cell: severity },
      { title: "What happened", kind: "prose", cell: what },
      {
        title: "What to do",
        kind: "prose",
        cell: ({ kind, action }) => (action && kind !== "cleared" ? advice(action) : ""),
      },
    ],
    all.toReversed(),
  );
}

/** Names each GPU as it is called now, and links to its card. `base` is the path of the node. */
export function nodeEvents(
  { node, events: all, as_of, store_error }: Events,
  base: string[],
): Child {
  const subject = ({ uuid, subject }: GpuEvent) =>
    uuid === ""
      ? subject
      : [
          h("a", { class: "subject", href: hrefWith(base, { gpu: uuid }) }, subject),
          base.length > 0 && h("div", {}, cardLifeLink(uuid, node)),
        ];
  return [
    h(
      "div",
      {},
      storedRecordsNotice(node, as_of),
      store_error && h("p", "finding warning", `Events may be missing: ${store_error}.`),
    ),
    events(all, subject),
  ];
}

const PCIE: Partial<Record<string, string>> = {
  several_switches: "switches",
  numa_node: "same NUMA",
  across_numa_nodes: "across NUMA",
};

function path(peer: Peer | undefined): Child {
  if (!peer) return h("span", "quiet", "·");
  const links = plural(peer.links, "link") + (peer.through_switch ? "*" : "");
  return [
    peer.links > 0 && badge(links, "ok"),
    h("div", "quiet", PCIE[peer.pcie] ?? words(peer.pcie)),
  ];
}

export function topology({ gpus }: Topology): Child {
  if (gpus.length === 0) return empty("No GPU was found");
  type Row = (typeof gpus)[number];
  const peers = gpus.map((other) => ({
    title: gpuName(other),
    cell: (gpu: Row) => path(gpu.peers.find(({ uuid }) => uuid === other.uuid)),
  }));
  return [
    table<Row>(
      "Topology",
      [
        { title: "From", cell: (gpu) => h("b", {}, gpuName(gpu)) },
        ...peers,
        { title: "NUMA node", kind: "number", cell: (gpu) => gpu.numa_node },
        { title: "Nearest CPUs", cell: (gpu) => gpu.cpus },
      ],
      gpus,
    ),
    h(
      "p",
      "quiet",
      "Each cell shows the NVLinks, XGMI links or Xe Links between two GPUs, and their PCIe path. A * means that the links go through a switch.",
    ),
  ];
}
