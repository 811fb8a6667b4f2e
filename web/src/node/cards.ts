// Shows a card for each GPU, with its health and its latest readings.

import { type Child, h } from "../dom";
import {
  duration,
  gpuName,
  timeText,
  partitionName,
  percent,
  quantity,
  words,
  sentence,
} from "../format";
import { metricLabel } from "../tooltips";
import { advice, badge, bar, command, empty, healthBadge, toneOf } from "../widgets";
import { type ReportedGpu, holders } from "./holders";
import { cardLifeLink, isOnlyDeclared, modelName } from "./card_names";
import type { Gpu, Gpus, Readings, Finding } from "../../generated/documents";

type Repair = NonNullable<Gpu["repair"]>;

const NOTABLE_AGE_SECONDS = 5;
const THERMAL_THROTTLES = ["throttle_thermal_active", "throttle_hardware_thermal_active"];

/** Returns the first of the keys that has a reading, or `first` if none has one. */
const firstAvailable = ({ metrics }: Readings, first: string, ...others: string[]): string =>
  [first, ...others].find((key) => key in metrics) ?? first;

function value({ metrics, missing }: Readings, key: string, limit?: string): Child {
  if (metrics[key] === undefined)
    return h("span", "missing", words(missing[key] ?? "not_supported"));
  const max = limit && metrics[limit];
  return [
    h("b", {}, quantity(key, metrics[key])),
    max ? h("span", "quiet", ` / ${quantity(key, max)}`) : null,
  ];
}

function ratio({ metrics }: Readings, key: string, limit?: string): number | null {
  const [part, whole] = [metrics[key], limit ? metrics[limit] : 1];
  return part === undefined || !whole ? null : part / whole;
}

function gauge(of: Readings, label: string, key: string, limit?: string): HTMLElement {
  return h(
    "div",
    { class: "gauge", "data-gauge": key },
    metricLabel(key, label),
    h("span", "value", value(of, key, limit)),
    bar(ratio(of, key, limit)),
  );
}

function facts(gpu: Gpu): HTMLElement {
  const temperature = firstAvailable(gpu, "temperature_celsius", "hotspot_temperature_celsius");
  const fan = firstAvailable(gpu, "fan_speed_ratio", "fan_speed_rpm");
  const fact = (label: string, key: string) =>
    h("div", {}, metricLabel(key, label), h("div", {}, value(gpu, key)));
  return h(
    "div",
    "facts",
    fact(temperature.startsWith("hotspot") ? "Hot spot" : "Temperature", temperature),
    fact("Clock", "core_clock_hertz"),
    "sm_active_ratio" in gpu.metrics && fact("SM activity", "sm_active_ratio"),
    fan in gpu.metrics && fact("Fan", fan),
  );
}

function part(label: Child, readings: Readings): Child {
  const use = firstAvailable(readings, "utilization_ratio", "engine_active_ratio");
  const memory = ["memory_used_bytes", "memory_total_bytes"] as const;
  return [
    h("span", {}, label),
    h(
      "span",
      {},
      metricLabel(use, quantity(use, readings.metrics[use])),
      bar(ratio(readings, use)),
    ),
    h(
      "span",
      {},
      metricLabel(memory[0], value(readings, ...memory)),
      bar(ratio(readings, ...memory)),
    ),
  ];
}

function finding({ severity, message, action, since }: Finding): HTMLElement {
  const tone = severity === "ok" ? "quiet" : toneOf(severity);
  return h(
    "div",
    `finding ${tone}`,
    h("b", {}, sentence(message)),
    h("div", "quiet", `Since ${timeText(since)}`),
    action && h("div", {}, advice(action)),
  );
}

function repair({ step, remedy, step_since, message, action }: Repair): HTMLElement {
  return h(
    "div",
    "finding warning repair",
    h("b", {}, `Repair: ${words(step)}`),
    h("div", "quiet", `Since ${timeText(step_since)} · remedy: ${remedy}`),
    message && h("div", {}, advice(message)),
    action && h("div", {}, advice(action)),
  );
}

function allReadings(gpu: Gpu): HTMLElement {
  const keys = [
    ...Object.keys(gpu.metrics),
    ...Object.keys(gpu.missing).filter((key) => gpu.missing[key] !== "not_supported"),
  ];
  const row = (term: Child, text: Child) => [h("dt", {}, term), h("dd", {}, text)];
  const rows = [
    keys.sort().map((key) => row(metricLabel(key, key), value(gpu, key))),
    gpu.engines.map(({ kind, instance, tile, utilization_ratio }) =>
      row(
        [words(kind), " engine ", instance, tile !== null && ` on tile ${tile}`],
        percent(utilization_ratio),
      ),
    ),
    gpu.compute_mode && row("compute_mode", gpu.compute_mode),
    Object.entries(gpu.attributes).map(([key, text]) => row(key, text)),
  ];
  return h(
    "details",
    {},
    h("summary", {}, "All readings"),
    h("p", "quiet", `${gpu.uuid} · ${gpu.pci_address ?? "no PCI address"}`),
    h("dl", {}, rows),
  );
}

export interface CardOptions {
  /** The UUID of the GPU that a link has led to. */
  chosen?: string;
  /** The GPUs in the node's last report to its server. The agent's page has none. */
  reported?: ReportedGpu[];
}

function card(gpu: Gpu, node: string, { chosen, reported }: CardOptions): HTMLElement {
  const isHot = THERMAL_THROTTLES.some((key) => gpu.metrics[key]);
  // The repair's own box says more than this finding does.
  const findings = [...gpu.reasons, ...gpu.notices].filter(
    ({ code }) => code !== "in_repair" || !gpu.repair,
  );
  const age = gpu.age_seconds ?? 0;
  const parts = [
    ...gpu.partitions.map((each) =>
      part([partitionName(each), h("div", "quiet", each.state)], each),
    ),
    ...gpu.tiles.map((each) => part(`tile ${each.tile}`, each)),
  ];
  return h(
    "article",
    {
      class: `panel card ${toneOf(gpu.health)}`,
      "data-uuid": gpu.uuid,
      "aria-current": gpu.uuid === chosen && "true",
    },
    h(
      "h3",
      {},
      gpu.index === null ? h("span", "uuid", gpu.uuid) : gpuName(gpu),
      healthBadge(gpu.health),
      gpu.suspended && badge("asleep", "quiet"),
      isHot && badge("slowed by heat", "warning"),
      age > NOTABLE_AGE_SECONDS && badge(`read ${duration(age)} ago`, "quiet"),
      h("span", "quiet state", gpu.state),
    ),
    h("p", { class: "model", title: gpu.name }, modelName(gpu)),
    h("div", {}, findings.map(finding), gpu.repair && repair(gpu.repair)),
    !isOnlyDeclared(gpu.uuid) && [
      gauge(gpu, "Utilization", firstAvailable(gpu, "utilization_ratio", "engine_active_ratio")),
      gauge(gpu, "Memory", "memory_used_bytes", "memory_total_bytes"),
      gauge(gpu, "Power", "power_watts", "power_limit_watts"),
      facts(gpu),
      h("div", "parts", parts),
      h(
        "div",
        "quiet owners",
        holders(
          gpu,
          reported?.find(({ uuid }) => uuid === gpu.uuid),
        ),
      ),
      allReadings(gpu),
      reported && h("p", "life", cardLifeLink(gpu.uuid, node)),
    ],
  );
}

export function cards(
  { node, gpus, drivers, node_findings: findings }: Gpus,
  options: CardOptions,
): Child {
  const named = findings.some(({ code }) => code === "driver_unusable");
  const faulty = drivers.filter(
    ({ state }) => !named && state !== "ok" && (state !== "absent" || gpus.length === 0),
  );
  return [
    h("div", {}, findings.map(finding)),
    h(
      "div",
      {},
      options.chosen &&
        !gpus.some(({ uuid }) => uuid === options.chosen) &&
        h("p", "finding quiet", `This node has no GPU with the UUID ${options.chosen} now.`),
      faulty.map(({ vendor, state, message }) =>
        h("p", "finding warning", h("b", {}, `The ${vendor} driver: ${words(state)}. `), message),
      ),
    ),
    gpus.length > 0
      ? h(
          "div",
          "cards",
          gpus.map((gpu) => card(gpu, node, options)),
        )
      : empty(
          "No GPU was found",
          command("gpuward doctor"),
          " says why. To try gpuward without a GPU, start the agent with ",
          command("--simulate mixed"),
          ".",
        ),
    h(
      "p",
      "quiet drivers",
      drivers
        .filter(({ state }) => state === "ok")
        .map(({ vendor, version }) => `${vendor} driver ${version}`)
        .join(" · "),
    ),
  ];
}
