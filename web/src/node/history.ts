// The agent's history: a stretch that ends now and moves on, or one that the reader has zoomed to.

import { Board, CHARTED } from "../charts/board";
import { type Span, seconds } from "../charts/series";
import { button } from "../dom";
import { sentence } from "../frame";
import { type Ask, type Parameters, poll } from "../http";
import type { History, Point } from "../shapes";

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

export class HistoryView {
  readonly element: HTMLElement;
  private readonly board: Board;
  private readonly ranges: [HTMLElement, number][];
  private asking = new AbortController();
  private length = RANGES["5 min"];
  /** On the agent's clock, which need not be the browser's. */
  private now = Infinity;

  /** With a `fixed` span it is of that, and of those GPUs, as for a job. */
  constructor(
    private readonly ask: Ask,
    signal: AbortSignal,
    private readonly fixed?: { span: Span; gpu: string },
  ) {
    const choose = (length: number) => () => {
      this.length = length;
      this.zoom(null);
    };
    const offered = fixed ? { "Whole job": 0 } : RANGES;
    this.ranges = Object.entries(offered).map(([label, length]) => [
      button(label, choose(length)),
      length,
    ]);
    this.board = new Board(
      (span) => this.zoom(span),
      signal,
      this.ranges.map(([element]) => element),
    );
    this.element = this.board.element;
    signal.addEventListener("abort", () => this.asking.abort());
    this.zoom(null);
  }

  private zoom(wanted: Span | null): void {
    this.asking.abort();
    this.asking = new AbortController();
    for (const [element, length] of this.ranges)
      element.ariaPressed = String(!wanted && (length === 0 || length === this.length));
    const span = wanted ?? this.fixed?.span;
    if (!span) {
      this.follow(this.length);
      return;
    }
    const ahead = Math.max(span.to - this.now, 0);
    const past = { from: Math.max(span.from - ahead, 0), to: span.to - ahead };
    this.keep(
      COARSE_MS,
      () => this.fetch({ since: iso(past.from), until: iso(past.to) }),
      () => past,
    );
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

  private fetch(parameters: Parameters): Promise<History> {
    const metric = Object.keys(CHARTED).join();
    return this.ask("history", {
      ...parameters,
      metric,
      ...(this.fixed && { gpu: this.fixed.gpu }),
    });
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
