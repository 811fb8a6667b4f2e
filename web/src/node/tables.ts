// A node's processes, events and topology.

import { type Child, h } from "../dom";
import { gpuName, moment, ownerName, partName, plural, quantity, words, sentence } from "../format";
import { advice, badge, empty, table, toneOf } from "../parts";
import type { GpuEvent, Gpus, Peer, Topology } from "../shapes";

const MOST_PROCESSES = 200;

export function processes({ gpus, processes_shown }: Gpus): Child {
  if (processes_shown === "none") {
    return empty(
      "Processes are not shown here",
      "They go only to a browser on the node itself, and only if its privacy setting allows.",
    );
  }
  const rows = gpus.flatMap((gpu) =>
    gpu.processes.map((process) => ({
      ...process,
      gpu,
      part: gpu.partitions.find(({ uuid }) => uuid === process.partition_uuid),
    })),
  );
  const unlisted = gpus.filter(({ metrics }) => metrics.running_processes === undefined);
  const doubt =
    unlisted.length > 0 && `Those of ${unlisted.map(gpuName).join(", ")} cannot be listed.`;
  if (rows.length === 0)
    return doubt ? empty("No process is known", doubt) : empty("No process is using a GPU");
  return [
    table(
      "Processes",
      [
        { title: "GPU", cell: ({ gpu, part }) => [gpu.index, part && ` · ${partName(part)}`] },
        { title: "PID", kind: "number", cell: ({ pid }) => pid },
        { title: "Process", cell: ({ name }) => name },
        { title: "User", cell: ({ user, uid }) => user ?? uid },
        { title: "Job or pod", cell: ({ owners }) => owners.map(ownerName).join(", ") || null },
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
      ],
      rows.slice(0, MOST_PROCESSES),
    ),
    h(
      "p",
      "quiet",
      rows.length > MOST_PROCESSES && `And ${rows.length - MOST_PROCESSES} more. `,
      doubt,
    ),
  ];
}

/** Newest first. */
export function events(all: GpuEvent[]): Child {
  if (all.length === 0) return empty("No events", "Faults, Xids and recoveries appear here.");
  const severity = (event: GpuEvent) =>
    event.kind === "cleared"
      ? badge("cleared", "ok")
      : event.severity === "ok"
        ? badge("notice", "quiet")
        : badge(event.severity, toneOf(event.severity));
  const what = ({ message, process }: GpuEvent) => [
    sentence(message),
    process && ` In ${process.name ?? "PID"} ${process.pid}.`,
  ];
  return table(
    "Events",
    [
      { title: "Time", cell: ({ time }) => moment(time) },
      { title: "GPU", cell: gpuName },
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
      "Each cell has the NVLink, XGMI or Xe Link between two GPUs, with * if it goes through a switch, and what lies between them on PCIe.",
    ),
  ];
}
