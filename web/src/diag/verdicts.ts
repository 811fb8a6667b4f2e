// The order and the colours of the verdicts of a diagnostic run.

import { words } from "../format";
import { type Tone, badge } from "../widgets";
import type { Verdict } from "../../generated/documents";

/** The worst verdict comes first. */
export const VERDICTS: Verdict[] = ["fail", "not_tested", "warning", "pass"];

export const TONES: Record<Verdict, Tone> = {
  pass: "ok",
  warning: "warning",
  not_tested: "warning",
  fail: "bad",
};

/** A run has no verdict while it goes on. */
export const verdictBadge = (of: Verdict | null): HTMLElement =>
  of ? badge(words(of), TONES[of]) : badge("running", "quiet");
