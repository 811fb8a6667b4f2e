// The fleet's overview, which shows every node that matches the search.

import { currentFilters, replaceFilters } from "../address";
import { type Child, button, h, update } from "../dom";
import type { Frame } from "../frame";
import type { ApiClient } from "../http";
import { command, empty, section } from "../widgets";
import type { Map as FleetMap } from "../../generated/documents";
import { HeatMap } from "./heat_map";
import { brokenList, idleList, nodeList } from "./lists";
import { type FleetNode, unpack } from "./nodes";
import { matching } from "./search";
import { DEFAULT_SHADING, SHADINGS, type Shading } from "./shadings";
import { totals } from "./totals";

const nameInAddress = ({ label }: Shading) => label.toLowerCase();

const FILTERS = ["search", "colour", "page", "broken_page", "idle_page"];

/** Names a filter in the address that the overview does not know, or a colouring that it lacks. */
function mistakes(): Child {
  return Object.entries(currentFilters()).map(([name, value]) => {
    const known = name === "colour" ? SHADINGS.map(nameInAddress) : FILTERS;
    return (
      !known.includes(name === "colour" ? value : name) &&
      h("p", "refusal", `The address has ${name}=${value}. Use one of ${known.join(", ")}.`)
    );
  });
}

export function showFleet(frame: Frame, get: ApiClient): void {
  const [notice, tiles, lists] = [h("div"), h("div", "tiles"), h("div")];
  const search = h("input", {
    type: "search",
    value: currentFilters().search,
    placeholder: "Node, model, state, fault, free, idle or broken",
    "aria-label": "Search",
  });
  const map = new HeatMap(frame.signal);
  let fleet: FleetNode[] = [];

  const choices = SHADINGS.map((each) => {
    const choose = () => {
      replaceFilters({ colour: each === DEFAULT_SHADING ? "" : nameInAddress(each) });
      draw();
    };
    return { each, element: button(each.label, choose) };
  });
  const controls = h(
    "div",
    { class: "controls", role: "group", "aria-label": "Colour by" },
    choices.map(({ element }) => element),
  );
  const toolbar = h("div", { class: "toolbar", hidden: true }, search, controls);
  const content = h("div", { class: "overview", hidden: true }, tiles, map.element, lists);

  function draw(): void {
    const nodes = matching(fleet, search.value);
    const { colour } = currentFilters();
    const shading = SHADINGS.find((each) => nameInAddress(each) === colour) ?? DEFAULT_SHADING;
    toolbar.hidden = fleet.length === 0;
    content.hidden = nodes.length === 0;
    if (fleet.length === 0)
      update(
        notice,
        empty(
          "No node has joined yet",
          "Create a token for your nodes' names with ",
          command("gpuward token create --role join --hosts 'gpu[01-16]' --reusable > join.token"),
          ". Then copy that file to each node, and run ",
          command("gpuward join --server SERVER --token-file join.token"),
          " there.",
        ),
      );
    else update(notice, mistakes(), nodes.length === 0 && empty("No node matches that search"));
    for (const { each, element } of choices) element.ariaPressed = String(each === shading);
    update(tiles, totals(nodes));
    update(
      lists,
      section("Broken", brokenList(nodes)),
      section("Allocated but idle", idleList(nodes)),
      section("Nodes", nodeList(nodes)),
    );
    map.show(nodes, shading);
  }

  search.addEventListener("input", () => {
    replaceFilters({ search: search.value, page: "", broken_page: "", idle_page: "" });
    draw();
  });
  // Turning a page needs no new data, and keeps the focus and the scroll position.
  lists.addEventListener("click", (event) => {
    const link = (event.target as Element).closest<HTMLAnchorElement>(".pages a[href]");
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    history.replaceState(history.state, "", link.href);
    draw();
  });
  frame.main.append(toolbar, notice, content);
  frame.keepUpdated(notice, {
    everyMs: 5000,
    get: () => get<FleetMap>("map"),
    show: ({ nodes }) => {
      fleet = nodes.map(unpack);
      frame.setTitle(
        location.hostname,
        nodes.some(({ simulated }) => simulated),
      );
      draw();
    },
  });
}
