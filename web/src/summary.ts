// Shows how a job or a run used its GPUs.

import { type Child, h } from "./dom";
import {
  duration,
  gpuName,
  timeText,
  partitionName,
  percent,
  plural,
  quantity,
  words,
} from "./format";
import { metricLabel } from "./tooltips";
import { events } from "./node/tables";
import { type Column, advice, empty, section, table, tile } from "./widgets";
import type {
  DeviceUsage,
  Diagnosis,
  History,
  Job,
  Point,
  WorkloadSummary,
} from "../generated/documents";

type Row = DeviceUsage & { label: string; uuid: string; model: string | null };

/** Lists the devices. A GPU that has partitions but no metrics of its own is left out. */
function devicesOf({ gpus }: WorkloadSummary): Row[] {
  return gpus.flatMap((gpu) => {
    const parts = gpu.partitions.map((part) => ({
      ...part,
      label: `${gpuName(gpu)} ${partitionName(part)}`,
      model: gpu.name,
    }));
    const own = parts.length === 0 || Object.keys(gpu.metrics).length > 0;
    return own ? [{ ...gpu, label: gpuName(gpu), model: gpu.name }, ...parts] : parts;
  });
}

/** Older history has only whole minutes, and a job this short may not contain a whole minute. */
const SHORT_JOB_SECONDS = 120;

/** Keeps only the history of the summary's devices. A short job without points gets one point. */
export function historyOfWorkload(history: History, summary: WorkloadSummary): History {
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

export function peakMemory(summary: WorkloadSummary): string {
  const peaks = devicesOf(summary).flatMap(({ metrics }) => metrics.memory_used_bytes?.max ?? []);
  return quantity("_bytes", peaks.length > 0 ? Math.max(...peaks) : null);
}

export function meanUtilization(summary: WorkloadSummary): string {
  // A GPU's utilization already includes its partitions.
  const counted = summary.gpus.flatMap<DeviceUsage>((gpu) =>
    gpu.metrics.utilization_ratio ? [gpu] : gpu.partitions,
  );
  const means = counted.flatMap(({ metrics }) => metrics.utilization_ratio?.mean ?? []);
  return quantity("_ratio", means.length > 0 ? means.reduce((a, b) => a + b) / means.length : null);
}

export const jobTitle = ({ id, run }: Job): string => `Job ${id}${run > 1 ? `, run ${run}` : ""}`;

/** A pod has no user. */
export const jobUser = ({ user, uid }: Job): string => user ?? (uid === null ? "" : `UID ${uid}`);

export const jobFacts = (job: Job): string =>
  [job.name, job.kind, jobUser(job), job.account, job.workload, job.state]
    .filter(Boolean)
    .join(" · ");

function statistic(title: string, key: string, which: "mean" | "max", other = key): Column<Row> {
  return {
    title: metricLabel(key, title),
    kind: "number",
    cell: ({ metrics }) => quantity(key, (metrics[key] ?? metrics[other])?.[which]),
  };
}

function caveats(rows: Row[]): string[] {
  const divisions = new Set(rows.flatMap((row) => row.energy_divided_by));
  return [
    rows.some(({ scope }) => scope === "process") &&
      "Memory and utilization count only the measured processes.",
    divisions.size > 0 &&
      `Energy is an estimate: a GPU's energy was divided by ${[...divisions].map(words).join(" and ")}.`,
    ...rows.map(
      ({ label, coverage_ratio: covered }) =>
        covered < 0.95 && `${label} has readings for only ${percent(covered)} of the time.`,
    ),
  ].filter((text) => text !== false);
}

const MAX_DIAGNOSES = 3;

function diagnosisText(found: Diagnosis): string {
  const start = timeText(found.start, true);
  const when = found.ongoing ? `since ${start}` : `from ${start} to ${timeText(found.end, true)}`;
  const forecast = found.runs_out_at
    ? `, and at this rate it would run out at ${timeText(found.runs_out_at, true)}`
    : "";
  return `${found.title} ${when}: ${found.evidence}${forecast}; ${found.advice}`;
}

const diagnoses = ({ diagnoses: all, diagnosis_note: note }: WorkloadSummary): Child => [
  all.slice(0, MAX_DIAGNOSES).map((found) => h("p", {}, advice(diagnosisText(found)))),
  note && h("p", "quiet", note),
];

const faultsTitle = ({ faults, fault_count: all }: WorkloadSummary): string =>
  `${faults.length < all ? `The worst ${faults.length} of ` : ""}${plural(all, "fault")}`;

export function summaryView(summary: WorkloadSummary): Child {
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
  ];
  return [
    h(
      "div",
      "tiles",
      tile("Time", duration(summary.seconds), timeText(summary.start, true)),
      tile(metricLabel("utilization_ratio", "Mean utilization"), meanUtilization(summary)),
      tile(metricLabel("memory_used_bytes", "Peak memory"), peakMemory(summary), "on one device"),
      tile(metricLabel("energy_joules", "Energy"), quantity("_joules", summary.energy_joules)),
      tile("GPU-hours", summary.gpu_hours.toFixed(summary.gpu_hours < 1 ? 3 : 1)),
      tile(
        "Faults",
        String(summary.fault_count),
        undefined,
        summary.fault_count > 0 ? "bad" : undefined,
      ),
    ),
    rows.length > 0 ? table("Devices", columns, rows) : empty("No GPU was used"),
    h("p", "quiet", caveats(rows).join(" ")),
    rows.length > 0 && section("Diagnosis", diagnoses(summary)),
    summary.fault_count > 0 && section(faultsTitle(summary), events(summary.faults)),
  ];
}

export const CHARTS_CAVEAT =
  "The charts show whole devices, including their use by others. A stored minute that lies partly outside the job is left out.";
