// History's points, put on one grid of time for a chart. Times are seconds since 1970.

import { gpuName, partName } from "../format";
import type { History, Point } from "../shapes";

const MOST_STEPS = 600;

export interface Span {
  from: number;
  to: number;
}

export interface Line {
  label: string;
  gpu: string;
  /** Which of the palette's colours. */
  hue: number;
  values: (number | null)[];
  /** It fell somewhere in its span. */
  peak: (Span & { value: number }) | null;
}

export interface Plot {
  times: number[];
  lines: Line[];
}

export const seconds = (time: string): number => Date.parse(time) / 1000;

/** Never of no length. */
export const spanOf = ({ start, end }: { start: string; end: string }): Span => ({
  from: seconds(start),
  to: Math.max(seconds(end), seconds(start) + 0.1),
});

/** Moved inside the bounds, and shortened only if it is longer than they are. */
export function within(span: Span, bounds: Span): Span {
  const length = Math.min(span.to - span.from, bounds.to - bounds.from);
  const to = Math.min(Math.max(span.to, bounds.from + length), bounds.to);
  return { from: to - length, to };
}

function pointsOf(history: History): Point[][] {
  return history.gpus.flatMap((gpu) => [gpu.points, ...gpu.partitions.map((part) => part.points)]);
}

/** The length of a usual point, unless that would make too many. */
function stepOf(history: History, { from, to }: Span): number {
  const some = pointsOf(history).flatMap((points) => points.slice(-21));
  const lengths = some.map(({ start, end }) => seconds(end) - seconds(start)).sort((a, b) => a - b);
  const usual = Math.min(lengths[lengths.length >> 1] ?? 1, (to - from) / 20);
  return Math.max(Math.round(usual * 10) / 10, (to - from) / MOST_STEPS, 0.01);
}

/** Memory is drawn at its highest, since that is what runs out. A step with no reading is a gap. */
function trace(points: Point[], key: string, span: Span, times: number[], step: number) {
  const highest = key.endsWith("_bytes");
  const origin = (times[0] ?? 0) - step / 2;
  const cells = times.map(() => ({ weight: 0, sum: 0, most: 0 }));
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
      cell.most = Math.max(cell.most, statistic.max);
    }
  }
  const values = cells.map(({ weight, sum, most }) =>
    weight > 0 ? (highest ? most : sum / weight) : null,
  );
  return { values, peak };
}

/** A line for each GPU that has the metric, and otherwise for each of its partitions that has. */
export function plot(history: History, key: string, span: Span): Plot {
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
      ...trace(points, key, span, times, step),
    });
    const whole = line(gpuName(gpu), gpu.points, 0);
    if (whole.peak) return [whole];
    return gpu.partitions.map((part, nth) =>
      line(`${gpuName(gpu)} ${partName(part)}`, part.points, nth),
    );
  });
  return { times, lines: lines.filter(({ peak }) => peak) };
}
