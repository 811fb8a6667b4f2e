// One node's views, from its own agent or through the server.

import { type Child, h, update } from "../dom";
import type { Frame, Link } from "../frame";
import type { Ask, Parameters } from "../http";
import { empty, section } from "../parts";
import type { GpuEvent, Gpus, Heading, Job, Topology } from "../shapes";
import { cards } from "./cards";
import { HistoryView } from "./history";
import { jobs, showJob } from "./jobs";
import { events, processes, topology } from "./tables";

export interface Source {
  ask: Ask;
  /** What comes before the node's own part of the path. Empty on the agent's page. */
  base: string[];
  /** Those that lead away from the node. */
  links: Link[];
}

function showOverview(frame: Frame, { ask, base }: Source): void {
  const [top, bottom] = [h("div"), h("div")];
  const own = base.length === 0;
  frame.main.append(top);
  if (own)
    frame.main.append(section("History", new HistoryView(ask, frame.signal).element), bottom);
  else
    frame.main.append(
      empty("History, jobs and processes stay on the node", "Its agent's own page has them."),
    );
  frame.follow(top, {
    everyMs: own ? 1000 : 2000,
    ask: () => ask<Gpus>("gpus"),
    show: (node) => {
      frame.name(node.node, node.simulated);
      update(top, cards(node));
      update(bottom, section("Processes", processes(node)));
    },
  });
}

export function showNode(frame: Frame, source: Source, [view = "", id, run, user]: string[]): void {
  const { ask, base } = source;
  const views = base.length === 0 ? ["Jobs", "Events", "Topology"] : ["Events", "Topology"];
  const known = views.some((label) => label.toLowerCase() === view);
  const links = views.map((label) => ({ label, path: [...base, label.toLowerCase()] }));
  frame.offer(
    [...source.links, { label: "GPUs", path: base }, ...links],
    known ? [...base, view] : base,
  );

  const named = async <T>(route: string, parameters?: Parameters): Promise<T> => {
    const { signal } = frame;
    const answer = await ask<T & Heading>(route, parameters);
    if (!signal.aborted) frame.name(answer.node, answer.simulated);
    return answer;
  };
  const list = <T>(everyMs: number, answer: () => Promise<T>, draw: (answer: T) => Child) => {
    const content = frame.main.appendChild(h("div"));
    frame.follow(content, { everyMs, ask: answer, show: (got) => update(content, draw(got)) });
  };
  if (!known) showOverview(frame, source);
  else if (view === "topology") list(30000, () => named<Topology>(view), topology);
  else if (view === "events")
    list(
      2000,
      () => named<{ events: GpuEvent[] }>(view, { limit: "200" }),
      (got) => events(got.events),
    );
  else if (id) showJob(frame, named, id, run || "1", user);
  else
    list(
      5000,
      () => named<{ jobs: Job[] }>(view),
      (got) => jobs(got.jobs),
    );
}
