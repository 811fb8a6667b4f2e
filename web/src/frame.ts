// What stands around a view, and the choice of view by the address's fragment.

import { type Child, h, update } from "./dom";
import { moment, sentence } from "./format";
import { type Polling, type Problem, poll } from "./http";
import { offerMeanings } from "./meanings";
import { badge, empty } from "./parts";
import { themeButton } from "./theme";

export interface Link {
  label: string;
  path: string[];
}

export const href = (...path: string[]): string => `#/${path.map(encodeURIComponent).join("/")}`;

function currentPath(): string[] {
  try {
    return location.hash.slice(2).split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    return [];
  }
}

export class Frame {
  readonly main = h("main");
  readonly actions = h("span", "actions");
  private readonly title = h("h1");
  private readonly links = h("nav");
  private readonly alarm = h("div", { class: "alarm", role: "alert" });
  private view = new AbortController();
  private mount: (path: string[]) => void = () => undefined;

  /** `source` is who answers: "agent" or "server". */
  constructor(private readonly source: string) {
    const brand = h("span", "brand", "gpuward");
    document.body.append(
      h("header", {}, brand, this.title, this.links, this.actions, themeButton()),
      this.alarm,
      this.main,
    );
    offerMeanings();
  }

  /** Comes when the view is left. */
  get signal(): AbortSignal {
    return this.view.signal;
  }

  route(mount: (path: string[]) => void): void {
    this.mount = mount;
    addEventListener("hashchange", () => this.reload());
    this.reload();
  }

  reload(): void {
    this.view.abort();
    this.view = new AbortController();
    this.warn(null);
    this.main.replaceChildren();
    this.mount(currentPath());
  }

  name(text: string, simulated: boolean): void {
    document.title = `${text}${simulated ? " (simulated)" : ""} · gpuward`;
    update(this.title, text, simulated && badge("simulated", "simulated"));
  }

  offer(links: Link[], current: string[]): void {
    const here = (path: string[]) => href(...path) === href(...current) && "page";
    update(
      this.links,
      links.map(({ label, path }) =>
        h("a", { href: href(...path), "aria-current": here(path) }, label),
      ),
    );
  }

  /** Keeps `into` up to date. When answers stop, what it shows is kept, and made to look old. */
  follow<T>(into: HTMLElement, polling: Pick<Polling<T>, "everyMs" | "ask" | "show">): void {
    let shownAt: number | undefined;
    update(into, h("p", "quiet", "Loading…"));
    const show = (answer: T) => {
      shownAt = Date.now();
      this.warn(null);
      polling.show(answer);
    };
    const fail = ({ status, message }: Problem) => {
      const trouble = status === 0 ? `The ${this.source} does not answer.` : sentence(message);
      if (shownAt) this.warn(`${trouble} What you see is from ${moment(shownAt)}. Trying again.`);
      else update(into, empty(trouble, status === 0 && "Trying again."));
    };
    poll({ ...polling, signal: this.signal, show, fail });
  }

  private warn(text: Child): void {
    update(this.alarm, text);
    this.main.classList.toggle("stale", text !== null);
  }
}
