// The fleet's jobs from the server's records: their list, and the view of a single job.

import { currentFilters, filtersExcept, href, hrefChanging, hrefWith } from "../address";
import { type Child, h, update } from "../dom";
import { type FilterField, filterForm } from "../filters";
import { duration, hours, quantity, timeText } from "../format";
import type { Frame } from "../frame";
import type { ApiClient, Query } from "../http";
import { otherRuns } from "../node/jobs";
import { jobFacts, jobState, jobTitle, jobUser, notes, summaryView } from "../summary";
import { type Column, empty, numberColumn, section, table } from "../widgets";
import type { FleetJob, FleetJobs, JobOverview } from "../../generated/documents";
import { JobTimeline } from "./job_timeline";
import { downloadButton } from "./download";
import { NODES, PERIOD } from "../record_filters";

const FILTERS: FilterField[] = [
  { name: "id", label: "Job ID" },
  { name: "user", label: "User" },
  { name: "account", label: "Account" },
  { name: "namespace", label: "Namespace" },
  NODES,
  ...PERIOD,
  {
    name: "sort",
    label: "Order",
    choices: {
      "": "Newest",
      gpu_hours: "Most GPU-hours",
      waste: "Most idle hours",
      energy: "Most energy",
    },
  },
];
const JOBS_IN_PAGE = 50;
const MAX_JOBS_IN_CSV = 1000;
const MAX_NODE_LINKS = 16;

/** Jobs of different users or clusters can have the same ID, which the user and a node tell apart. */
function jobHref(base: string[], job: JobOverview, run: number): string {
  const user = job.kind === "manual" ? String(job.uid ?? "") : "";
  const node = base.length > 0 ? "" : (job.nodes[0] ?? "");
  return hrefWith([...base, "jobs", job.id], { run: String(run), user, node });
}

/** `base` is the start of the links' path, which is that of a node or is empty. */
export function jobTable(label: string, jobs: JobOverview[], base: string[] = []): HTMLElement {
  const ifAny = (
    title: string,
    text: (job: JobOverview) => string | null,
  ): Column<JobOverview>[] =>
    jobs.some(text) ? [{ title, cell: (job) => text(job) || null }] : [];
  return table<JobOverview>(
    label,
    [
      { title: "Job", cell: (job) => h("a", { href: jobHref(base, job, job.run) }, job.id) },
      numberColumn("Run", ({ run }) => run),
      ...ifAny("Name", ({ name, workload }) => name ?? workload),
      ...ifAny("User", jobUser),
      ...ifAny("Account", ({ account }) => account),
      { title: "State", cell: jobState },
      { title: "Start", cell: ({ start }) => timeText(start) },
      numberColumn("Time", (job) => duration(job.seconds)),
      { title: "Nodes", cell: ({ host_list }) => host_list },
      numberColumn("GPUs", (job) => job.gpu_count),
      numberColumn("GPU-hours", (job) => hours(job.gpu_hours)),
      numberColumn("Idle hours", (job) => hours(job.idle_gpu_hours)),
      numberColumn("Utilization", (job) => quantity("_ratio", job.utilization_ratio)),
      numberColumn("Energy", (job) => quantity("_joules", job.energy_joules)),
    ],
    jobs,
  );
}

const baseOf = (node?: string): string[] => (node ? ["nodes", node] : []);

const pageNumberLinks = (page: number, hasMore: boolean): Child =>
  (page > 1 || hasMore) && [
    page > 1 && h("a", { href: hrefChanging({ page: String(page - 1) }) }, "Previous page"),
    h("span", "quiet", `Page ${page}`),
    hasMore && h("a", { href: hrefChanging({ page: String(page + 1) }) }, "Next page"),
  ];

function showList(frame: Frame, get: ApiClient, node?: string): void {
  const fields = FILTERS.filter(({ name }) => !node || name !== "node");
  const chosen = filtersExcept("page");
  const query: Query = { ...chosen, ...(node && { node }) };
  const page = Number(/^[1-9]\d{0,4}$/.exec(currentFilters().page ?? "1")?.[0]);
  const [list, pages] = [h("div"), h("div", "controls")];
  const csv = downloadButton(get, "jobs.csv", {
    ...query,
    limit: String(MAX_JOBS_IN_CSV),
  });
  csv.prepend(h("span", "quiet", "At most the first 1,000 jobs"));
  const footer = h("div", { class: "toolbar list-footer", hidden: true }, pages, csv);
  frame.main.append(h("div", "job-filters", filterForm(fields)), list, footer);
  if (!page) {
    update(list, empty("The page in the address must be a number from 1 to 99999"));
    return;
  }
  const nothing =
    page > 1 || Object.keys(chosen).some((name) => name !== "sort")
      ? () => empty(page > 1 ? "There are no further jobs" : "No job matches these filters")
      : () =>
          empty(
            "No jobs yet",
            "Pods appear by themselves, and Slurm and TORQUE jobs once the hooks are installed.",
          );
  frame.keepUpdated(list, {
    everyMs: 15000,
    // One job more than a page shows whether there is a next page.
    get: () =>
      get<FleetJobs>("jobs", {
        ...query,
        offset: String((page - 1) * JOBS_IN_PAGE),
        limit: String(JOBS_IN_PAGE + 1),
      }),
    show: ({ jobs, notes: remarks }) => {
      if (!node)
        frame.setTitle(
          location.hostname,
          jobs.some(({ simulated }) => simulated),
        );
      update(
        list,
        jobs.length > 0 ? jobTable("Jobs", jobs.slice(0, JOBS_IN_PAGE), baseOf(node)) : nothing(),
        notes(remarks),
      );
      update(pages, pageNumberLinks(page, jobs.length > JOBS_IN_PAGE));
      footer.hidden = jobs.length === 0 && page === 1;
    },
  });
}

const nodeLinks = ({ nodes, host_list }: FleetJob): Child =>
  nodes.length > MAX_NODE_LINKS
    ? host_list
    : nodes.map((name) => [h("a", { href: href("nodes", name) }, name), " "]);

function showOne(frame: Frame, get: ApiClient, id: string, node?: string): void {
  const query = { ...filtersExcept(), ...(node && { node }), id };
  const base = baseOf(node);
  const [top, plots] = [h("div"), h("div")];
  let timeline: JobTimeline | undefined;
  frame.main.append(top, plots);
  // A requeued job can run on other nodes, so the links to its other runs name no node.
  const runHref = (run: number | "last") =>
    hrefWith(["jobs", id], { ...filtersExcept("node"), run: run === "last" ? "" : String(run) });
  frame.keepUpdated(top, {
    everyMs: 15000,
    get: () => get<FleetJob>("job", query),
    show: (job) => {
      if (!node) frame.setTitle(location.hostname, job.simulated);
      const sameId = h(
        "a",
        { href: hrefWith([...base, "jobs"], { id }) },
        `${job.other_matches} more with this ID`,
      );
      const more = {
        Nodes: nodeLinks(job),
        GPUs: job.gpu_count,
        "See also": job.other_matches > 0 ? sameId : otherRuns(job.run, "run" in query, runHref),
      };
      if (timeline) timeline.setJob(job);
      else {
        timeline = new JobTimeline(get, frame.signal, job);
        plots.append(section("Over time", timeline.element));
      }
      update(top, section(jobTitle(job), jobFacts(job, more), summaryView(job)));
    },
  });
}

/** With `node`, this shows only the jobs that ran on that node, under the node's own address. */
export function showJobs(frame: Frame, get: ApiClient, id?: string, node?: string): void {
  if (id) showOne(frame, get, id, node);
  else showList(frame, get, node);
}
