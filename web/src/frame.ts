// The header and the banners around every view. The URL's fragment chooses the view.

import { currentPath, href } from "./address";
import { type Child, h, update } from "./dom";
import { timeText } from "./format";
import { type Polling, type RequestError, poll } from "./http";
import { FailureBanner } from "./failure_banner";
import { ScrollAndFocusRestorer } from "./navigation";
import { installTooltips } from "./tooltips";
import { advice, badge, empty } from "./widgets";
import { themeButton } from "./theme";

export interface NavLink {
  label: string;
  path: string[];
}

export class Frame {
  readonly main = h("main", { tabindex: -1 });
  readonly actions = h("span", "actions");
  readonly failures = new FailureBanner((headline) => this.setWindowTitle({ headline }));
  private readonly skip = h("a", { class: "skip", href: href() }, "Skip to the content");
  private windowTitle = { headline: "", name: "" };
  private readonly title = h("h1");
  private readonly links = h("nav");
  private readonly alarm = h("div", { class: "alarm", role: "alert" });
  private place: ScrollAndFocusRestorer | undefined;
  private view = new AbortController();
  private mount: (path: string[]) => void = () => undefined;
  private readonly warnings = new Map<HTMLElement, { text: Child; isTotal: boolean }>();
  private answeredAt?: number;

  /** `source` is the program that serves the data, as messages name it: "agent" or "server". */
  constructor(private readonly source: string) {
    const brand = h("span", "brand", "gpuward");
    // Following a link to a fragment would change the view, so this link only moves the focus.
    this.skip.addEventListener("click", (event) => {
      event.preventDefault();
      this.main.focus();
    });
    document.body.append(
      this.skip,
      h("header", {}, brand, this.title, this.links, this.actions, themeButton()),
      h("div", "banners", this.alarm, this.failures.element),
      this.main,
    );
    installTooltips();
  }

  /** This signal is aborted when the user leaves the current view. */
  get signal(): AbortSignal {
    return this.view.signal;
  }

  route(mount: (path: string[]) => void): void {
    this.mount = mount;
    this.place = new ScrollAndFocusRestorer(this.main);
    addEventListener("hashchange", () => this.reload());
    this.reload();
  }

  reload(): void {
    this.view.abort();
    this.view = new AbortController();
    this.warn(null);
    this.place?.open(this.signal, () => {
      this.main.replaceChildren();
      this.mount(currentPath());
    });
  }

  setTitle(text: string, simulated: boolean): void {
    this.setWindowTitle({ name: `${text}${simulated ? " (simulated)" : ""}` });
    update(this.title, text, simulated && badge("simulated", "simulated"));
  }

  private setWindowTitle(change: Partial<Frame["windowTitle"]>): void {
    const { headline, name } = Object.assign(this.windowTitle, change);
    document.title = [headline && `⚠ ${headline}`, name, "gpuward"].filter(Boolean).join(" · ");
  }

  setLinks(links: NavLink[], current: string[]): void {
    const here = (path: string[]) => href(...path) === href(...current) && "page";
    update(
      this.links,
      links.map(({ label, path }) =>
        h("a", { href: href(...path), "aria-current": here(path) }, label),
      ),
    );
  }

  /**
   * Polls to keep `into` current. If a request fails, the old content stays, marked as stale. If
   * the first request gets no response, `earlier` is shown in that way.
   */
  keepUpdated<T>(
    into: HTMLElement,
    polling: Pick<Polling<T>, "everyMs" | "get" | "show">,
    earlier?: { answer: T; at: number },
  ): void {
    let shownAt: number | undefined;
    update(into, h("p", "quiet", "Loading…"));
    const show = (answer: T) => {
      this.answeredAt = shownAt = Date.now();
      into.classList.remove("stale");
      this.warn(null, into);
      polling.show(answer);
    };
    const fail = ({ status, message }: RequestError) => {
      if (status === 0 && !shownAt && earlier) {
        shownAt = earlier.at;
        polling.show(earlier.answer);
      }
      const age = shownAt !== undefined && ` The data on this page is from ${timeText(shownAt)}.`;
      if (status === 0) this.warn([this.silence(), age, " Trying again."], into, true);
      else if (age) this.warn([advice(message), age, " Trying again."], into);
      if (age) into.classList.toggle("stale", status !== 0);
      else if (status === 0) update(into, empty(`The ${this.source} does not answer.`));
      else update(into, h("div", "empty", h("strong", {}, advice(message))));
    };
    poll({ ...polling, signal: this.signal, show, fail });
  }

  private silence(): Child {
    const since = this.answeredAt ? `, and last did at ${timeText(this.answeredAt)}` : "";
    return advice(
      `the ${this.source} does not answer${since}. Check that \`gpuward ${this.source}\` is running and that you can still reach its host`,
    );
  }

  /**
   * Sets or ends the warning about one part of the view. Without a part, it ends all warnings. A
   * total failure marks the whole view as stale.
   */
  private warn(text: Child, part?: HTMLElement, isTotal = false): void {
    if (!part) this.warnings.clear();
    else if (text === null) this.warnings.delete(part);
    else this.warnings.set(part, { text, isTotal });
    const all = [...this.warnings.values()];
    // `update` may move a text's elements into the page, so a text is shown only when it is new.
    if (all.length === 0 || (text !== null && all[0]?.text === text)) update(this.alarm, text);
    this.main.classList.toggle(
      "stale",
      all.some((warning) => warning.isTotal),
    );
  }
}
