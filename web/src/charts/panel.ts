// A panel with a chart for each metric, a legend that selects a GPU, and buttons that zoom.

import { type Child, button, h, update } from "../dom";
import { timeText } from "../format";
import { empty } from "../widgets";
import { Chart, swatch } from "./chart";
import { type Series, type Span, lineName, plot } from "./series";

export const CHARTED_METRICS = {
  utilization_ratio: "Utilization",
  memory_used_bytes: "Memory used",
  power_watts: "Power",
  temperature_celsius: "Temperature",
  hotspot_temperature_celsius: "Hot spot",
  sm_active_ratio: "SM activity",
  tensor_active_ratio: "Tensor activity",
};

const MIN_SPAN_SECONDS = 2;

export class ChartPanel {
  readonly element: HTMLElement;
  private readonly charts: Chart[];
  private readonly legend = h("div", {
    class: "controls",
    role: "group",
    "aria-label": "GPUs shown",
  });
  private readonly caption = h("p", "quiet span");
  private readonly nothing = h("div");
  private chosen: string | undefined;
  private shown: { history: Series; span: Span } | undefined;

  /** `onZoom` receives null when the user goes back to the default span. */
  constructor(onZoom: (span: Span | null) => void, signal: AbortSignal, ...controls: Child[]) {
    const zoom = (span: Span | null) =>
      onZoom(span && { from: span.from, to: Math.max(span.to, span.from + MIN_SPAN_SECONDS) });
    const move = (label: string, name: string, start: number, end: number) => {
      const onClick = () => {
        if (!this.shown) return;
        const { from, to } = this.shown.span;
        zoom({ from: from + start * (to - from), to: from + end * (to - from) });
      };
      return button(label, onClick, { "aria-label": name, title: name });
    };
    const moves = [
      move("←", "Earlier", -0.5, 0.5),
      move("+", "Zoom in", 0.5, 1),
      move("−", "Zoom out", -1, 1),
      move("→", "Later", 0.5, 1.5),
    ];
    this.charts = Object.entries(CHARTED_METRICS).map(
      ([key, title]) => new Chart(key, title, zoom, signal),
    );
    this.legend.addEventListener("click", ({ target }) => this.choose(target));
    this.element = h(
      "div",
      {},
      h("div", "toolbar", h("div", "controls", controls), h("div", "controls", moves), this.legend),
      this.nothing,
      h(
        "div",
        "charts",
        this.charts.map(({ element }) => element),
      ),
      this.caption,
    );
  }

  show(history: Series, span: Span): void {
    this.shown = { history, span };
    if (!history.gpus.some(({ uuid }) => uuid === this.chosen)) this.chosen = undefined;
    for (const chart of this.charts) {
      const { times, lines } = plot(history, chart.key, span);
      chart.show({ times, lines: lines.filter(({ gpu }) => gpu === (this.chosen ?? gpu)) }, span);
    }
    const chips = history.gpus.map((gpu, nth) =>
      h(
        "button",
        { "data-gpu": gpu.uuid, "aria-pressed": String(gpu.uuid === this.chosen) },
        swatch(nth),
        lineName(gpu),
      ),
    );
    update(this.legend, chips.length > 1 && chips);
    update(
      this.nothing,
      this.charts.every(({ element }) => element.hidden) && empty("No readings in this span"),
    );
    const resolution = history.resolution === "full" ? "" : `, by the ${history.resolution}`;
    update(
      this.caption,
      `${timeText(span.from * 1000, true)} to ${timeText(span.to * 1000, true)}${resolution}. Triangles mark peaks. Drag to zoom, and double-click to go back.`,
    );
  }

  fail(message: Child): void {
    this.shown = undefined;
    for (const chart of this.charts) chart.show({ times: [], lines: [] }, { from: 0, to: 1 });
    update(this.nothing, empty("There is no history to show", message));
    update(this.caption);
  }

  private choose(target: EventTarget | null): void {
    const gpu = target instanceof Element ? target.closest("button")?.dataset.gpu : undefined;
    if (!gpu || !this.shown) return;
    this.chosen = gpu === this.chosen ? undefined : gpu;
    this.show(this.shown.history, this.shown.span);
  }
}
