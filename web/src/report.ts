// A job's or a command's report, which has its data at the end of its own file.

import { Board } from "./charts/board";
import { type Span, spanOf, within } from "./charts/series";
import { button, h } from "./dom";
import { Frame } from "./frame";
import { learnMeanings } from "./meanings";
import { section } from "./parts";
import type { Catalogue, Heading, History, Job, Run } from "./shapes";
import { WHOLE_DEVICES, figures, jobFacts, jobTitle, narrowed } from "./summary";

interface Report {
  summary: Heading & (Job | Run);
  history: History | null;
  catalogue: Catalogue;
}

function heading(summary: Job | Run): [string, string] {
  if ("id" in summary) return [jobTitle(summary), jobFacts(summary)];
  const { command, exit_status, signal, note } = summary;
  const end =
    signal === null ? `Exited with status ${exit_status ?? "?"}.` : `Ended by signal ${signal}.`;
  return [command.join(" "), `${end} ${note ?? ""}`];
}

const { summary, history, catalogue } = JSON.parse(
  document.getElementById("report")?.textContent ?? "",
) as Report;
const [title, facts] = heading(summary);
const frame = new Frame("report");
learnMeanings(catalogue);
frame.name(summary.node, summary.simulated);
document.title = `${title} · ${document.title}`;
frame.main.append(section(title, h("p", "quiet", facts), figures(summary)));

const whole = spanOf(summary);
const zoom = (span: Span | null) => {
  if (history) board.show(narrowed(history, summary), within(span ?? whole, whole));
  else board.fail("The node has no history of its GPUs.");
};
const board = new Board(
  zoom,
  frame.signal,
  button("Whole time", () => zoom(null)),
);
if (summary.gpus.length > 0)
  frame.main.append(section("Over time", board.element, h("p", "quiet", WHOLE_DEVICES)));
zoom(null);
