// A chart of one metric over time, which marks each line's peak.

import uPlot from "uplot";
import { h, update } from "../dom";
import { duration, timeText, quantity } from "../format";
import { metricLabel } from "../tooltips";
import { colour, onThemeChange } from "../theme";
import { followDrag } from "./drag";
import type { Line, Plot, Span } from "./series";

const HEIGHT = 190;
const HUES = 8;
const MAX_READOUT_LINES = 12;
const BYTE_STEPS = Array.from({ length: 26 }, (_, power) => 2 ** (power + 20));

export const hueOf = (position: number): string => `hue${position % HUES}`;

export function swatch(position: number): HTMLElement {
  const dot = h("span", "swatch");
  dot.style.background = `var(--${hueOf(position)})`;
  return dot;
}

function when({ from, to }: Span): string {
  return to - from < 5
    ? timeText(to * 1000)
    : `in the ${duration(to - from)} from ${timeText(from * 1000)}`;
}

function timeLabels(_: uPlot, times: number[], _axis: number, _space: number, step: number) {
  const day = { month: "short", day: "numeric" } as const;
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
  const fractionalSecondDigits = step < 1 ? 1 : undefined;
  const shape: Intl.DateTimeFormatOptions =
    step >= 86400
      ? day
      : step >= 60
        ? clock
        : { ...clock, second: "2-digit", fractionalSecondDigits };
  return times.map((time) => new Date(time * 1000).toLocaleString(undefined, shape));
}

export class Chart {
  readonly element: HTMLElement;
  private readonly caption = h("span", "peak");
  private readonly readout = h("div", { class: "readout", hidden: true });
  private readonly area = h("div", "plot");
  private graph: uPlot | undefined;
  private data: Plot = { times: [], lines: [] };
  private span: Span = { from: 0, to: 1 };

  constructor(
    readonly key: string,
    title: string,
    onZoom: (span: Span | null) => void,
    signal: AbortSignal,
  ) {
    const heading = h("figcaption", {}, metricLabel(key, title), this.caption);
    this.element = h(
      "figure",
      { class: "panel", "data-chart": key, hidden: true },
      heading,
      this.area,
      this.readout,
    );
    const sizes = new ResizeObserver(() =>
      this.graph?.setSize({ width: this.area.clientWidth, height: HEIGHT }),
    );
    sizes.observe(this.area);
    this.area.addEventListener("mousedown", (down) => followDrag(down, () => this.graph, onZoom));
    this.area.addEventListener("dblclick", () => onZoom(null));
    onThemeChange(() => this.rebuild(), signal);
    signal.addEventListener("abort", () => {
      sizes.disconnect();
      this.graph?.destroy();
    });
  }

  show(data: Plot, span: Span): void {
    const lineIds = ({ lines }: Plot) => lines.map(({ label, hue }) => `${label} ${hue}`).join();
    const same = lineIds(data) === lineIds(this.data);
    [this.data, this.span] = [data, span];
    this.element.hidden = data.lines.length === 0;
    const top = this.highest();
    const where = top?.peak && ` · ${top.label} · ${when(top.peak)}`;
    update(
      this.caption,
      top?.peak && ["peak ", h("b", {}, quantity(this.key, top.peak.value)), where],
    );
    if (same) this.graph?.setData(this.columns());
    else this.rebuild();
  }

  private highest(): Line | undefined {
    return this.data.lines.toSorted((a, b) => (b.peak?.value ?? 0) - (a.peak?.value ?? 0))[0];
  }

  private columns(): uPlot.AlignedData {
    return [this.data.times, ...this.data.lines.map(({ values }) => values)];
  }

  private ceiling(): number {
    const peak = this.highest()?.peak?.value ?? 0;
    if (this.key.endsWith("_ratio")) return 1.04;
    return Math.max(peak * 1.12, this.key.endsWith("_bytes") ? 2 ** 23 : 10);
  }

  private rebuild(): void {
    this.graph?.destroy();
    this.graph = undefined;
    if (this.element.hidden) return;
    const rules = { stroke: colour("line"), width: 1 };
    const axis = {
      stroke: colour("quiet"),
      grid: rules,
      ticks: { show: false },
      font: "11px system-ui",
    };
    const strokes = this.data.lines.map(({ hue }) => colour(hueOf(hue)));
    const options: uPlot.Options = {
      width: this.area.clientWidth,
      height: HEIGHT,
      legend: { show: false },
      cursor: {
        y: false,
        sync: { key: "time" },
        bind: { mousedown: () => null },
        points: { size: 6 },
      },
      scales: {
        x: { range: () => [this.span.from, this.span.to] },
        y: { range: () => [0, this.ceiling()] },
      },
      axes: [
        { ...axis, size: 26, space: 60, values: timeLabels },
        {
          ...axis,
          size: 60,
          values: (_, values) => values.map((value) => quantity(this.key, value)),
          ...(this.key.endsWith("_bytes") && { incrs: BYTE_STEPS }),
        },
      ],
      series: [
        {},
        ...strokes.map((stroke) => ({
          stroke,
          width: 1.5,
          points: { show: hasOneValue, size: 4, fill: stroke },
        })),
      ],
      hooks: {
        draw: [(graph) => this.markPeaks(graph, strokes)],
        setCursor: [(graph) => this.read(graph)],
      },
    };
    this.graph = new uPlot(options, this.columns(), this.area);
  }

  /** A peak can lie above its line, because the line shows means. */
  private markPeaks(graph: uPlot, strokes: string[]): void {
    const { ctx } = graph;
    const top = this.highest();
    ctx.save();
    this.data.lines.forEach((line, nth) => {
      if (!line.peak) return;
      const [x, y] = [
        graph.valToPos((line.peak.from + line.peak.to) / 2, "x", true),
        graph.valToPos(line.peak.value, "y", true),
      ];
      const size = (line === top ? 5.5 : 3) * devicePixelRatio;
      ctx.fillStyle = strokes[nth] ?? "";
      ctx.fill(new Path2D(`M${x} ${y}l${-size} ${-1.5 * size}h${2 * size}z`));
    });
    ctx.restore();
  }

  private read(graph: uPlot): void {
    const { idx, left = 0 } = graph.cursor;
    const time = this.data.times[idx ?? -1];
    this.readout.hidden = time === undefined || !this.area.matches(":hover");
    if (time === undefined) return;
    const rows = this.data.lines.map((line) => ({ ...line, value: line.values[idx ?? -1] }));
    if (rows.length > MAX_READOUT_LINES) rows.sort((a, b) => (b.value ?? -1) - (a.value ?? -1));
    update(
      this.readout,
      h("div", "quiet", timeText(time * 1000)),
      rows
        .slice(0, MAX_READOUT_LINES)
        .map(({ hue, label, value }) =>
          h("div", {}, swatch(hue), label, h("b", {}, quantity(this.key, value))),
        ),
    );
    this.readout.classList.toggle("left", left > graph.over.clientWidth / 2);
  }
}

/** A line with only one value would be invisible, so such a value is drawn as a dot. */
function hasOneValue(graph: uPlot, series: number): boolean {
  return Array.from(graph.data[series] ?? []).filter((value) => value !== null).length === 1;
}
