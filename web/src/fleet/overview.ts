// The whole fleet, or as much of it as a search leaves.

import { button, h, update } from "../dom";
import type { Frame } from "../frame";
import type { Ask } from "../http";
import { command, empty, section } from "../parts";
import type { MapNode } from "../shapes";
import { HeatMap } from "./heat_map";
import { IdleWatch, broken, nodeList, totals } from "./lists";
import { SHADINGS, type Shading } from "./shades";

// They outlast a visit to a node.
const idle = new IdleWatch();
let shading: Shading = SHADINGS.Utilization;
let sought = "";

/** Each word must be somewhere in what is said of the node. */
function matching(nodes: MapNode[], search: string): MapNode[] {
  const wanted = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (wanted.length === 0) return nodes;
  return nodes.filter(({ node, model, state, reason, health, trouble }) => {
    const text = [node, model, state, reason, ...health, ...trouble].join(" ").toLowerCase();
    return wanted.every((word) => text.includes(word));
  });
}

export function showFleet(frame: Frame, ask: Ask): void {
  const [notice, tiles, lists] = [h("div"), h("div", "tiles"), h("div")];
  const search = h("input", {
    type: "search",
    value: sought,
    placeholder: "Search by node, model, state or fault",
    "aria-label": "Search",
  });
  const map = new HeatMap(frame.signal);
  let fleet: MapNode[] = [];

  const choices = Object.entries(SHADINGS).map(([label, each]) => {
    const choose = () => {
      shading = each;
      draw();
    };
    return { each, element: button(label, choose) };
  });
  const controls = h(
    "div",
    { class: "controls", role: "group", "aria-label": "Colour by" },
    choices.map(({ element }) => element),
  );
  const toolbar = h("div", { class: "toolbar", hidden: true }, search, controls);
  const content = h("div", { hidden: true }, tiles, map.element, lists);

  function draw(): void {
    const nodes = matching(fleet, sought);
    toolbar.hidden = fleet.length === 0;
    content.hidden = nodes.length === 0;
    if (fleet.length === 0)
      update(
        notice,
        empty(
          "No node has joined yet",
          "Make a token with ",
          command("gpuward token create --role join"),
          ", and run ",
          command("gpuward join"),
          " on each node.",
        ),
      );
    else update(notice, nodes.length === 0 && empty("No node matches that search"));
    for (const { each, element } of choices) element.ariaPressed = String(each === shading);
    update(tiles, totals(nodes));
    update(
      lists,
      h(
        "div",
        "pair",
        section("Broken", broken(nodes)),
        section("Allocated but idle", idle.list(nodes)),
      ),
      section("Nodes", nodeList(nodes)),
    );
    map.show(nodes, shading);
  }

  search.addEventListener("input", () => {
    sought = search.value;
    draw();
  });
  frame.main.append(toolbar, notice, content);
  frame.follow(notice, {
    everyMs: 5000,
    ask: () => ask<{ nodes: MapNode[] }>("map"),
    show: ({ nodes }) => {
      fleet = nodes;
      idle.note(nodes);
      frame.name(
        location.hostname,
        nodes.some(({ simulated }) => simulated),
      );
      draw();
    },
  });
}
