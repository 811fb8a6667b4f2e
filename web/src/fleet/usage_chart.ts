// A bar for each day of a usage report, divided among the owners that used the most.

import { hueOf, swatch } from "../charts/chart";
import { type Child, h } from "../dom";
import type { UsageReport } from "../../generated/documents";

export type UsageRow = UsageReport["rows"][number];

const MAX_OWNERS = 7;
const DAY_MS = 86400000;
const MAX_DAYS = 400;

export interface Measure {
  title: string;
  of: (row: UsageRow) => number | null | undefined;
  format: (value: number) => string;
}

/** Lists the period's days, from the first that has records up to today. */
function daysOf({ start, end, first_recorded_day, rows }: UsageReport): string[] {
  const lastUsed = rows.reduce(
    (last, { day }) => Math.max(last, Date.parse(day ?? "") || 0),
    Date.now(),
  );
  const until = Math.min(Date.parse(end), (Math.floor(lastUsed / DAY_MS) + 1) * DAY_MS);
  const from = Math.max(
    Date.parse(start),
    Date.parse(first_recorded_day ?? start),
    until - MAX_DAYS * DAY_MS,
  );
  return Array.from({ length: (until - from) / DAY_MS }, (_, nth) =>
    new Date(from + nth * DAY_MS).toISOString().slice(0, 10),
  );
}

/** Rounds up to a number whose half is round too. */
function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((digit) => digit * unit >= value) ?? 10);
}

/** `daily` is a report by day and by any other keys. */
export function usageChart(daily: UsageReport, { title, of, format }: Measure): Child {
  const keys = daily.by.filter((key) => key !== "day");
  const ownerOf = (row: UsageRow) =>
    keys.length === 0
      ? "In all"
      : keys.flatMap((key) => row[key] ?? []).join(", ") || `No ${keys.join(" or ")}`;
  const totals = new Map<string, number>();
  for (const row of daily.rows)
    totals.set(ownerOf(row), (totals.get(ownerOf(row)) ?? 0) + (of(row) ?? 0));
  const ranked = [...totals].filter(([, total]) => total > 0).sort((a, b) => b[1] - a[1]);
  const owners = ranked.slice(0, MAX_OWNERS).map(([owner]) => owner);
  const labels =
    ranked.length > MAX_OWNERS ? [...owners, `${ranked.length - MAX_OWNERS} more`] : owners;
  if (labels.length === 0) return h("p", "quiet", `${title}: there is nothing to draw.`);

  const days = new Map(daysOf(daily).map((day) => [day, labels.map(() => 0)]));
  for (const row of daily.rows) {
    const amounts = days.get(row.day ?? "");
    const rank = owners.indexOf(ownerOf(row));
    const position = rank < 0 ? labels.length - 1 : rank;
    if (amounts) amounts[position] = (amounts[position] ?? 0) + (of(row) ?? 0);
  }
  const highest = roundUp(
    Math.max(...[...days.values()].map((amounts) => amounts.reduce((a, b) => a + b))),
  );
  const bars = [...days].map(([day, amounts]) => {
    const shares = labels.flatMap((label, nth) =>
      amounts[nth] ? `${label} ${format(amounts[nth])}` : [],
    );
    const pieces = amounts.map((amount, nth) => {
      const piece = h("span");
      piece.style.height = `${(100 * amount) / highest}%`;
      piece.style.background = `var(--${hueOf(nth)})`;
      return piece;
    });
    const text = `${day}: ${shares.join(", ") || "none"}`;
    return h("div", { class: "usage-day", role: "img", title: text, "aria-label": text }, pieces);
  });
  const dates = [...days.keys()];
  return h(
    "figure",
    "panel",
    h("figcaption", {}, `${title} on each day (UTC)`),
    h(
      "div",
      "usage-chart",
      h(
        "div",
        "usage-scale",
        [highest, highest / 2, 0].map((value) => h("span", {}, format(value))),
      ),
      h("div", "usage-days", bars),
      h(
        "div",
        "usage-dates",
        h("span", {}, dates[0]),
        dates.length > 1 && h("span", {}, dates.at(-1)),
      ),
    ),
    h(
      "div",
      "legend",
      labels.map((label, nth) => h("span", {}, swatch(nth), label)),
    ),
  );
}
