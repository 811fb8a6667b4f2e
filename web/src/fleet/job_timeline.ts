// One set of charts for all of a job's GPUs. Each node is asked for its history through the server.
// Where that is not possible, the coarse timeline in the job's record stands in for it.

import { ChartPanel } from "../charts/panel";
import { type Span, clampSpan, seconds, spanOf } from "../charts/series";
import { button, h, update } from "../dom";
import { type ApiClient, RequestError, poll } from "../http";
import { CHARTED_KEYS, iso, withinJob } from "../node/history";
import { CHARTS_CAVEAT, deviceName } from "../summary";
import { advice } from "../widgets";
import type { DeviceUsage, FleetJob, History, Point } from "../../generated/documents";

const MAX_NODES_ASKED = 16;
/** The most points to fetch from all nodes together. */
const MAX_POINTS = 20000;
const STEP_SECONDS = { full: 1, minute: 60, hour: 3600, day: 86400 };
const RECORDED = "The coarse timeline from the job's record is drawn in its place.";

type Part = FleetJob["parts"][number];
type Resolution = History["resolution"];

interface NodeAnswer {
  part: Part;
  history?: History;
  /** Why the node could not be asked. */
  problem?: string;
}

function recordedPoints({ timeline }: DeviceUsage, part: Part): Point[] {
  if (!timeline) return [];
  const { from, to } = spanOf(part);
  const {
    step_seconds: step,
    peak_memory_bytes: memory_used_bytes,
    utilization_ratio,
    sm_active_ratio,
    power_watts,
  } = timeline;
  const lists = Object.entries({
    memory_used_bytes,
    utilization_ratio,
    sm_active_ratio,
    power_watts,
  });
  return timeline.seconds.map((covered, nth) => ({
    start: iso(from + nth * step),
    end: iso(Math.min(from + (nth + 1) * step, to)),
    seconds: covered,
    energy_joules: null,
    metrics: Object.fromEntries(
      lists.flatMap(([key, values]) => {
        const value = values[nth] ?? null;
        return value === null ? [] : [[key, { min: value, mean: value, max: value }]];
      }),
    ),
  }));
}

/** Returns the finest resolution that keeps all the nodes' answers together small. */
function resolutionFor(job: FleetJob, { from, to }: Span): Resolution {
  const shortestStep = ((to - from) * job.gpu_count) / MAX_POINTS;
  return (
    (["full", "minute", "hour"] as const).find((each) => STEP_SECONDS[each] >= shortestStep) ??
    "day"
  );
}

const hasReadings = (points: Point[]): boolean =>
  points.some(({ metrics }) => Object.keys(metrics).length > 0);

export class JobTimeline {
  readonly element: HTMLElement;
  private readonly panel: ChartPanel;
  private readonly problems = h("div");
  private polling = new AbortController();
  private zoomed = false;

  constructor(
    private readonly get: ApiClient,
    signal: AbortSignal,
    private job: FleetJob,
  ) {
    this.panel = new ChartPanel(
      (span) => this.zoom(span),
      signal,
      button("Whole job", () => this.zoom(null)),
    );
    this.element = h(
      "div",
      "job-timeline",
      this.problems,
      this.panel.element,
      h("p", "quiet", CHARTS_CAVEAT),
    );
    signal.addEventListener("abort", () => this.polling.abort());
    this.zoom(null);
  }

  setJob(job: FleetJob): void {
    const before = this.job;
    this.job = job;
    if (job.start !== before.start || (job.state !== before.state && !this.zoomed)) this.zoom(null);
  }

  private zoom(wanted: Span | null): void {
    this.polling.abort();
    this.polling = new AbortController();
    this.zoomed = wanted !== null;
    poll({
      signal: this.polling.signal,
      everyMs: 30000,
      get: async () => {
        const { job } = this;
        // The record of a running job can be minutes old, but its nodes' history is not.
        const end =
          job.state === "running" ? iso(Math.max(Date.now() / 1000, seconds(job.end))) : job.end;
        const whole = spanOf({ start: job.start, end });
        const span = clampSpan(wanted ?? whole, whole);
        const answers = await Promise.all(job.parts.map((part) => this.ask(part, end, span)));
        return { job, span, answers };
      },
      show: ({ job, span, answers }) => {
        this.show(job, span, answers);
        // The past does not change, so the nodes need not be asked again.
        if (job.state !== "running" && !answers.some(({ problem }) => problem))
          this.polling.abort();
      },
      fail: () => undefined,
    });
  }

  private async ask(part: Part, jobEnd: string, span: Span): Promise<NodeAnswer> {
    const { job } = this;
    const period = { start: part.start, end: part.state === "running" ? jobEnd : part.end };
    const own = spanOf(period);
    const resolution = resolutionFor(job, span);
    const gpus = job.gpus.filter(({ node }) => node === part.node);
    const recordIsFiner = gpus.every(
      ({ timeline }) => timeline && timeline.step_seconds < STEP_SECONDS[resolution],
    );
    if (
      job.parts.length > MAX_NODES_ASKED ||
      recordIsFiner ||
      own.to <= span.from ||
      own.from >= span.to
    )
      return { part };
    try {
      const history = await this.get<History>(`nodes/${encodeURIComponent(part.node)}/history`, {
        ...withinJob(period, span),
        gpu: gpus.map(({ uuid }) => uuid).join(),
        metric: CHARTED_KEYS,
        ...(resolution !== "full" && { resolution }),
      });
      return { part, history };
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      return { part, problem: error.message };
    }
  }

  private show(job: FleetJob, span: Span, answers: NodeAnswer[]): void {
    const recorded = new Set<string>();
    const gpus = answers.flatMap(({ part, history }) => {
      const devices = history?.gpus.flatMap((gpu) => [gpu, ...gpu.partitions]) ?? [];
      // In a zoomed span, a lack of readings is a gap that the coarse timeline would hide.
      const useHistory =
        history && (this.zoomed || devices.some(({ points }) => hasReadings(points)));
      if (history && !useHistory) recorded.add(part.node);
      const pointsOf = (device: DeviceUsage & { uuid: string }): Point[] => {
        if (!useHistory) return recordedPoints(device, part);
        return devices.find(({ uuid }) => uuid === device.uuid)?.points ?? [];
      };
      return job.gpus
        .filter(({ node }) => node === part.node)
        .map((gpu) => ({
          ...gpu,
          // Cards that have no UUID of their own can get the same one on different nodes.
          uuid: `${gpu.node} ${gpu.uuid}`,
          label: deviceName(gpu),
          // If the job held only partitions of the GPU, the GPU has no metrics of its own.
          points:
            gpu.partitions.length > 0 && Object.keys(gpu.metrics).length === 0 ? [] : pointsOf(gpu),
          partitions: gpu.partitions.map((each) => ({ ...each, points: pointsOf(each) })),
        }));
    });
    const answered = answers.find(({ history }) => history)?.history;
    this.panel.show({ resolution: answered?.resolution ?? "full", gpus }, span);
    update(
      this.problems,
      answers.map(
        ({ part, problem }) =>
          problem &&
          h(
            "p",
            "finding warning",
            `${part.node} could not be asked for its history. `,
            advice(problem),
            ` ${RECORDED}`,
          ),
      ),
      recorded.size > 0 &&
        h(
          "p",
          "quiet note",
          `The history of ${[...recorded].join(", ")} has no readings from within the job. ${RECORDED}`,
        ),
      job.parts.length > MAX_NODES_ASKED &&
        h(
          "p",
          "quiet note",
          `The history of a job on more than ${MAX_NODES_ASKED} nodes is not fetched. ${RECORDED}`,
        ),
    );
  }
}
