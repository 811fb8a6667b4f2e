// Formats values for people to read.

import type { GpuIdentity, PartitionIdentity } from "../generated/documents";

export const ABSENT = "–";

export const count = (value: number): string => value.toLocaleString("en");

export const plural = (amount: number, noun: string): string =>
  `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export const words = (key: string): string => key.replaceAll("_", " ");

export const percent = (ratio: number): string => `${Math.round(ratio * 100)}%`;

export function bytes(value: number): string {
  const power = Math.min(Math.max(Math.floor(Math.log2(value) / 10), 0), 4);
  const scaled = value / 1024 ** power;
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power] ?? "";
  return `${Number(scaled.toFixed(power < 3 ? 0 : 1))} ${unit}`;
}

export function energy(joules: number): string {
  const wattHours = joules / 3600;
  if (wattHours < 1) return `${Math.round(joules)} J`;
  return wattHours < 1000 ? `${wattHours.toFixed(1)} Wh` : `${(wattHours / 1000).toFixed(2)} kWh`;
}

export function duration(seconds: number): string {
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  const whole = Math.round(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  if (hours >= 48) return `${Math.floor(hours / 24)} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes} min`;
  return minutes > 0 ? `${minutes} min ${whole % 60} s` : `${whole} s`;
}

/** Formats a time in the browser's time zone. Today's date is left out unless `dated` is set. */
export function timeText(time: string | number, dated = false): string {
  const date = new Date(time);
  const today = !dated && date.toDateString() === new Date().toDateString();
  const day = today ? undefined : "medium";
  return date.toLocaleString(undefined, { dateStyle: day, timeStyle: "medium", hourCycle: "h23" });
}

/** Formats a date and a time in the browser's time zone, and names that zone. */
export const zonedTimeText = (time: string): string =>
  new Date(time).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "long",
    hourCycle: "h23",
  });

/** Rewrites the RFC 3339 times in one of the API's sentences for the browser's time zone. */
export const withLocalTimes = (text: string): string =>
  text.replace(/\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z/g, zonedTimeText);

/** Formats a number of hours without its unit, with as many digits as the commands print. */
export function hours(value: number | null | undefined): string {
  if (value === null || value === undefined) return ABSENT;
  if (value === 0 || value >= 1000) return count(Math.round(value));
  return value.toFixed(value < 1 ? 4 : 2);
}

const UNITS: [string, (value: number) => string][] = [
  ["_bytes_per_second", (value) => `${bytes(value)}/s`],
  ["_bytes", bytes],
  ["_ratio", percent],
  ["_celsius", (value) => `${Math.round(value)} °C`],
  ["_watts", (value) => `${Math.round(value)} W`],
  ["_joules", energy],
  ["_hertz", (value) => `${Math.round(value / 1e6)} MHz`],
  ["_seconds", duration],
  ["_rpm", (value) => `${Math.round(value)} rpm`],
];

/** Formats a value in the unit with which the metric's key ends. */
export function quantity(key: string, value: number | null | undefined): string {
  if (value === null || value === undefined) return ABSENT;
  return (UNITS.find(([suffix]) => key.endsWith(suffix))?.[1] ?? count)(value);
}

export function gpuName(gpu: Pick<GpuIdentity, "index" | "uuid">): string {
  if (gpu.uuid === "") return "Node"; // An event about the node itself names no GPU.
  return gpu.index === null ? gpu.uuid.slice(0, 12) : `GPU ${gpu.index}`;
}

export const partitionName = (part: PartitionIdentity): string =>
  `${part.profile ?? "part"} #${part.gpu_instance ?? "?"}`;

// A node's name can be a plain word too, and starts the server's messages about that node.
const FIRST_WORD = /^[a-z](?=[a-z]*[ ;,:'])(?![a-z]* (is down|does not answer))/;

/** Adds a full stop, and capitalises the first word unless it may be a name, such as gpu01. */
export const sentence = (text: string): string =>
  `${text.replace(FIRST_WORD, (first) => first.toUpperCase())}.`;
