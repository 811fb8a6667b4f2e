// One card's life across nodes, as `gpuward card` shows it. Each list has its newest item first.

import { currentFilters } from "../address";
import { type Child, h } from "../dom";
import { filterForm } from "../filters";
import { count, timeText } from "../format";
import type { Frame } from "../frame";
import type { ApiClient } from "../http";
import { type Column, advice, empty, section, severityBadge, table } from "../widgets";
import { NODES } from "../record_filters";
import type { Card } from "../../generated/documents";
import { NODE_COLUMN, showRecords } from "./record_view";
import { fleetRunTable } from "./tests";

const TIME_COLUMN: Column<{ time: string }> = { title: "Time", cell: ({ time }) => timeText(time) };

function list<Row>(title: string, rows: Row[], ...columns: Column<Row>[]): HTMLElement {
  return section(
    title,
    rows.length > 0 ? table(title, columns, rows.toReversed()) : empty("None recorded"),
  );
}

function identity(card: Card): HTMLElement {
  const { uuid, uuid_note, serial, pci_id, new_start } = card;
  const facts = { uuid: uuid_note ? `${uuid} (${uuid_note})` : uuid, serial, pci_id };
  return section(
    card.name ?? "Unidentified GPU",
    h(
      "div",
      "panel identity",
      Object.entries({ ...facts, ...card.attributes }).map(
        ([name, value]) => value && h("p", {}, h("span", "quiet", name), value),
      ),
    ),
    h(
      "p",
      `finding ${card.repeat_offender ? "bad" : "quiet"}`,
      card.standing,
      new_start && ` New start: ${timeText(new_start)}.`,
    ),
  );
}

function wear(card: Card): HTMLElement {
  const all = Object.entries(card.wear);
  const worn = all.filter(([, value]) => value !== 0);
  const columns: Column<[string, number]>[] = [
    { title: "Metric", kind: "prose", cell: ([key]) => key },
    { title: "Value", kind: "number", cell: ([, value]) => count(value) },
  ];
  if (worn.length === 0)
    return section("Wear", empty(all.length > 0 ? "All counts are 0" : "None recorded"));
  const zeros = worn.length < all.length && h("p", "quiet", "All other counts are 0.");
  return section("Wear", table("Wear", columns, worn), zeros);
}

function life(card: Card): Child {
  return [
    identity(card),
    list(
      "Where it has been",
      card.places,
      NODE_COLUMN,
      { title: "Slot", cell: (place) => place.pci_address },
      { title: "First seen", cell: ({ first_seen: time }) => time && timeText(time) },
      {
        title: "Last seen",
        cell: ({ current, last_seen: time }) => (current ? "now" : time && timeText(time)),
      },
      { title: "Driver", cell: (place) => place.driver_version },
    ),
    h(
      "div",
      "pair",
      list(
        "Fatal faults",
        card.fatal_faults,
        TIME_COLUMN,
        NODE_COLUMN,
        { title: "Fault", cell: ({ code }) => code },
        { title: "Counts", cell: ({ counts }) => (counts ? "yes" : "no") },
      ),
      wear(card),
    ),
    section("Tests", fleetRunTable(card.tests.toReversed())),
    list(
      "Hardware events",
      card.events,
      TIME_COLUMN,
      NODE_COLUMN,
      { title: "Severity", cell: ({ severity }) => severityBadge(severity) },
      {
        title: "Event",
        kind: "prose",
        cell: ({ message, kernel_line }) => [message, h("div", "quiet", kernel_line)],
      },
    ),
    h(
      "p",
      "quiet footnote",
      card.has_more_events && "Older events are left out. ",
      advice(`\`gpuward card ${card.uuid} --bundle FILE\` writes a report for the vendor`),
    ),
  ];
}

export function showCard(frame: Frame, get: ApiClient, uuid?: string): void {
  const fields = uuid ? [NODES] : [{ name: "id", label: "UUID or serial number" }, NODES];
  const id = uuid ?? currentFilters().id;
  if (id) showRecords(frame, fields, (filters) => get<Card>("card", { ...filters, id }), life);
  else frame.main.append(filterForm(fields), empty("Enter a card's UUID or serial number"));
}
