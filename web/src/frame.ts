// The header and the banners around every view. The URL's fragment chooses the view.

import { currentPath, href } from "./address";
import { type Child, h, update } from "./dom";
import { timeText, sentence } from "./format";
import { type Polling, type RequestError, poll } from "./http";
import { FailureBanner } from "./failure_banner";
import { PlaceKeeper } from "./navigation";
import { installTooltips } from "./tooltips";
import { badge, empty } from "./widgets";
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
  private place: PlaceKeeper | undefined;
  private view = new AbortController();
  private mount: (path: string[]) => void = () => undefined;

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
    this.place = new PlaceKeeper(this.main);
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

  /** Polls to keep `into` current. If a request fails, the old content stays, marked as stale. */
  keepUpdated<T>(into: HTMLElement, polling: Pick<Polling<T>, "everyMs" | "get" | "show">): void {
    let shownAt: number | undefined;
    update(into, h("p", "quiet", "Loading…"));
    const show = (answer: T) => {
      shownAt = Date.now();
      this.warn(null);
      polling.show(answer);
    };
    const fail = ({ status, message }: RequestError) => {
      const cause = status === 0 ? `The ${this.source} does not answer.` : sentence(message);
      if (shownAt)
        this.warn(`${cause} The data on this page is from ${timeText(shownAt)}. Trying again.`);
      else update(into, empty(cause, status === 0 && "Trying again."));
    };
    poll({ ...polling, signal: this.signal, show, fail });
  }

  private warn(text: Child): void {
    update(this.alarm, text);
    this.main.classList.toggle("stale", text !== null);
  }
}
