// Chooses among one node's views. Their data comes from the node's agent or through the server.

import { filtersExcept } from "../address";
import { type Child, h, update } from "../dom";
import type { Frame, NavLink } from "../frame";
import type { ApiClient, Query } from "../http";
import { noSuchView, section } from "../widgets";
import type { Events, Heading, Jobs, Topology } from "../../generated/documents";
import { showCards, showNotices } from "./current_state";
import { HistoryView } from "./history";
import { jobs, showJob } from "./jobs";
import { nodeEvents, processes, topology } from "./tables";
import { showNodeTests } from "./tests";

export interface NodeSource {
  get: ApiClient;
  /** The start of the path of each of the node's views. It is empty on the agent's page. */
  base: string[];
  /** The links that lead away from the node. */
  links: NavLink[];
  /** The server's page gets a node's jobs and processes from other routes than the agent's page. */
  remote?: { showJobs: (id?: string) => void; processes: () => HTMLElement };
}

function showOverview(frame: Frame, source: NodeSource): void {
  const [top, own] = [h("div"), h("div")];
  // Without the node's readings, these sections would only repeat why there are none.
  const details = h(
    "div",
    { hidden: true },
    section("History", new HistoryView(source.get, frame.signal).element),
    source.remote?.processes() ?? own,
  );
  frame.main.append(top, details);
  showCards(frame, source, top, (node) => {
    details.hidden = !node;
    if (node && !source.remote) update(own, section("Processes", processes(node)));
  });
}

export function showNode(
  frame: Frame,
  source: NodeSource,
  [view = "", id, run, user]: string[],
): void {
  const { get, base } = source;
  const views = ["Jobs", "Events", "Tests", "Topology"];
  const links = views.map((label) => ({ label, path: [...base, label.toLowerCase()] }));
  frame.setLinks(
    [...source.links, { label: "GPUs", path: base }, ...links],
    view ? [...base, view] : base,
  );

  showNotices(frame, source);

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
  if (!view) showOverview(frame, source);
  else if (view === "tests") showNodeTests(frame, named, base, id);
  else if (view === "topology") list(30000, () => named<Topology>(view), topology);
  else if (view === "events")
    list(
      2000,
      () => named<Events>(view, { limit: "200", ...filtersExcept() }),
      (got) => nodeEvents(got, base),
    );
  else if (view !== "jobs") frame.main.append(noSuchView());
  else if (source.remote) source.remote.showJobs(id);
  else if (id) showJob(frame, named, id, run, user);
  else
    list(
      5000,
      () => named<Jobs>(view, filtersExcept()),
      (got) => jobs(got.jobs),
    );
}
