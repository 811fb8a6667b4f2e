// Shows what a metric means in a tooltip, when its label is hovered over, focused or touched.

import { type Child, h, update } from "./dom";
import type { ApiClient } from "./http";
import type { Catalogue } from "../generated/documents";

let catalogue: Catalogue = { metrics: [] };

export function metricLabel(key: string, label: Child): HTMLElement {
  return h(
    "span",
    { class: "term", tabindex: 0, "data-metric": key, "aria-describedby": "meaning" },
    label,
  );
}

export function setCatalogue(known: Catalogue): void {
  catalogue = known;
}

export function installTooltips(): void {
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

/** Fetches the metrics' meanings, and tries again until it succeeds. */
export function loadCatalogue(get: ApiClient): void {
  get<Catalogue>("metrics").then(setCatalogue, () => setTimeout(() => loadCatalogue(get), 5000));
}
