// The processes of a node that is opened through the server. The node and the token's role decide
// how much of them is shown.

import { h, update } from "../dom";
import { type ApiClient, poll } from "../http";
import { processes } from "../node/tables";
import { advice, empty, section } from "../widgets";
import type { Gpus, Processes } from "../../generated/documents";

export function nodeProcesses(get: ApiClient, signal: AbortSignal): HTMLElement {
  const content = h("div");
  poll({
    signal,
    everyMs: 5000,
    get: () => Promise.all([get<Gpus>("gpus"), get<Processes>("processes")]),
    show: ([node, { processes: all, processes_shown }]) => {
      const gpus = node.gpus.map((gpu) => ({
        ...gpu,
        processes: all.filter(({ gpu_uuid }) => gpu_uuid === gpu.uuid),
      }));
      update(content, processes({ ...node, processes_shown, gpus }));
    },
    fail: ({ message }) => update(content, empty("Processes are not shown", advice(message))),
  });
  return section("Processes", content);
}
