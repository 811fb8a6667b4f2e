// The fleet's usage by owner: its totals, a chart of its days, its table and its most wasteful jobs.

import { currentFilters, filtersExcept, hrefWith } from "../address";
import { type Child, h, update } from "../dom";
import { type FilterField, filterForm } from "../filters";
import { ABSENT, energy, hours, quantity, sentence } from "../format";
import type { Frame } from "../frame";
import { type ApiClient, type Query, RequestError } from "../http";
import { notes } from "../summary";
import { type Column, advice, empty, numberColumn, section, tile } from "../widgets";
import type { FleetJobs, UsageReport } from "../../generated/documents";
import { jobTable } from "./jobs";
import { downloadButton } from "./download";
import { pagedTable } from "./paged_table";
import { NODES, PERIOD } from "../record_filters";
import { type Measure, type UsageRow, usageChart } from "./usage_chart";

const KEYS = {
  user: "User",
  account: "Account",
  namespace: "Namespace",
  model: "Model",
  node: "Node",
  day: "Day",
};

const money = (cost: number | null | undefined): string =>
  cost?.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 }) ?? ABSENT;

const MEASURES: Record<string, Measure> = {
  "": { title: "GPU-hours", of: (row) => row.gpu_hours, format: hours },
  idle: { title: "Idle hours", of: (row) => row.idle_gpu_hours, format: hours },
  energy: { title: "Energy", of: (row) => row.energy_joules, format: energy },
  cost: { title: "Cost", of: (row) => row.cost, format: money },
};

const QUERY_FIELDS: FilterField[] = [
  {
    name: "by",
    label: "By",
    choices: { "": "Owner", ...KEYS, "account,user": "Account and user" },
  },
  { name: "month", label: "Month", placeholder: "YYYY-MM" },
  ...PERIOD,
  NODES,
];
const CHART_FIELD: FilterField = {
  name: "chart",
  label: "Chart",
  choices: Object.fromEntries(Object.entries(MEASURES).map(([name, { title }]) => [name, title])),
};
const ROWS_IN_PAGE = 50;
const WASTEFUL_JOBS = 10;

function usageTable(report: UsageReport, jobFilters: Query): Child {
  const { rows } = report;
  const keyColumn = (key: keyof typeof KEYS): Column<UsageRow> => ({
    title: KEYS[key],
    cell: ({ [key]: value }) =>
      !value || key === "model" || key === "day"
        ? value
        : h("a", { href: hrefWith(["jobs"], { ...jobFilters, [key]: value }) }, value),
  });
  return pagedTable(
    "Usage",
    "page",
    ROWS_IN_PAGE,
    [
      ...report.by.map(keyColumn),
      numberColumn<UsageRow>("GPU-hours", (row) => hours(row.gpu_hours)),
      numberColumn<UsageRow>("Idle hours", (row) => hours(row.idle_gpu_hours)),
      numberColumn<UsageRow>("Utilization", (row) => quantity("_ratio", row.utilization_ratio)),
      numberColumn<UsageRow>("SM activity", (row) => quantity("_ratio", row.sm_active_ratio)),
      numberColumn<UsageRow>("Energy", (row) => quantity("_joules", row.energy_joules)),
      numberColumn<UsageRow>("Covered", (row) => quantity("_ratio", row.coverage_ratio)),
      ...("cost" in report.total
        ? [numberColumn<UsageRow>(`Cost ${report.currency ?? ""}`, (row) => money(row.cost))]
        : []),
      ...(rows.some((row) => "free_gpu_hours" in row)
        ? [
            numberColumn<UsageRow>("Free", (row) => hours(row.free_gpu_hours)),
            numberColumn<UsageRow>("Out of service", (row) => hours(row.out_of_service_gpu_hours)),
          ]
        : []),
    ],
    rows,
  );
}

function totals({ total, currency, start, end }: UsageReport): Child {
  const lastDay = new Date(Date.parse(end) - 1).toISOString();
  return section(
    `Usage from ${start.slice(0, 10)} to ${lastDay.slice(0, 10)} UTC`,
    h(
      "div",
      "tiles",
      tile("GPU-hours", hours(total.gpu_hours)),
      tile("Idle hours", hours(total.idle_gpu_hours)),
      tile("Mean utilization", quantity("_ratio", total.utilization_ratio)),
      tile("Energy", quantity("_joules", total.energy_joules)),
      "cost" in total && tile(`Cost ${currency ?? ""}`, money(total.cost)),
    ),
  );
}

/** A part of the view that fails, such as a chart with too many rows, leaves the rest standing. */
const orProblem = <T>(answer: Promise<T>, draw: (answer: T) => Child): Promise<Child> =>
  answer.then(draw, (error: unknown) => {
    if (!(error instanceof RequestError)) throw error;
    return empty("This cannot be shown", advice(error.message));
  });

export function showUsage(frame: Frame, get: ApiClient): void {
  const query = filtersExcept("page", "chart");
  const { chart = "" } = currentFilters();
  const measure = Object.hasOwn(MEASURES, chart) ? MEASURES[chart] : undefined;
  const [top, bottom] = [h("div"), h("div")];
  const footer = h(
    "div",
    { class: "toolbar list-footer", hidden: true },
    downloadButton(get, "usage.csv", query),
  );
  frame.main.append(filterForm([...QUERY_FIELDS, CHART_FIELD]), top, footer, bottom);
  if (!measure) {
    update(top, empty("The chart in the address must be idle, energy or cost"));
    return;
  }
  const wasteful = ({ jobs }: FleetJobs) => {
    const idle = jobs.filter(({ idle_gpu_hours }) => idle_gpu_hours);
    return idle.length > 0
      ? [
          jobTable("Most wasteful jobs", idle),
          h(
            "p",
            "quiet",
            "The figures are those of each whole job, including its time outside the period.",
          ),
        ]
      : empty("No job left a GPU idle");
  };
  frame.keepUpdated(top, {
    // A report reads many records, and usage changes slowly.
    everyMs: 300000,
    get: async () => {
      const report = await get<UsageReport>("usage", query);
      const jobFilters = {
        since: report.start,
        until: report.end,
        ...(query.node && { node: query.node }),
      };
      const daily = report.by.includes("day")
        ? Promise.resolve(report)
        : get<UsageReport>("usage", { ...query, by: [...report.by, "day"].join() });
      const [days, jobs] = await Promise.all([
        orProblem(daily, (answer) => usageChart(answer, measure)),
        orProblem(
          get<FleetJobs>("jobs", { ...jobFilters, sort: "waste", limit: String(WASTEFUL_JOBS) }),
          wasteful,
        ),
      ]);
      return { report, jobFilters, days, jobs };
    },
    show: ({ report, jobFilters, days, jobs }) => {
      const { rows, store_error } = report;
      frame.setTitle(location.hostname, report.simulated);
      update(
        top,
        totals(report),
        store_error && h("p", "finding bad", sentence(`this report is incomplete: ${store_error}`)),
        rows.length > 0 && days,
        section(
          `By ${report.by.join(" and ")}`,
          rows.length > 0 ? usageTable(report, jobFilters) : empty("No use is recorded"),
          notes(report.notes),
        ),
      );
      footer.hidden = false;
      update(bottom, section("Most wasteful jobs", jobs));
    },
  });
}
