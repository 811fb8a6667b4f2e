// What a job or a command used.

import { type Child, h } from "./dom";
import { duration, gpuName, moment, partName, percent, plural, quantity, words } from "./format";
import { term } from "./meanings";
import { events } from "./node/tables";
import { type Column, empty, section, table, tile } from "./parts";
import type { Account, History, Job, Point, Summary } from "./shapes";

type Row = Account & { label: string; uuid: string; model: string | null };

/** Its partitions stand for a GPU of which it had only those, or which has no figures itself. */
function devicesOf({ gpus }: Summary): Row[] {
  return gpus.flatMap((gpu) => {
    const parts = gpu.partitions.map((part) => ({
      ...part,
      label: `${gpuName(gpu)} ${partName(part)}`,
      model: gpu.name,
    }));
    const own = parts.length === 0 || Object.keys(gpu.metrics).length > 0;
    return own ? [{ ...gpu, label: gpuName(gpu), model: gpu.name }, ...parts] : parts;
  });
}

/** History has only whole minutes of a job that is long past, and one this short may hold none. */
const SHORT_JOB_SECONDS = 120;

/** Of a GPU's history, it keeps what the summary's devices are. */
export function narrowed(history: History, summary: Summary): History {
  const { start, end, seconds } = summary;
  const pointsOf = ({ uuid, points }: { uuid: string; points: Point[] }): Point[] => {
    const device = devicesOf(summary).find((row) => row.uuid === uuid);
    if (!device) return [];
    const lacking = points.length === 0 && seconds <= SHORT_JOB_SECONDS;
    return lacking ? [{ start, end, metrics: device.metrics }] : points;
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
  // A GPU's figure already has its partitions' in it.
  const counted = summary.gpus.flatMap<Account>((gpu) =>
    gpu.metrics.utilization_ratio ? [gpu] : gpu.partitions,
  );
  const means = counted.flatMap(({ metrics }) => metrics.utilization_ratio?.mean ?? []);
  return quantity("_ratio", means.length > 0 ? means.reduce((a, b) => a + b) / means.length : null);
}

export const jobTitle = ({ id, run }: Job): string => `Job ${id}${run > 1 ? `, run ${run}` : ""}`;

export const jobFacts = (job: Job): string =>
  [job.name, job.kind, job.user ?? `UID ${job.uid}`, job.state].filter(Boolean).join(" · ");

function statistic(title: string, key: string, which: "mean" | "max", other = key): Column<Row> {
  return {
    title: term(key, title),
    kind: "number",
    cell: ({ metrics }) => quantity(key, (metrics[key] ?? metrics[other])?.[which]),
  };
}

function caveats(rows: Row[]): string[] {
  const divisions = new Set(rows.flatMap((row) => row.energy_divided_by));
  return [
    rows.some(({ scope }) => scope === "process") &&
      "Memory and utilization count only its own processes.",
    divisions.size > 0 &&
      `Energy is an estimate: a GPU's was divided by ${[...divisions].map(words).join(" and ")}.`,
    ...rows.map(
      ({ label, coverage_ratio: covered }) =>
        covered < 0.95 && `${label} has readings for only ${percent(covered)} of the time.`,
    ),
  ].filter((text) => text !== false);
}

const faultsTitle = ({ faults, fault_count: all }: Summary): string =>
  `${faults.length < all ? `The worst ${faults.length} of ` : ""}${plural(all, "fault")}`;

export function figures(summary: Summary): Child {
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
      title: term("energy_joules", "Energy"),
      kind: "number",
      cell: (row) => quantity("_joules", row.energy_joules),
    },
  ];
  return [
    h(
      "div",
      "tiles",
      tile("Time", duration(summary.seconds), moment(summary.start, true)),
      tile(term("utilization_ratio", "Mean utilization"), meanUtilization(summary)),
      tile(term("memory_used_bytes", "Peak memory"), peakMemory(summary), "on one device"),
      tile(term("energy_joules", "Energy"), quantity("_joules", summary.energy_joules)),
      tile("GPU-hours", summary.gpu_hours.toFixed(summary.gpu_hours < 1 ? 3 : 1)),
      tile(
        "Faults",
        String(summary.fault_count),
        undefined,
        summary.fault_count > 0 ? "bad" : undefined,
      ),
    ),
    rows.length > 0 ? table("Devices", columns, rows) : empty("It used no GPU"),
    h("p", "quiet", caveats(rows).join(" ")),
    summary.fault_count > 0 && section(faultsTitle(summary), events(summary.faults)),
  ];
}

export const WHOLE_DEVICES =
  "The plots are of whole devices, whoever used them. A stored minute that reaches outside the job is left out.";
