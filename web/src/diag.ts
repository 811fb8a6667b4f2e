// The entry point of the HTML report on a diagnostic run. The data is at the end of the HTML file.

import { type Results, reportView } from "./diag/report";
import { h } from "./dom";
import { plural, words } from "./format";
import { Frame } from "./frame";
import type { Verdict } from "../generated/documents";

const results = JSON.parse(
  document.getElementById("report")?.textContent ?? "",
) as Required<Results> & { version: string; verdict: Verdict };
const { version, verdict, nodes, errors } = results;
const nodeCount = nodes.length + errors.length;

const frame = new Frame("report");
frame.setTitle(
  nodeCount === 1 ? (nodes[0]?.node ?? "") : plural(nodeCount, "node"),
  nodes.some(({ simulated }) => simulated),
);
document.title = `GPU test: ${words(verdict)} · ${document.title}`;
const note = `Written by gpuward ${version}. Serial numbers and versions were read when this page was written.`;
frame.main.append(reportView(results, verdict), h("p", "quiet footnote", note));
