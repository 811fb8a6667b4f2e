// The agent's page.

import { Frame } from "./frame";
import { asker } from "./http";
import { fetchMeanings } from "./meanings";
import { showNode } from "./node/view";

const frame = new Frame("agent");
const ask = asker("v1/");
fetchMeanings(ask);
frame.route((path) => showNode(frame, { ask, base: [], links: [] }, path));
