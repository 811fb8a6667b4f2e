// Charts an agent's history, either for a moving span that ends now or for a span that the user has
// zoomed to.

import { ChartPanel, CHARTED_METRICS } from "../charts/panel";
import { type Span, seconds, spanOf, clampSpan } from "../charts/series";
import { button } from "../dom";
import { type ApiClient, type Query, poll } from "../http";
import type { History, Job, Point } from "../../generated/documents";
import { historyOfWorkload } from "../summary";
import { advice } from "../widgets";

const RANGES = {
  "5 min": 300,
  "15 min": 900,
  "1 h": 3600,
  "24 h": 86400,
  "7 d": 604800,
  "30 d": 2592000,
};
const LIVE_MS = 2000;
const COARSE_MS = 30000;
const OVERLAP_SECONDS = 10;

export const iso = (time: number): string => new Date(time * 1000).toISOString();

/** Adds the older points that the newer document does not reach back to. */
function mergeHistory(older: History, newer: History, from: number): History {
  const before = new Map(
    older.gpus.flatMap((gpu) => [gpu, ...gpu.partitions]).map(({ uuid, points }) => [uuid, points]),
  );
  const extend = <Device extends { uuid: string; points: Point[] }>(device: Device): Device => {
    const boundary = device.points[0]?.start ?? newer.end;
    const kept = (before.get(device.uuid) ?? []).filter(
      ({ start, end }) => start < boundary && seconds(end) > from,
    );
    return { ...device, points: [...kept, ...device.points] };
  };
  return {
    ...newer,
    gpus: newer.gpus.map((gpu) => ({ ...extend(gpu), partitions: gpu.partitions.map(extend) })),
  };
}

export const CHARTED_KEYS = Object.keys(CHARTED_METRICS).join();

type Period = Pick<Job, "start" | "end">;

const between = ({ from, to }: Span): Query => ({ since: iso(from), until: iso(to) });

/** Returns a query that includes the stored minutes at the span's ends, if they lie in the job. */
export function withinJob(job: Period, { from, to }: Span): Query {
  const whole = spanOf(job);
  return {
    since: from - 60 > whole.from ? iso(from - 60) : job.start,
    until: job.end === job.start ? iso(whole.to) : to + 60 < whole.to ? iso(to + 60) : job.end,
    exact: "true",
  };
}

export class HistoryView {
  readonly element: HTMLElement;
  private readonly panel: ChartPanel;
  private readonly ranges: [HTMLElement, number][];
  private polling = new AbortController();
  private length = RANGES["5 min"];
  private zoomed = false;
  /** The time on the agent's clock, which can differ from the browser's. */
  private now = Infinity;

  /** If `job` is given, the view shows only the job's period and devices. */
  constructor(
    private readonly get: ApiClient,
    signal: AbortSignal,
    private job?: Job,
  ) {
    const offered = job ? { "Whole job": this.length } : RANGES;
    this.ranges = Object.entries(offered).map(([label, length]) => {
      const choose = () => {
        this.length = length;
        this.zoom(null);
      };
      return [button(label, choose), length];
    });
    this.panel = new ChartPanel(
      (span) => this.zoom(span),
      signal,
      this.ranges.map(([element]) => element),
    );
    this.element = this.panel.element;
    signal.addEventListener("abort", () => this.polling.abort());
    this.zoom(null);
  }

  /** Updates the job, whose period grows while it runs. */
  setJob(job: Job): void {
    const grown = job.end !== this.job?.end;
    const isNewRun = job.start !== this.job?.start;
    this.job = job;
    if (isNewRun || (grown && !this.zoomed)) this.zoom(null);
  }

  private zoom(wanted: Span | null): void {
    this.polling.abort();
    this.polling = new AbortController();
    this.zoomed = wanted !== null;
    for (const [element, length] of this.ranges)
      element.ariaPressed = String(!wanted && length === this.length);
    const bounds = this.job ? spanOf(this.job) : { from: this.now - RANGES["30 d"], to: this.now };
    const span = wanted ? clampSpan(wanted, bounds) : bounds;
    if (!this.job && (!wanted || span.to >= this.now)) {
      this.follow(wanted ? Math.ceil(span.to - span.from) : this.length);
    } else {
      this.keep(
        COARSE_MS,
        () => this.fetch(this.job ? withinJob(this.job, span) : between(span)),
        () => span,
      );
    }
  }

  /** Shows the last `length` seconds. At full resolution, each request asks only for new points. */
  private follow(length: number): void {
    let last: History | undefined;
    let lastAt = 0;
    const next = async () => {
      if (last && last.resolution !== "full" && Date.now() - lastAt < COARSE_MS) return last;
      const recent =
        last?.resolution === "full" && Date.now() - lastAt < COARSE_MS ? last : undefined;
      const fresh = await this.fetch({
        since: recent ? iso(seconds(recent.time) - OVERLAP_SECONDS) : `${length}s`,
      });
      lastAt = Date.now();
      return (last = recent ? mergeHistory(recent, fresh, seconds(fresh.time) - length) : fresh);
    };
    this.keep(LIVE_MS, next, () => ({ from: this.now - length, to: this.now }));
  }

  private async fetch(parameters: Query): Promise<History> {
    const history = await this.get<History>("history", {
      ...parameters,
      metric: CHARTED_KEYS,
    });
    return this.job ? historyOfWorkload(history, this.job) : history;
  }

  private keep(everyMs: number, get: () => Promise<History>, span: () => Span): void {
    poll({
      signal: this.polling.signal,
      everyMs,
      get,
      show: (history) => {
        this.now = seconds(history.time);
        this.panel.show(history, span());
      },
      // If there is no response at all, the frame shows the warning.
      fail: ({ status, message }) => {
        if (status > 0) this.panel.fail(advice(message));
      },
    });
  }
}
