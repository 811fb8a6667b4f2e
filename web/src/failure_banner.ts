// Reports failures on every view: in a banner, in the window's title and to screen readers.

import { button, h, update } from "./dom";
import { plural, sentence } from "./format";
import { poll } from "./http";

const MAX_ANNOUNCED = 3;

export interface Failure {
  /** Identifies the device and its state. A failure is new if the last poll did not have its key. */
  key: string;
  /** The name of the GPU or the node, and the address of its view. */
  name: string;
  href: string;
  state: string;
  reason: string | null | undefined;
}

export interface FailureReport {
  /** How many GPUs or nodes are in each state of failure. */
  counts: { noun: "GPU" | "node"; state: string; amount: number }[];
  /** This list is empty if there are too many failures to fetch. */
  failures: Failure[];
}

const detail = ({ state, reason }: Failure): string =>
  ` (${state})${reason ? `: ${sentence(reason)}` : "."}`;

export class FailureBanner {
  readonly element = h("div");
  private readonly text = h("p");
  private readonly banner = h(
    "div",
    { class: "failures", hidden: true },
    this.text,
    button("Dismiss", () => this.display("")),
  );
  private readonly live = h("div", { class: "unseen", "aria-live": "assertive" });
  private last: FailureReport = { counts: [], failures: [] };
  private newest: string | undefined;

  /** `onHeadline` receives the totals while the banner shows them, and "" while it is hidden. */
  constructor(private readonly onHeadline: (headline: string) => void) {
    this.element.append(this.banner, this.live);
  }

  /** Polls until `signal` is aborted, even while the browser's tab is hidden. */
  watch(signal: AbortSignal, everyMs: number, get: () => Promise<FailureReport>): void {
    signal.addEventListener("abort", () => this.show({ counts: [], failures: [] }));
    // If a request fails, the last known failures stay. The view says that there is no answer.
    const fail = () => undefined;
    poll({ signal, everyMs, get, show: (report) => this.show(report), fail, whileHidden: true });
  }

  private show(report: FailureReport): void {
    const { counts, failures } = report;
    const known = new Set(this.last.failures.map(({ key }) => key));
    const added = failures.filter(({ key }) => !known.has(key));
    const grown = counts.some(({ amount }, nth) => amount > (this.last.counts[nth]?.amount ?? 0));
    const isNews = grown || added.length > 0;
    this.last = report;

    const headline = counts
      .filter(({ amount }) => amount > 0)
      .map(({ noun, state, amount }) => `${plural(amount, noun)} ${state}`)
      .join(", ");
    const newest = added[0] ?? failures.find(({ key }) => key === this.newest) ?? failures[0];
    this.newest = newest?.key;
    update(
      this.text,
      h("b", {}, `${headline}. `),
      newest && [h("a", { href: newest.href }, newest.name), detail(newest)],
    );
    // A dismissed banner comes back only with a new failure.
    if (isNews || !this.banner.hidden) this.display(headline);
    if (isNews) {
      const each = added.slice(0, MAX_ANNOUNCED).map((failure) => failure.name + detail(failure));
      this.live.replaceChildren(h("p", {}, [`${headline}.`, ...each].join(" ")));
    }
  }

  private display(headline: string): void {
    this.banner.hidden = headline === "";
    if (this.banner.hidden) update(this.live);
    this.onHeadline(headline);
  }
}
