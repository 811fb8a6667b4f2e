// The entry point of the HTML report on a job or a run. The data is at the end of the HTML file.

import { ChartPanel } from "./charts/panel";
import { type Span, spanOf, clampSpan } from "./charts/series";
import { type Child, button, h } from "./dom";
import { gpuName } from "./format";
import { Frame } from "./frame";
import { setCatalogue } from "./tooltips";
import { section } from "./widgets";
import type { Catalogue, Heading, History, Job, Run } from "../generated/documents";
import {
  CHARTS_CAVEAT,
  summaryView,
  facts,
  periodText,
  jobFacts,
  jobTitle,
  historyOfWorkload,
} from "./summary";

interface Report {
  summary: Heading & (Job | Run);
  history: History | null;
  catalogue: Catalogue;
}

function heading(summary: Job | Run): [string, Child] {
  if ("id" in summary) return [jobTitle(summary), jobFacts(summary)];
  const { command, exit_status, signal, note, given_gpus } = summary;
  const end =
    signal === null ? `Exited with status ${exit_status ?? "?"}` : `Ended by signal ${signal}`;
  const given = given_gpus.map((uuid) => {
    const gpu = summary.gpus.find((each) => each.uuid === uuid);
    return gpu ? gpuName(gpu) : uuid;
  });
  return [
    command.join(" "),
    [
      facts({ Outcome: end, Given: given.join(", "), Period: periodText(summary) }),
      note && h("p", "finding warning", note),
    ],
  ];
}

const { summary, history, catalogue } = JSON.parse(
  document.getElementById("report")?.textContent ?? "",
) as Report;
const [title, details] = heading(summary);
const frame = new Frame("report");
setCatalogue(catalogue);
frame.setTitle(summary.node, summary.simulated);
document.title = `${title} · ${document.title}`;
frame.main.append(section(title, details, summaryView(summary)));

const whole = spanOf(summary);
const zoom = (span: Span | null) => {
  if (history) panel.show(historyOfWorkload(history, summary), clampSpan(span ?? whole, whole));
  else panel.fail("The node has no history of its GPUs.");
};
const panel = new ChartPanel(
  zoom,
  frame.signal,
  button("Whole period", () => zoom(null)),
);
if (summary.gpus.length > 0)
  frame.main.append(section("Over time", panel.element, h("p", "quiet", CHARTS_CAVEAT)));
zoom(null);
