// The agent's history: a stretch that ends now and moves on, or one that the reader has zoomed to.

import { Board, CHARTED } from "../charts/board";
import { type Span, seconds, spanOf, within } from "../charts/series";
import { button } from "../dom";
import { sentence } from "../format";
import { type Ask, type Parameters, poll } from "../http";
import type { History, Job, Point } from "../shapes";
import { narrowed } from "../summary";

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

const iso = (time: number): string => new Date(time * 1000).toISOString();

/** Adds the older points that the newer document does not reach back to. */
function joined(older: History, newer: History, from: number): History {
  const before = new Map(
    older.gpus.flatMap((gpu) => [gpu, ...gpu.partitions]).map(({ uuid, points }) => [uuid, points]),
  );
  const extend = <Device extends { uuid: string; points: Point[] }>(device: Device): Device => {
    const seam = device.points[0]?.start ?? newer.end;
    const kept = (before.get(device.uuid) ?? []).filter(
      ({ start, end }) => start < seam && seconds(end) > from,
    );
    return { ...device, points: [...kept, ...device.points] };
  };
  return {
    ...newer,
    gpus: newer.gpus.map((gpu) => ({ ...extend(gpu), partitions: gpu.partitions.map(extend) })),
  };
}

const between = ({ from, to }: Span): Parameters => ({ since: iso(from), until: iso(to) });

/** It takes in the stored minutes at the span's two ends, unless they reach outside the job. */
function withinJob(job: Job, { from, to }: Span): Parameters {
  const whole = spanOf(job);
  return {
    since: from - 60 > whole.from ? iso(from - 60) : job.start,
    until: job.end === job.start ? iso(whole.to) : to + 60 < whole.to ? iso(to + 60) : job.end,
    exact: "true",
  };
}

export class HistoryView {
  readonly element: HTMLElement;
  private readonly board: Board;
  private readonly ranges: [HTMLElement, number][];
  private asking = new AbortController();
  private length = RANGES["5 min"];
  private zoomed = false;
  /** On the agent's clock, which need not be the browser's. */
  private now = Infinity;

  /** With a `job` it is of its time and its devices. */
  constructor(
    private readonly ask: Ask,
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
    this.board = new Board(
      (span) => this.zoom(span),
      signal,
      this.ranges.map(([element]) => element),
    );
    this.element = this.board.element;
    signal.addEventListener("abort", () => this.asking.abort());
    this.zoom(null);
  }

  /** One that runs grows. */
  setJob(job: Job): void {
    const grown = job.end !== this.job?.end;
    this.job = job;
    if (grown && !this.zoomed) this.zoom(null);
  }

  private zoom(wanted: Span | null): void {
    this.asking.abort();
    this.asking = new AbortController();
    this.zoomed = wanted !== null;
    for (const [element, length] of this.ranges)
      element.ariaPressed = String(!wanted && length === this.length);
    const bounds = this.job ? spanOf(this.job) : { from: this.now - RANGES["30 d"], to: this.now };
    const span = wanted ? within(wanted, bounds) : bounds;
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

  /** At full resolution it asks only for what is new. */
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
      return (last = recent ? joined(recent, fresh, seconds(fresh.time) - length) : fresh);
    };
    this.keep(LIVE_MS, next, () => ({ from: this.now - length, to: this.now }));
  }

  private async fetch(parameters: Parameters): Promise<History> {
    const history = await this.ask<History>("history", {
      ...parameters,
      metric: Object.keys(CHARTED).join(),
    });
    return this.job ? narrowed(history, this.job) : history;
  }

  private keep(everyMs: number, ask: () => Promise<History>, span: () => Span): void {
    poll({
      signal: this.asking.signal,
      everyMs,
      ask,
      show: (history) => {
        this.now = seconds(history.time);
        this.board.show(history, span());
      },
      // The frame says so when there is no answer at all.
      fail: ({ status, message }) => {
        if (status > 0) this.board.fail(sentence(message));
      },
    });
  }
}
