// Keeps the user's place when the address changes: the scroll position of each entry in the
// browser's history, and the focus. It also makes the entries useless after the user signs out.

import { currentPath, href } from "./address";
import { storageItem } from "./theme";

/** The state of an entry in the browser's history. */
interface Entry {
  id: string;
  /** How often a user had signed out in this tab when the entry was made. */
  signOuts: number;
}

const USER_INPUT = ["wheel", "touchstart", "mousedown", "keydown"];
const CONTROLS = "a, button, input, select";

const stored = (key: string, value?: number): number =>
  Number(storageItem(() => sessionStorage, key, value?.toString()));

/** Marks the current entry if it is new. An entry from before a sign-out loses its address. */
function currentEntry(): Entry {
  const known = history.state as Entry | null;
  const signOuts = stored("sign-outs");
  if (known?.signOuts === signOuts) return known;
  const entry = { id: String(Math.random()), signOuts };
  history.replaceState(entry, "", known ? href() : location.href);
  return entry;
}

/** A page cannot delete entries, so each of them loses its address when it is next opened. */
export function forgetAddresses(): void {
  stored("sign-outs", stored("sign-outs") + 1);
  history.replaceState(null, "", href());
}

/** Returns a name by which a control is found again after its view has been rebuilt. */
const nameOf = (control: Element): string =>
  control.tagName + (control.getAttribute("name") ?? control.ariaLabel ?? control.textContent);

export class ScrollAndFocusRestorer {
  private entry: Entry | undefined;
  private path = "";

  constructor(private readonly main: HTMLElement) {
    history.scrollRestoration = "manual";
    addEventListener("pagehide", () => this.saveScroll());
  }

  /** Calls `rebuild` to show the current address. `signal` is aborted when the user leaves it. */
  open(signal: AbortSignal, rebuild: () => void): void {
    this.saveScroll();
    this.entry = currentEntry();
    const focused = this.main.contains(document.activeElement) ? document.activeElement : null;
    const path = href(...currentPath());
    // If only the filters have changed, the same controls will be there again.
    const control = path === this.path && focused ? nameOf(focused) : undefined;
    const inForm = control !== undefined && focused?.closest("form");
    const top = stored(`scroll ${this.entry.id}`) || (inForm ? scrollY : 0);
    this.path = path;
    rebuild();
    if (focused && !this.main.contains(document.activeElement))
      this.main.focus({ preventScroll: true });
    this.restore(signal, top, control);
  }

  private saveScroll(): void {
    if (this.entry) stored(`scroll ${this.entry.id}`, scrollY);
  }

  /** A view's content arrives in parts. Each part gets another attempt, until the user acts. */
  private restore(signal: AbortSignal, top: number, control: string | undefined): void {
    let scrolled = false;
    const attempt = () => {
      if (!scrolled) scrollTo(0, top);
      scrolled ||= scrollY >= top - 1;
      if (control && document.activeElement === this.main) {
        const controls = [...this.main.querySelectorAll<HTMLElement>(CONTROLS)];
        const found = controls.find((each) => nameOf(each) === control);
        found?.focus({ preventScroll: true });
        if (found instanceof HTMLInputElement && found.selectionStart !== null)
          found.selectionStart = found.value.length;
      }
    };
    const sizes = new ResizeObserver(attempt);
    const stop = () => {
      sizes.disconnect();
      this.main.style.overflowAnchor = "";
    };
    // Otherwise the browser would scroll on when a later part is inserted above the viewport.
    this.main.style.overflowAnchor = top > 0 ? "none" : "";
    sizes.observe(this.main);
    signal.addEventListener("abort", stop);
    for (const type of USER_INPUT) addEventListener(type, stop, { signal, passive: true });
    attempt();
  }
}
