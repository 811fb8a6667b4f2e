// The report on a diagnostic run on one or more nodes. The pages and the HTML file share it.

import { type Child, h } from "../dom";
import { duration, gpuName, plural, sentence, words } from "../format";
import { type Column, advice, section, table, tile, badge, whatToDo } from "../widgets";
import type { DiagDevice, DiagReport, DiagTest, Verdict } from "../../generated/documents";
import { TONES, VERDICTS, verdictBadge } from "./verdicts";

interface Card {
  uuid: string;
  serial: string | null;
  pci_address: string | null;
  vbios_version: string | null;
  driver_version: string | null;
}

export interface Results {
  nodes: DiagReport[];
  /** The nodes on which the run did not start. */
  errors?: { node: string; message: string }[];
  hardware?: { node: string; cards: Card[] }[];
}

type Device = DiagDevice & { title: string; card?: Card };

/** A result that is not a pass, with all the devices and tests that have the same result. */
interface Problem {
  result: DiagTest;
  devices: string[];
  tests: string;
}

const SPEEDS = {
  memory_bandwidth: "Memory",
  host_to_gpu: "To GPU",
  gpu_to_host: "To host",
  gpu_to_gpu: "To slowest peer",
  fp64_speed: "FP64",
  fp32_speed: "FP32",
  tensor_speed: "Tensor",
};

function nameOf({ index, uuid, gpu_uuid, profile }: DiagDevice, node: string | false): string {
  const gpu = gpuName({ index, uuid: gpu_uuid });
  const id = uuid.startsWith(gpu_uuid) ? uuid.slice(gpu_uuid.length + 1) : uuid.slice(0, 12);
  return [node, gpu, profile, id].filter(Boolean).join(" ");
}

/** Speeds are in decimal units, as data sheets and the command's text have them. */
function valueText(value: number | null, unit: DiagTest["unit"]): string | null {
  if (value === null) return null;
  if (unit === "errors") return plural(value, "error");
  const [scaled, name] =
    unit === "bytes_per_second" ? [value / 1e9, "GB/s"] : [value / 1e12, "TFLOPS"];
  return `${scaled >= 99.95 ? scaled.toFixed(0) : scaled.toPrecision(3)} ${name}`;
}

function expectedText({ expected, unit }: DiagTest): string | null {
  const text = valueText(expected, unit);
  return text && unit !== "errors" ? `at least ${text}` : text;
}

function speedColumn(devices: Device[], test: string, title: string): Column<Device>[] {
  const slowest = ({ tests }: Device) =>
    tests
      .filter(({ name, unit }) => name === test && unit !== null && unit !== "errors")
      .sort((a, b) => (a.measured ?? 0) - (b.measured ?? 0))[0];
  const cell = (device: Device) => {
    const result = slowest(device);
    const text = result && valueText(result.measured, result.unit);
    return text && result.verdict !== "pass" ? badge(text, TONES[result.verdict]) : text;
  };
  return devices.some(slowest) ? [{ title, kind: "number", cell }] : [];
}

function deviceTable(devices: Device[]): HTMLElement {
  const columns: Column<Device>[] = [
    { title: "Device", cell: (row) => [h("b", {}, row.title), h("div", "quiet", row.name)] },
    { title: "Verdict", cell: (row) => verdictBadge(row.verdict) },
    ...Object.entries(SPEEDS).flatMap(([test, title]) => speedColumn(devices, test, title)),
  ];
  return table("Devices", columns, devices);
}

function mergedProblems(devices: Device[]): Problem[] {
  const wordingOf = (result: DiagTest) =>
    JSON.stringify([result.verdict, result.message, result.measured, result.expected]);
  const problems = new Map<string, Problem>();
  for (const device of devices) {
    const bad = device.tests.filter((result) => result.verdict !== "pass");
    for (const [wording, result] of new Map(bad.map((each) => [wordingOf(each), each]))) {
      const names = bad.filter((each) => wordingOf(each) === wording).map(({ name }) => name);
      const tests = [...new Set(names)].join(", ");
      const problem = problems.get(wording + tests) ?? { result, devices: [], tests };
      problem.devices.push(device.title);
      problems.set(wording + tests, problem);
    }
  }
  const rank = ({ result }: Problem) => VERDICTS.indexOf(result.verdict);
  return [...problems.values()].sort((a, b) => rank(a) - rank(b));
}

function problemView({ result, devices: names, tests }: Problem): HTMLElement {
  const measured = valueText(result.measured, result.unit);
  const expected = expectedText(result);
  return h(
    "div",
    `finding ${TONES[result.verdict]}`,
    h("p", {}, h("b", {}, `${names.join(", ")}: ${words(result.verdict)}`), ` in ${tests}`),
    h("p", {}, advice(result.message)),
    measured &&
      h(
        "p",
        {},
        `Measured ${measured}`,
        expected && `, expected ${expected}`,
        result.expected_from && [expected ? ", based on " : "; ", result.expected_from],
        ".",
      ),
    whatToDo(result.action),
  );
}

function problemsView({ nodes, errors = [] }: Results, devices: Device[]): Child {
  const untested = [
    ...errors,
    ...nodes
      .filter(({ gpus }) => gpus.length === 0)
      .map(({ node }) => ({ node, message: "there is no GPU to test" })),
  ];
  const views = [
    ...mergedProblems(devices).map(problemView),
    ...untested.map(({ node, message }) =>
      h("div", "finding warning", h("b", {}, `${node}: not tested`), h("p", {}, advice(message))),
    ),
  ];
  return views.length > 0 && section("Problems", views);
}

function cardFacts({ uuid, card }: Device): string {
  return Object.entries({
    UUID: uuid,
    Serial: card?.serial,
    "PCI address": card?.pci_address,
    VBIOS: card?.vbios_version,
    Driver: card?.driver_version,
  })
    .flatMap(([label, value]) => (value ? `${label} ${value}` : []))
    .join(" · ");
}

const TEST_COLUMNS: Column<DiagTest>[] = [
  { title: "Test", cell: ({ name }) => name },
  { title: "Verdict", cell: (row) => verdictBadge(row.verdict) },
  { title: "Measured", kind: "number", cell: (row) => valueText(row.measured, row.unit) },
  { title: "Expected", kind: "number", cell: expectedText },
  {
    title: "Expectation from",
    kind: "prose",
    cell: ({ expected_from: source }) => source && advice(source),
  },
  { title: "Result", kind: "prose", cell: ({ message }) => advice(message) },
];

/** A large fleet's sound devices are folded, and their tables are built only when opened. */
function deviceDetails(device: Device, isOnlyNode: boolean): HTMLElement {
  const title = h(
    "summary",
    {},
    h("b", {}, device.title),
    " ",
    verdictBadge(device.verdict),
    " ",
    device.name,
  );
  const details = h("details", "device", title);
  const fill = () => {
    if (details.childElementCount > 1) return;
    const skipped = device.skipped.map(
      ({ name, reason }) => `Skipped ${name}: ${sentence(reason)}`,
    );
    details.append(
      h("p", "quiet", cardFacts(device)),
      table(`Tests of ${device.title}`, TEST_COLUMNS, device.tests),
      h("p", "quiet", skipped.join(" ")),
    );
  };
  details.addEventListener("toggle", fill);
  details.open = isOnlyNode || device.verdict === "fail" || device.verdict === "warning";
  if (details.open) fill();
  return details;
}

function summaryTiles(
  { nodes, errors = [] }: Results,
  devices: Device[],
  verdict: Verdict,
): HTMLElement {
  const nodeCount = nodes.length + errors.length;
  const start = Math.min(...nodes.map((node) => Date.parse(node.start)));
  const end = Math.max(...nodes.map((node) => Date.parse(node.end ?? "")));
  const counts = VERDICTS.flatMap((each) => {
    const count = devices.filter((device) => device.verdict === each).length;
    return count > 0 ? `${count} ${words(each)}` : [];
  });
  const tests = new Set(
    devices.flatMap(({ tests: run, skipped }) => [...run, ...skipped].map(({ name }) => name)),
  );
  const started = `from ${new Date(start).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  return h(
    "div",
    "tiles",
    tile("Verdict", words(verdict), undefined, TONES[verdict]),
    nodeCount > 1 &&
      tile("Nodes", String(nodeCount), errors.length > 0 ? `${errors.length} not tested` : ""),
    tile("Devices", String(devices.length), counts.join(", ")),
    tile("Tests", String(tests.size), `at the level ${nodes[0]?.level ?? ""}`),
    tile("Time", Number.isNaN(end) ? "still running" : duration((end - start) / 1000), started),
  );
}

/** A result that is missing or not complete counts as "not tested". */
function worstVerdict({ nodes, errors = [] }: Results): Verdict {
  const verdicts = nodes.flatMap(
    ({ verdict, gpus }) => verdict ?? ["not_tested", ...gpus.map((gpu) => gpu.verdict)],
  );
  if (errors.length > 0) verdicts.push("not_tested");
  return VERDICTS.find((each) => verdicts.includes(each)) ?? "not_tested";
}

export function reportView(results: Results, verdict = worstVerdict(results)): HTMLElement {
  const { nodes, errors = [], hardware } = results;
  const isOnlyNode = nodes.length + errors.length === 1;
  const devices = nodes.flatMap(({ node, gpus }) => {
    const cards = hardware?.find((each) => each.node === node)?.cards;
    return gpus.map((gpu) => ({
      ...gpu,
      title: nameOf(gpu, !isOnlyNode && node),
      card: cards?.find(({ uuid }) => uuid === gpu.gpu_uuid),
    }));
  });
  const overview = devices.length > 0 && section("Devices", deviceTable(devices));
  const problems = problemsView(results, devices);
  return h(
    "div",
    {},
    section(`Diagnostic run ${nodes[0]?.id ?? ""}`, summaryTiles(results, devices, verdict)),
    // A fleet's table is long, so its problems come first.
    isOnlyNode ? [overview, problems] : [problems, overview],
    section(
      "Every test",
      devices.map((device) => deviceDetails(device, isOnlyNode)),
    ),
  );
}

/**
 * Returns a function that draws a report in `into`. It leaves an unchanged report alone, so that
 * the devices that the user has unfolded stay open.
 */
export function reportDrawer(into: HTMLElement): (nodes: DiagReport[]) => void {
  let drawn = "";
  return (nodes) => {
    const text = JSON.stringify(nodes);
    if (text !== drawn) into.replaceChildren(nodes.length > 0 ? reportView({ nodes }) : "");
    drawn = text;
  };
}
