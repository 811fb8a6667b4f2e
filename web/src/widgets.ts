// The small elements from which every view is built.

import { type Child, h } from "./dom";
import { ABSENT, percent, sentence } from "./format";

export type Tone = "ok" | "warning" | "bad" | "quiet" | "simulated";

export function toneOf(health: string | null): Tone {
  if (health === null) return "quiet";
  return health === "ok" || health === "warning" ? health : "bad";
}

export const badge = (text: string, tone: Tone): HTMLElement => h("span", `badge ${tone}`, text);

export const healthBadge = (health: string): HTMLElement => badge(health, toneOf(health));

/** An event that leaves a GPU's health as it is has the severity "ok". */
export const severityBadge = (severity: string): HTMLElement =>
  severity === "ok" ? badge("notice", "quiet") : healthBadge(severity);

export const empty = (title: string, ...advice: Child[]): HTMLElement =>
  h("div", "empty", h("strong", {}, title), advice.length > 0 && h("p", {}, advice));

export const noSuchView = (): HTMLElement =>
  empty(`There is no view at ${location.hash}`, "Choose one of the views above.");

export const command = (text: string): HTMLElement => h("code", {}, text);

/** Renders text in which anything between backticks is a command. */
export const withCommands = (text: string): Child =>
  text.split("`").map((piece, nth) => (nth % 2 === 1 ? command(piece) : piece));

/** Renders a sentence of advice, in which any text between backticks is a command. */
export const advice = (text: string): Child => withCommands(sentence(text));

export const whatToDo = (action: string | null | undefined): Child =>
  action && h("p", {}, h("strong", {}, "What to do: "), advice(action));

export const section = (title: Child, ...content: Child[]): HTMLElement =>
  h("section", {}, h("h2", {}, title), content);

export function tile(label: Child, value: string, note?: string, tone?: Tone): HTMLElement {
  return h(
    "div",
    `tile ${tone ?? ""}`,
    h("span", "quiet", label),
    h("strong", {}, value),
    note && h("span", "quiet", note),
  );
}

/** A bar without a ratio is hatched, so that it differs from a bar at zero. */
export function bar(ratio: number | null | undefined): HTMLElement {
  if (ratio === null || ratio === undefined) return h("span", "bar absent");
  const fill = h("span");
  fill.style.width = percent(Math.min(ratio, 1));
  return h("span", "bar", fill);
}

export interface Column<Row> {
  title: Child;
  cell: (row: Row) => Child;
  /** A "number" column is aligned to the right, and a "prose" column wraps its lines. */
  kind?: "number" | "prose";
}

export const numberColumn = <Row>(title: Child, cell: (row: Row) => Child): Column<Row> => ({
  title,
  kind: "number",
  cell,
});

/** On a narrow screen each row wraps, and each cell shows the title of its column. */
export function table<Row>(label: string, columns: Column<Row>[], rows: Row[]): HTMLElement {
  const head = columns.map(({ title, kind }) => h("th", { class: kind, scope: "col" }, title));
  const titles = head.map(({ textContent }) => textContent);
  const line = (row: Row) =>
    h(
      "tr",
      {},
      columns.map(({ cell, kind }, nth) =>
        h("td", { class: kind, "data-title": titles[nth] }, cell(row) ?? ABSENT),
      ),
    );
  return h(
    "div",
    { class: "table", tabindex: 0, role: "region", "aria-label": label },
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows.map(line))),
  );
}
