// The fleet's audit log, which lists each command with its sender and its outcome.

import { h, update } from "../dom";
import { timeText, words } from "../format";
import type { Frame } from "../frame";
import type { ApiClient } from "../http";
import { badge, empty, table } from "../widgets";
import type { Audit, Receipt } from "../../generated/documents";
import { nodeLink } from "./lists";

const LIMIT = 200;

function request({ orders, dry_run }: Receipt): string {
  const each = orders.map(({ action, value }) => `${words(action)} ${value ?? ""}`.trim());
  return each.join(", ") + (dry_run ? " (dry run)" : "");
}

function log(receipts: Receipt[]): HTMLElement {
  if (receipts.length === 0) return empty("Nothing has been changed yet");
  return table(
    "Audit log",
    [
      { title: "Time", cell: ({ time }) => timeText(time) },
      { title: "Who", cell: ({ who }) => who },
      { title: "Node", cell: ({ node }) => node && nodeLink(node) },
      { title: "GPUs", cell: ({ gpu }) => gpu },
      { title: "Request", kind: "prose", cell: request },
      {
        title: "Outcome",
        cell: ({ outcome }) => badge(words(outcome), OUTCOMES[outcome] ?? "quiet"),
      },
      { title: "Why", kind: "prose", cell: ({ message }) => message ?? "" },
    ],
    receipts.toSorted((a, b) => b.time.localeCompare(a.time)),
  );
}

const OUTCOMES: Partial<Record<string, "ok" | "warning" | "bad">> = {
  done: "ok",
  partial: "warning",
  refused: "warning",
  unknown: "warning",
  failed: "bad",
};

export function showAudit(frame: Frame, get: ApiClient): void {
  const content = frame.main.appendChild(h("div"));
  frame.keepUpdated(content, {
    everyMs: 10000,
    get: () => get<Audit>("audit", { limit: String(LIMIT) }),
    show: ({ commands }) =>
      update(
        content,
        log(commands),
        commands.length === LIMIT && h("p", "quiet", `These are the newest ${LIMIT}.`),
      ),
  });
}
