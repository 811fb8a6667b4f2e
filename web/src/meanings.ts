// What a metric means, beside whatever names it, on hover, focus or touch.

import { type Child, h, update } from "./dom";
import type { Ask } from "./http";
import type { Catalogue } from "./shapes";

let catalogue: Catalogue = { metrics: [] };

export function term(key: string, label: Child): HTMLElement {
  return h(
    "span",
    { class: "term", tabindex: 0, "data-metric": key, "aria-describedby": "meaning" },
    label,
  );
}

export function learnMeanings(known: Catalogue): void {
  catalogue = known;
}

export function offerMeanings(): void {
  const tip = h("div", { id: "meaning", role: "tooltip", hidden: true });
  document.body.append(tip);

  const show = ({ target }: Event) => {
    const named = target instanceof Element ? target.closest<HTMLElement>(".term") : null;
    const metric = catalogue.metrics.find(({ key }) => key === named?.dataset.metric);
    tip.hidden = !metric;
    if (!named || !metric) return;
    update(
      tip,
      h("code", {}, metric.key),
      h("p", {}, metric.meaning),
      h("p", "quiet", metric.caveat),
    );
    const { left, top, bottom } = named.getBoundingClientRect();
    const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
    const below = bottom + tip.offsetHeight + 8 < innerHeight;
    tip.style.left = `${scrollX + Math.max(Math.min(left, room), 8)}px`;
    tip.style.top = `${scrollY + (below ? bottom + 6 : top - tip.offsetHeight - 6)}px`;
  };
  document.addEventListener("mouseover", show);
  document.addEventListener("focusin", show);
  document.addEventListener("keydown", ({ key }) => (tip.hidden ||= key === "Escape"));
}

/** Until it has them. */
export function fetchMeanings(ask: Ask): void {
  ask<Catalogue>("metrics").then(learnMeanings, () => setTimeout(() => fetchMeanings(ask), 5000));
}
