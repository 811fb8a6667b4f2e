// The entry point of the agent's page.

import { nodeFailures } from "./failures";
import { Frame } from "./frame";
import { apiClient } from "./http";
import { loadCatalogue } from "./tooltips";
import { showNode } from "./node/view";

const frame = new Frame("agent");
const get = apiClient("v1/");
loadCatalogue(get);
frame.failures.watch(new AbortController().signal, 2000, () => nodeFailures(get));
frame.route((path) => showNode(frame, { get, base: [], links: [] }, path));
