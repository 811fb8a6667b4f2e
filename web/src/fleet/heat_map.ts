// Draws the fleet on a canvas, with a cell for each GPU and a block of cells for each node.

import { h, update } from "../dom";
import { plural, quantity } from "../format";
import { href } from "../address";
import { colour, onThemeChange } from "../theme";
import { noteOn } from "./lists";
import { type FleetNode, stateOf } from "./nodes";
import type { Shading } from "./shadings";

const CELLS_IN_ROW = 8;
const WANTED_HEIGHT = 560;
const SIZES = [26, 18, 13, 9, 6, 4, 3, 2];
const LABELLED_FROM = 13;
const LABEL_HEIGHT = 19;
const MIN_LABEL_WIDTH = 130;
const HINT =
  "Point at a GPU, or focus the map and use the arrow keys. Click or press Enter to open its node.";

interface Block {
  node: FleetNode;
  x: number;
  /** The top of the block's first row of cells, below the label. */
  y: number;
}

interface Layout {
  blocks: Block[];
  cell: number;
  across: number;
  inRow: number;
  height: number;
}

/** Chooses the largest cell size with which the map fits `WANTED_HEIGHT`. */
function layOut(nodes: FleetNode[], width: number): Layout {
  const across = nodes.reduce(
    (max, { gpus }) => Math.min(Math.max(max, gpus.length), CELLS_IN_ROW),
    1,
  );
  const attempt = (cell: number): Layout => {
    const label = cell >= LABELLED_FROM ? LABEL_HEIGHT : 0;
    const gap = Math.ceil(cell * (label ? 0.8 : 0.5));
    const pitch = Math.max(across * cell, label && MIN_LABEL_WIDTH) + gap;
    const inRow = Math.max(Math.floor((width + gap) / pitch), 1);
    let [top, height] = [0, 0];
    const blocks = nodes.map((node, nth) => {
      if (nth % inRow === 0 && nth > 0) top = height + (cell > 4 ? gap : 0);
      height = Math.max(
        height,
        top + label + Math.max(Math.ceil(node.gpus.length / across), 1) * cell,
      );
      return { node, x: (nth % inRow) * pitch, y: top + label };
    });
    return { blocks, cell, across, inRow, height };
  };
  let layout = attempt(SIZES[0] ?? 1);
  for (const cell of SIZES.slice(1)) if (layout.height > WANTED_HEIGHT) layout = attempt(cell);
  return layout;
}

/** Returns the node's name as a link, with its state unless it is up. */
function nodeLabel({ node, x, y }: Block, width: number): HTMLElement {
  const element = h(
    "span",
    { class: "node-label", title: [node.node, noteOn(node)].filter(Boolean).join(": ") },
    h("a", { href: href("nodes", node.node) }, h("bdi", {}, node.node.split(".")[0])),
    node.state_text && h("span", "quiet", node.state_text),
  );
  element.style.cssText = `left:${x}px;top:${y - LABEL_HEIGHT}px;max-width:${width}px`;
  return element;
}

function describe(node: FleetNode, nth: number): string {
  const gpu = node.gpus[nth];
  if (!gpu?.health) return `${node.node}: ${stateOf(node)} · ${noteOn(node)}`;
  return [
    `${node.node} GPU ${gpu.index ?? "–"}`,
    node.state_text && [node.state_text, node.reason].filter(Boolean).join(": "),
    gpu.health,
    // The GPU of a drained node is unallocated, but that would read as free.
    (gpu.allocation !== "unallocated" || gpu.free) && gpu.allocation,
    `utilization ${quantity("_ratio", gpu.utilization)}, memory ${quantity("_ratio", gpu.memory)}`,
    gpu.trouble,
    node.node_trouble,
    gpu.model,
  ]
    .filter(Boolean)
    .join(" · ");
}

export class HeatMap {
  readonly element: HTMLElement;
  private readonly canvas = h("canvas", { tabindex: 0, role: "img" });
  private readonly cursor = h("span", { class: "cursor", hidden: true });
  private readonly legend = h("div", "legend");
  private readonly status = h("p", { class: "quiet pointed", role: "status" }, HINT);
  private readonly labels = h("div");
  private readonly area = h("div", "heat", this.canvas, this.cursor, this.labels);
  private layout = layOut([], 0);
  private nodes: FleetNode[] = [];
  private shading: Shading | undefined;
  private pointed: { name: string; nth: number } | undefined;
  private width = 0;

  constructor(signal: AbortSignal) {
    this.element = h("div", "panel", this.legend, this.status, this.area);
    const sizes = new ResizeObserver(() => {
      if (this.area.clientWidth !== this.width) this.draw();
    });
    sizes.observe(this.element);
    signal.addEventListener("abort", () => sizes.disconnect());
    onThemeChange(() => this.draw(), signal);
    this.canvas.addEventListener("mousemove", (event) => this.pointAt(event));
    this.canvas.addEventListener("click", () => this.open());
    this.canvas.addEventListener("keydown", (event) => this.onKey(event));
  }

  show(nodes: FleetNode[], shading: Shading): void {
    [this.nodes, this.shading] = [nodes, shading];
    const key = ([name, label]: [string, string]) => {
      const dot = h("span", `swatch ${name}`);
      dot.style.backgroundColor = `var(--${name})`;
      return h("span", {}, dot, label);
    };
    update(this.legend, shading.legend.map(key));
    this.draw();
  }

  private draw(): void {
    const pen = this.canvas.getContext("2d");
    this.width = this.area.clientWidth;
    if (!pen || !this.shading || this.width === 0) return;
    const { blocks, cell, across, height } = (this.layout = layOut(this.nodes, this.width));
    const scale = Math.ceil(devicePixelRatio);
    Object.assign(this.canvas, { width: this.width * scale, height: Math.max(height, 1) * scale });
    pen.scale(scale, scale);

    const corners = new Map(this.shading.legend.map(([name]) => [name, [] as number[]]));
    const { shade } = this.shading;
    for (const { node, x, y } of blocks) {
      node.gpus.forEach((gpu, nth) =>
        corners
          .get(shade(gpu, node))
          ?.push(x + (nth % across) * cell, y + Math.floor(nth / across) * cell),
      );
    }
    const labelWidth = Math.max(across * cell, MIN_LABEL_WIDTH);
    update(
      this.labels,
      cell >= LABELLED_FROM && blocks.map((block) => nodeLabel(block, labelWidth)),
    );
    const side = cell - (cell > 12 ? 2 : cell > 3 ? 1 : 0);
    let drawn = 0;
    for (const [name, places] of corners) {
      pen.fillStyle = colour(name);
      // These cells are hollow, so that they cannot be mistaken for those of idle GPUs.
      const isHollow = (name === "absent" || name === "drained") && side > 4;
      for (let i = 0; i < places.length; i += 2, drawn++) {
        const [x = 0, y = 0] = [places[i], places[i + 1]];
        pen.fillRect(x, y, side, side);
        if (isHollow) pen.clearRect(x + 1, y + 1, side - 2, side - 2);
      }
    }
    this.canvas.ariaLabel = `A map of ${plural(drawn, "GPU")}`;
    this.mark();
  }

  private position(): number {
    return this.layout.blocks.findIndex(({ node }) => node.node === this.pointed?.name);
  }

  private mark(): void {
    const { blocks, cell, across } = this.layout;
    const block = blocks[this.position()];
    this.cursor.hidden = !block;
    update(this.status, block && this.pointed ? describe(block.node, this.pointed.nth) : HINT);
    if (!block || !this.pointed) return;
    const { nth } = this.pointed;
    const [left, top] = [
      block.x + (nth % across) * cell,
      block.y + Math.floor(nth / across) * cell,
    ];
    this.cursor.style.cssText = `left:${left - 1}px;top:${top - 1}px;width:${cell}px;height:${cell}px`;
  }

  private pointAt({ offsetX, offsetY }: MouseEvent): void {
    const { blocks, cell, across } = this.layout;
    this.pointed = undefined;
    for (const { node, x, y } of blocks) {
      const [column, row] = [Math.floor((offsetX - x) / cell), Math.floor((offsetY - y) / cell)];
      const nth = row * across + column;
      if (column >= 0 && column < across && row >= 0 && nth < node.gpus.length)
        this.pointed = { name: node.node, nth };
    }
    this.mark();
  }

  private onKey(event: KeyboardEvent): void {
    if (event.key === "Enter") this.open();
    const { blocks, inRow } = this.layout;
    const moves: Partial<Record<string, [number, number]>> = {
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      ArrowUp: [-inRow, 0],
      ArrowDown: [inRow, 0],
    };
    const move = moves[event.key];
    if (!move) return;
    event.preventDefault();
    const here = this.position();
    let [place, nth] = here < 0 ? [0, 0] : [here + move[0], (this.pointed?.nth ?? 0) + move[1]];
    if (nth < 0) [place, nth] = [place - 1, Infinity];
    else if (move[1] > 0 && here >= 0 && nth >= (blocks[place]?.node.gpus.length ?? 0))
      [place, nth] = [place + 1, 0];
    const node = blocks[place]?.node;
    if (node)
      this.pointed = { name: node.node, nth: Math.max(Math.min(nth, node.gpus.length - 1), 0) };
    this.mark();
  }

  private open(): void {
    if (this.pointed) location.hash = href("nodes", this.pointed.name);
  }
}
