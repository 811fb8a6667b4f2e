// Polls a node's current state, and falls back on its last known state while it does not answer.

import { currentFilters } from "../address";
import { h, update } from "../dom";
import type { Frame } from "../frame";
import { type ApiClient, RequestError, poll } from "../http";
import type { Gpus, Node, Nodes } from "../../generated/documents";
import { cards } from "./cards";
import { drainNotice, lastKnownGpus, nodeNotices } from "./notices";

interface Source {
  get: ApiClient;
  /** The path of the node's views, which ends with its name. It is empty on the agent's page. */
  base: string[];
}

type GpusAnswer = { node: Gpus; report?: Node } | { problem: string; report: Node };

// With these statuses the server says that the node is down, out of reach or silent.
const NODE_IS_AWAY = [409, 502, 504];

/** The agent's last answer, which its page shows if the agent stops while another view is open. */
let lastOwnGpus: { answer: Gpus; at: number } | undefined;

async function ownGpus(get: ApiClient): Promise<Gpus> {
  const answer = await get<Gpus>("gpus");
  lastOwnGpus = { answer, at: Date.now() };
  return answer;
}

/** Returns what the server knows of the node without asking it. */
async function lastReport({ get, base }: Source): Promise<Node> {
  const { nodes } = await get<Nodes>(`../${encodeURIComponent(base.at(-1) ?? "")}`);
  if (!nodes[0]) throw new RequestError("the server does not know this node", 404);
  return nodes[0];
}

/** Keeps the notices of a drain or an absence current. The view below reports failed requests. */
export function showNotices(frame: Frame, source: Source): void {
  const notices = frame.main.appendChild(h("div", "notices"));
  const polling = { signal: frame.signal, everyMs: 2000, fail: () => undefined };
  if (source.base.length > 0) {
    const show = (node: Node) => {
      frame.setTitle(node.node, node.simulated);
      update(notices, nodeNotices(node));
    };
    poll({ ...polling, get: () => lastReport(source), show });
  } else {
    const show = ({ drain }: Gpus) => update(notices, drainNotice(drain));
    if (lastOwnGpus) show(lastOwnGpus.answer);
    poll({ ...polling, get: () => ownGpus(source.get), show });
  }
}

/** Keeps the GPUs' cards current in `into`. `also` gets each answer's readings, if it has any. */
export function showCards(
  frame: Frame,
  source: Source,
  into: HTMLElement,
  also: (node?: Gpus) => void,
): void {
  const own = source.base.length === 0;
  const chosen = currentFilters().gpu;
  let hasScrolled = false;
  const throughServer = async (): Promise<GpusAnswer> => {
    try {
      return { node: await source.get<Gpus>("gpus"), report: await lastReport(source) };
    } catch (error) {
      if (!(error instanceof RequestError) || !NODE_IS_AWAY.includes(error.status)) throw error;
      return { problem: error.message, report: await lastReport(source) };
    }
  };
  const show = (answer: GpusAnswer) => {
    if ("problem" in answer) {
      update(into, lastKnownGpus(answer.report, answer.problem));
      also();
      return;
    }
    const { node, report } = answer;
    frame.setTitle(node.node, node.simulated);
    update(into, cards(node, { chosen, reported: report?.gpus }));
    also(node);
    if (!hasScrolled) into.querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
    hasScrolled = true;
  };
  const get = own ? async () => ({ node: await ownGpus(source.get) }) : throughServer;
  const earlier = lastOwnGpus && { answer: { node: lastOwnGpus.answer }, at: lastOwnGpus.at };
  frame.keepUpdated<GpusAnswer>(into, { everyMs: own ? 1000 : 2000, get, show }, earlier);
}
