// Chooses among one node's views. Their data comes from the node's agent or through the server.

import { type Child, h, update } from "../dom";
import type { Frame, NavLink } from "../frame";
import type { ApiClient, Query } from "../http";
import { empty, section } from "../widgets";
import type { Events, Gpus, Heading, Jobs, Topology } from "../../generated/documents";
import { cards } from "./cards";
import { HistoryView } from "./history";
import { jobs, showJob } from "./jobs";
import { events, processes, topology } from "./tables";
import { showNodeTests } from "./tests";

export interface NodeSource {
  get: ApiClient;
  /** The start of the path of each of the node's views. It is empty on the agent's page. */
  base: string[];
  /** The links that lead away from the node. */
  links: NavLink[];
}

function showOverview(frame: Frame, { get, base }: NodeSource): void {
  const [top, bottom] = [h("div"), h("div")];
  const own = base.length === 0;
  frame.main.append(top);
  if (own)
    frame.main.append(section("History", new HistoryView(get, frame.signal).element), bottom);
  else
    frame.main.append(
      empty(
        "History, jobs and processes stay on the node",
        "Open the page of the node's agent to see them.",
      ),
    );
  frame.keepUpdated(top, {
    everyMs: own ? 1000 : 2000,
    get: () => get<Gpus>("gpus"),
    show: (node) => {
      frame.setTitle(node.node, node.simulated);
      update(top, cards(node));
      update(bottom, section("Processes", processes(node)));
    },
  });
}

export function showNode(
  frame: Frame,
  source: NodeSource,
  [view = "", id, run, user]: string[],
): void {
  const { get, base } = source;
  const views =
    base.length === 0 ? ["Jobs", "Events", "Tests", "Topology"] : ["Events", "Tests", "Topology"];
  const known = views.some((label) => label.toLowerCase() === view);
  const links = views.map((label) => ({ label, path: [...base, label.toLowerCase()] }));
  frame.setLinks(
    [...source.links, { label: "GPUs", path: base }, ...links],
    known ? [...base, view] : base,
  );

  const named = async <T>(route: string, parameters?: Query): Promise<T> => {
    const { signal } = frame;
    const answer = await get<T & Heading>(route, parameters);
    if (!signal.aborted) frame.setTitle(answer.node, answer.simulated);
    return answer;
  };
  const list = <T>(everyMs: number, answer: () => Promise<T>, draw: (answer: T) => Child) => {
    const content = frame.main.appendChild(h("div"));
    frame.keepUpdated(content, { everyMs, get: answer, show: (got) => update(content, draw(got)) });
  };
  if (!known) showOverview(frame, source);
  else if (view === "tests") showNodeTests(frame, named, base, id);
  else if (view === "topology") list(30000, () => named<Topology>(view), topology);
  else if (view === "events")
    list(
      2000,
      () => named<Events>(view, { limit: "200" }),
      (got) => events(got.events),
    );
  else if (id) showJob(frame, named, id, run || "1", user);
  else
    list(
      5000,
      () => named<Jobs>(view),
      (got) => jobs(got.jobs),
    );
}
