// Selects a part of a chart's time axis with the mouse. The chart library's own selection is not
// used, because it jumps to an edge as soon as the pointer slips above or below the plot.

import type uPlot from "uplot";
import type { Span } from "./series";

const MIN_PIXELS = 5;

/** Follows the drag that `down` starts. Beside the plot, the pointer counts as on its edge. */
export function followDrag(
  down: MouseEvent,
  current: () => uPlot | undefined,
  onSelect: (span: Span) => void,
): void {
  const over = current()?.over;
  if (down.button !== 0 || down.target !== over) return;
  down.preventDefault(); // The drag would otherwise select the text around the chart.
  const box = over.getBoundingClientRect();
  const position = ({ clientX }: MouseEvent) =>
    Math.min(Math.max(clientX - box.left, 0), box.width);
  const selection = (event: MouseEvent) => ({
    left: Math.min(position(down), position(event)),
    width: Math.abs(position(event) - position(down)),
    top: 0,
    height: box.height,
  });
  const move = (event: MouseEvent) => current()?.setSelect(selection(event), false);
  const release = (event: MouseEvent) => {
    removeEventListener("mousemove", move);
    const { left, width } = selection(event);
    const graph = current();
    graph?.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    if (graph && width >= MIN_PIXELS)
      onSelect({ from: graph.posToVal(left, "x"), to: graph.posToVal(left + width, "x") });
  };
  addEventListener("mousemove", move);
  addEventListener("mouseup", release, { once: true });
}
