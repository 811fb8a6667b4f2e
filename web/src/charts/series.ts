// Resamples a history's points onto one time grid for a chart. Times are seconds since 1970.

import { gpuName, partitionName } from "../format";
import type { History, Point } from "../../generated/documents";

const MAX_STEPS = 600;

/** The part of a history that charts draw. */
export type Series = Pick<History, "resolution" | "gpus">;

export interface Span {
  from: number;
  to: number;
}

export interface Line {
  label: string;
  gpu: string;
  /** The position of the line's colour in the palette. */
  hue: number;
  values: (number | null)[];
  /** The highest value, and the span in which it occurred. */
  peak: (Span & { value: number }) | null;
}

export interface Plot {
  times: number[];
  lines: Line[];
}

/** The GPUs of a history that spans several nodes have labels that name their nodes. */
export const lineName = (gpu: History["gpus"][number] & { label?: string }): string =>
  gpu.label ?? gpuName(gpu);

export const seconds = (time: string): number => Date.parse(time) / 1000;

/** Returns a document's period as a span, which is never empty. */
export const spanOf = ({ start, end }: { start: string; end: string }): Span => ({
  from: seconds(start),
  to: Math.max(seconds(end), seconds(start) + 0.1),
});

/** Moves the span inside the bounds, and shortens it only if it is longer than the bounds. */
export function clampSpan(span: Span, bounds: Span): Span {
  const length = Math.min(span.to - span.from, bounds.to - bounds.from);
  const to = Math.min(Math.max(span.to, bounds.from + length), bounds.to);
  return { from: to - length, to };
}

function pointsOf(history: Series): Point[][] {
  return history.gpus.flatMap((gpu) => [gpu.points, ...gpu.partitions.map((part) => part.points)]);
}

/** Returns the grid's step: the median length of a point, unless that would give too many steps. */
function stepOf(history: Series, { from, to }: Span): number {
  const some = pointsOf(history).flatMap((points) => points.slice(-21));
  const lengths = some.map(({ start, end }) => seconds(end) - seconds(start)).sort((a, b) => a - b);
  const median = Math.min(lengths[lengths.length >> 1] ?? 1, (to - from) / 20);
  return Math.max(Math.round(median * 10) / 10, (to - from) / MAX_STEPS, 0.01);
}

/**
 * Gives each step its mean, or null if it has no reading. Memory gets its maximum instead, because
 * the peak is what makes a program run out of memory.
 */
function resample(points: Point[], key: string, span: Span, times: number[], step: number) {
  const highest = key.endsWith("_bytes");
  const origin = (times[0] ?? 0) - step / 2;
  const cells = times.map(() => ({ weight: 0, sum: 0, max: 0 }));
  let peak: Line["peak"] = null;
  for (const point of points) {
    const statistic = point.metrics[key];
    const [start, end] = [
      Math.max(seconds(point.start), span.from),
      Math.min(seconds(point.end), span.to),
    ];
    if (!statistic || end <= start) continue;
    if (!peak || statistic.max > peak.value) peak = { from: start, to: end, value: statistic.max };
    for (let i = Math.floor((start - origin) / step); origin + i * step < end; i++) {
      const cell = cells[i];
      if (!cell) continue;
      const overlap = Math.min(end, origin + (i + 1) * step) - Math.max(start, origin + i * step);
      cell.weight += overlap;
      cell.sum += overlap * statistic.mean;
      cell.max = Math.max(cell.max, statistic.max);
    }
  }
  const values = cells.map(({ weight, sum, max }) =>
    weight > 0 ? (highest ? max : sum / weight) : null,
  );
  return { values, peak };
}

/** Returns a line for each GPU. A GPU that lacks the metric gets a line for each partition. */
export function plot(history: Series, key: string, span: Span): Plot {
  const step = stepOf(history, span);
  const first = Math.floor(span.from / step);
  const times = Array.from(
    { length: Math.ceil(span.to / step) - first },
    (_, i) => (first + i + 0.5) * step,
  );
  const lines = history.gpus.flatMap((gpu, hue) => {
    const line = (label: string, points: Point[], shift: number): Line => ({
      label,
      gpu: gpu.uuid,
      hue: hue + shift,
      ...resample(points, key, span, times, step),
    });
    const whole = line(lineName(gpu), gpu.points, 0);
    if (whole.peak) return [whole];
    return gpu.partitions.map((part, nth) =>
      line(`${lineName(gpu)} ${partitionName(part)}`, part.points, nth),
    );
  });
  return { times, lines: lines.filter(({ peak }) => peak) };
}
