// Shows how a job or a run used its GPUs.

import { type Child, h } from "./dom";
import {
  duration,
  gpuName,
  hours,
  partitionName,
  percent,
  plural,
  quantity,
  withLocalTimes,
  zonedTimeText,
} from "./format";
import { metricLabel } from "./tooltips";
import { events } from "./node/tables";
import { type Column, badge, empty, section, table, tile, withCommands } from "./widgets";
import type {
  DeviceUsage,
  FleetJob,
  History,
  Job,
  JobIdentity,
  Point,
  Run,
} from "../generated/documents";

/** A job on one node, a run, or a job with all of its nodes. */
type Summary = Job | Run | FleetJob;
type Row = DeviceUsage & { label: string; uuid: string; model: string | null };

/** A GPU of a fleet's job is named with its node. */
export const deviceName = (gpu: Summary["gpus"][number]): string =>
  "node" in gpu ? `${gpu.node} ${gpuName(gpu)}` : gpuName(gpu);

/** Lists the devices. A GPU that has partitions but no metrics of its own is left out. */
function devicesOf({ gpus }: Summary): Row[] {
  return gpus.flatMap((gpu) => {
    const parts = gpu.partitions.map((part) => ({
      ...part,
      label: `${deviceName(gpu)} ${partitionName(part)}`,
      model: gpu.name,
    }));
    const own = parts.length === 0 || Object.keys(gpu.metrics).length > 0;
    return own ? [{ ...gpu, label: deviceName(gpu), model: gpu.name }, ...parts] : parts;
  });
}

/** Older history has only whole minutes, and a job this short may not contain a whole minute. */
const SHORT_JOB_SECONDS = 120;

/** Keeps only the history of the summary's devices. A short job without points gets one point. */
export function historyOfWorkload(history: History, summary: Summary): History {
  const { start, end, seconds } = summary;
  const pointsOf = ({ uuid, points }: { uuid: string; points: Point[] }): Point[] => {
    const device = devicesOf(summary).find((row) => row.uuid === uuid);
    if (!device) return [];
    // A gap that begins at the job's end can overlap it by a rounding error, and has no readings.
    const hasReadings = points.some(({ metrics }) => Object.keys(metrics).length > 0);
    const lacking = !hasReadings && seconds <= SHORT_JOB_SECONDS;
    return lacking
      ? [{ start, end, seconds, energy_joules: device.energy_joules, metrics: device.metrics }]
      : points;
  };
  const gpus = history.gpus.filter(({ uuid }) => summary.gpus.some((gpu) => gpu.uuid === uuid));
  return {
    ...history,
    gpus: gpus.map((gpu) => ({
      ...gpu,
      points: pointsOf(gpu),
      partitions: gpu.partitions
        .map((part) => ({ ...part, points: pointsOf(part) }))
        .filter(({ points }) => points.length > 0),
    })),
  };
}

export function peakMemory(summary: Summary): string {
  const peaks = devicesOf(summary).flatMap(({ metrics }) => metrics.memory_used_bytes?.max ?? []);
  return quantity("_bytes", peaks.length > 0 ? Math.max(...peaks) : null);
}

export function meanUtilization(summary: Summary): string {
  if ("nodes" in summary) return quantity("_ratio", summary.utilization_ratio);
  // A GPU's utilization already includes its partitions.
  const counted = summary.gpus.flatMap<DeviceUsage>((gpu) =>
    gpu.metrics.utilization_ratio ? [gpu] : gpu.partitions,
  );
  const means = counted.flatMap(({ metrics }) => metrics.utilization_ratio?.mean ?? []);
  return quantity("_ratio", means.length > 0 ? means.reduce((a, b) => a + b) / means.length : null);
}

export const jobTitle = ({ id, run }: JobIdentity): string =>
  `Job ${id}${run > 1 ? `, run ${run}` : ""}`;

/** A pod has no user. */
export const jobUser = ({ user, uid }: JobIdentity): string =>
  user ?? (uid === null ? "" : `UID ${uid}`);

export const jobState = ({ state }: JobIdentity): Child =>
  badge(state, state === "running" ? "ok" : "quiet");

/** Lists labelled values on one line, and leaves out those that are empty. */
export const facts = (all: Record<string, Child>): HTMLElement =>
  h(
    "p",
    "job-facts",
    Object.entries(all).map(
      ([label, value]) => value && h("span", {}, h("span", "quiet", label), " ", value),
    ),
  );

export const periodText = ({ start, end }: Summary): string =>
  `${zonedTimeText(start)} to ${zonedTimeText(end)}`;

export const jobFacts = (job: Job | FleetJob, more: Record<string, Child> = {}): HTMLElement =>
  facts({
    State: jobState(job),
    Name: job.name,
    User: jobUser(job),
    Kind: job.kind,
    Run: job.run,
    Account: job.account,
    Partition: job.partition,
    Cluster: job.cluster,
    Namespace: job.namespace,
    Workload: job.workload,
    Period: periodText(job),
    ...more,
  });

function statistic(title: string, key: string, which: "mean" | "max", other = key): Column<Row> {
  return {
    title: metricLabel(key, title),
    kind: "number",
    cell: ({ metrics }) => quantity(key, (metrics[key] ?? metrics[other])?.[which]),
  };
}

/** Shows a sentence that the commands print too. */
const apiSentence = (text: string, style: string): HTMLElement =>
  h("p", style, withCommands(withLocalTimes(text)));

export const notes = (all: string[]): Child => all.map((text) => apiSentence(text, "quiet note"));

const diagnoses = ({ diagnoses: all, diagnosis_note: note }: Summary): Child => [
  all.map(({ text }) => apiSentence(text, "finding warning")),
  note && notes([note]),
];

function faultsTile(summary: Summary): Child {
  const { fault_count: all } = summary;
  const unknown = "faults_unknown" in summary && summary.faults_unknown;
  if (all === 0) return tile("Faults", unknown ? "unknown" : "0");
  return tile("Faults", `${unknown ? "at least " : ""}${all}`, undefined, "bad");
}

/** The faults of a fleet's job come in a table for each node, because each has its own GPU 0. */
function faults(summary: Summary): Child {
  if (!("nodes" in summary)) return events(summary.faults);
  return summary.nodes.map((name) => {
    const own = summary.faults.filter(({ node }) => node === name);
    return own.length > 0 && [h("h3", "fault-node", name), events(own)];
  });
}

const faultsTitle = ({ faults, fault_count: all }: Summary): string =>
  `${faults.length < all ? `The worst ${faults.length} of ` : ""}${plural(all, "fault")}`;

export function summaryView(summary: Summary): Child {
  const rows = devicesOf(summary);
  const columns: Column<Row>[] = [
    { title: "Device", cell: ({ label, model }) => [h("b", {}, label), h("div", "quiet", model)] },
    statistic("Utilization", "utilization_ratio", "mean"),
    statistic("SM activity", "sm_active_ratio", "mean"),
    { title: "Idle", kind: "number", cell: (row) => quantity("_ratio", row.idle_ratio) },
    statistic("Peak memory", "memory_used_bytes", "max"),
    statistic("Mean power", "power_watts", "mean"),
    statistic("Hottest", "temperature_celsius", "max", "hotspot_temperature_celsius"),
    {
      title: "Throttled",
      kind: "number",
      cell: (row) => quantity("_seconds", row.throttled_seconds.any),
    },
    {
      title: metricLabel("energy_joules", "Energy"),
      kind: "number",
      cell: (row) => quantity("_joules", row.energy_joules),
    },
    { title: "Covered", kind: "number", cell: (row) => percent(row.coverage_ratio) },
  ];
  const idle = "idle_gpu_hours" in summary ? summary.idle_gpu_hours : null;
  return [
    h(
      "div",
      "tiles",
      tile("Time", duration(summary.seconds)),
      tile(metricLabel("utilization_ratio", "Mean utilization"), meanUtilization(summary)),
      tile(metricLabel("memory_used_bytes", "Peak memory"), peakMemory(summary), "on one device"),
      tile(metricLabel("energy_joules", "Energy"), quantity("_joules", summary.energy_joules)),
      tile(
        "GPU-hours",
        hours(summary.gpu_hours),
        idle === null ? undefined : `${hours(idle)} of them idle`,
      ),
      faultsTile(summary),
    ),
    "warnings" in summary && summary.warnings.map((text) => apiSentence(text, "finding warning")),
    rows.length > 0 && section("Diagnosis", diagnoses(summary)),
    section(
      "Devices",
      rows.length > 0
        ? h("div", rows.length > 16 ? "long" : "", table("Devices", columns, rows))
        : empty("No GPU was used"),
      notes(summary.notes),
    ),
    summary.fault_count > 0 && section(faultsTitle(summary), faults(summary)),
  ];
}

export const CHARTS_CAVEAT =
  "The charts show whole devices, including their use by others. A stored minute that lies partly outside the job is left out.";
