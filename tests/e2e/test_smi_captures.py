"""The nvidia-smi front prints what the real one printed, given the same values."""

import json
import re
from xml.etree import ElementTree

import pytest
from harness import CAPTURES, MIB, ROOT, needs_captures
from smi_reports import QUERY, TEXT, XML, elements_of, keyed, lines_of, publish_report
from snapshots import attributes, publish, readings

pytestmark = needs_captures

CARDS = ["*h100-80gb*", "*h100-mig*", "*4080*", "*2080*"]

# A column of --query-gpu, its metric, and how many of the metric's unit it counts in.
NUMBERS = {
    "fan.speed": ("fan_speed_ratio", 0.01),
    "pstate": ("performance_state", 1),
    "utilization.gpu": ("utilization_ratio", 0.01),
    "utilization.memory": ("memory_busy_ratio", 0.01),
    "utilization.encoder": ("encoder_utilization_ratio", 0.01),
    "utilization.decoder": ("decoder_utilization_ratio", 0.01),
    "utilization.jpeg": ("jpeg_utilization_ratio", 0.01),
    "utilization.ofa": ("optical_flow_utilization_ratio", 0.01),
    "encoder.stats.sessionCount": ("encoder_sessions", 1),
    "temperature.gpu.tlimit": ("temperature_margin_celsius", 1),
    "ecc.mode.pending": ("pending_ecc_enabled", 1),
    "mig.mode.pending": ("pending_partitioning_enabled", 1),
    "temperature.gpu": ("temperature_celsius", 1),
    "temperature.memory": ("memory_temperature_celsius", 1),
    "power.draw": ("power_watts", 1),
    "power.draw.instant": ("instant_power_watts", 1),
    "power.limit": ("configured_power_limit_watts", 1),
    "enforced.power.limit": ("power_limit_watts", 1),
    **{f"power.{k}_limit": (f"{k}_power_limit_watts", 1) for k in ("default", "min", "max")},
    **{f"memory.{k}": (f"memory_{k}_bytes", MIB) for k in ("total", "reserved", "used", "free")},
    "clocks.current.sm": ("core_clock_hertz", 1e6),
    "clocks.current.memory": ("memory_clock_hertz", 1e6),
    "clocks.current.video": ("video_clock_hertz", 1e6),
    "clocks.max.sm": ("max_core_clock_hertz", 1e6),
    "clocks.max.memory": ("max_memory_clock_hertz", 1e6),
    "pcie.link.gen.current": ("pcie_generation", 1),
    "pcie.link.gen.max": ("pcie_max_generation", 1),
    "pcie.link.width.current": ("pcie_lanes", 1),
    "pcie.link.width.max": ("pcie_max_lanes", 1),
    "display_active": ("display_active", 1),
    "persistence_mode": ("persistence_enabled", 1),
    "ecc.mode.current": ("ecc_enabled", 1),
    "mig.mode.current": ("partitioning_enabled", 1),
    "gpu_recovery_action": ("recovery_action_code", 1),
    "remapped_rows.correctable": ("remapped_corrected_rows", 1),
    "remapped_rows.uncorrectable": ("remapped_uncorrected_rows", 1),
    "remapped_rows.pending": ("row_remap_pending", 1),
    "remapped_rows.failure": ("row_remap_failed", 1),
    "clocks_event_reasons_counters.sw_power_cap": ("throttled_power_seconds", 1e-6),
    "clocks_event_reasons_counters.sync_boost": ("throttled_sync_boost_seconds", 1e-6),
    **{
        f"ecc.errors.{kind}.{span}.total": (f"ecc_{kind}_{span}_errors", 1)
        for kind in ("corrected", "uncorrected")
        for span in ("volatile", "aggregate")
    },
    **{
        f"ecc.errors.{kind}.{span}.{memory}": (f"{memory}_{kind}_{span}_errors", 1)
        for kind in ("corrected", "uncorrected")
        for span in ("volatile", "aggregate")
        for memory in ("sram", "dram")
    },
    **{
        f"clocks_event_reasons.{theirs}": (f"throttle_{ours}_active", 1)
        for theirs, ours in {
            "gpu_idle": "idle",
            "applications_clocks_setting": "clock_setting",
            "sw_power_cap": "power_cap",
            "hw_slowdown": "hardware_slowdown",
            "hw_thermal_slowdown": "hardware_thermal",
            "hw_power_brake_slowdown": "power_brake",
            "sw_thermal_slowdown": "thermal",
            "sync_boost": "sync_boost",
        }.items()
    },
}
WORDS = {"Enabled": 1, "Active": 1, "Disabled": 0, "Not Active": 0, "No": 0, "None": 0}


class Capture:
    """`load` is 0 for the idle GPU, and 1 for the busy one."""

    def __init__(self, pattern, load):
        self.text = next((CAPTURES / "nvidia-smi").glob(pattern)).read_text()
        self.load = load
        self.table = self.output("")
        header, row = (line.split(", ") for line in self.output("--query-gpu=.*").splitlines())
        self.cells = {h.split()[0]: (h, cell) for h, cell in zip(header, row, strict=True)}

    def output(self, arguments):
        found = re.findall(rf"^# \$ nvidia-smi {arguments}\n#+\n((?:.*\n)*?)\n\n#", self.text, re.M)
        return found[min(self.load, len(found) - 1)]

    def cell(self, name):
        text = self.cells[name][1]
        return None if "N/A" in text else text

    def values(self):
        def number(text):
            return WORDS[text] if text in WORDS else float(re.search(r"[\d.]+", text)[0])

        return {
            key: number(self.cell(name)) * scale
            for name, (key, scale) in NUMBERS.items()
            if self.cell(name)
        }

    def values_of_the_table(self):
        """It was taken a moment before the query."""
        row = r"(\d+)C +P(\d+) +(\d+)W .*? (\d+)MiB .*\| +(?:(\d+)%|N/A)"
        celsius, state, watts, used, percent = re.search(row, self.table).groups()
        return self.values() | {
            "temperature_celsius": int(celsius),
            "performance_state": int(state),
            "power_watts": int(watts) + 0.9,
            "memory_used_bytes": max(int(used) * MIB - 4096, 0),
            "utilization_ratio": percent and int(percent) / 100,
        }

    def instances(self):
        names = re.findall(r"MIG (\S+) +Device .* (MIG-\S+)\)", self.output("-L"))
        rows = re.findall(r"^\|  0 .*MiB.*\n.*", self.table, re.M)
        for (profile, uuid), row in zip(names, rows, strict=True):
            _, gi, ci, _, used, total, sm, _, ce, enc, dec, ofa, jpg, *bar = re.findall(r"\d+", row)
            keys = [
                "memory_used_bytes",
                "memory_total_bytes",
                "bar1_used_bytes",
                "bar1_total_bytes",
            ]
            sizes = [int(size) * MIB for size in (used, total, *bar)]
            yield {
                "uuid": uuid,
                "profile": profile,
                "gpu_instance": int(gi),
                "compute_instance": int(ci),
                "readings": readings(dict(zip(keys, sizes, strict=True))),
                "attributes": attributes(
                    multiprocessors=sm,
                    copy_engines=ce,
                    encoders=enc,
                    decoders=dec,
                    optical_flow_engines=ofa,
                    jpeg_engines=jpg,
                ),
            }

    def processes(self, order):
        uuids = {str(each["gpu_instance"]): each["uuid"] for each in self.instances()}
        rows = re.findall(r"^\| +0 +(\S+) +\S+ +(\d+) +([CG+]+) +(\S+) +(\d+)MiB", self.table, re.M)
        return [
            {
                "pid": int(pid),
                "contexts": ("C" in kind) + 2 * ("G" in kind),
                "partition_uuid": uuids.get(gi, ""),
                "name": name,
                "memory_used_bytes": int(used) * MIB,
            }
            for gi, pid, kind, name, used in sorted(rows, key=lambda row: order.find(row[1]))
        ]

    def publish(self, node, values, order=""):
        ids = self.cell("pci.device_id").lower()
        identity = {
            "uuid": self.cell("uuid"),
            "name": self.cell("name"),
            "pci_address": self.cell("pci.bus_id")[4:].lower(),
            "pci_id": f"{ids[6:]}:{ids[2:6]}",
        }
        sample = {
            "compute_mode": 0,
            "readings": readings(values),
            "partitions": list(self.instances()),
            "processes": self.processes(order),
            "attributes": attributes(
                serial=self.cell("serial"),
                vbios_version=self.cell("vbios_version"),
                compute_capability=self.cell("compute_cap"),
                cuda_version=re.search(r"CUDA.* Version: (\S+)", self.table)[1],
            ),
        }
        gpu = {"index": 0, "ordinal": 0, "identity": identity, "sample": sample}
        publish(node, [gpu], drivers=[{"version": self.cell("driver_version")}])


@pytest.fixture(params=[(card, load) for card in CARDS for load in (0, 1)], ids=str)
def capture(request):
    return Capture(*request.param)


def smi(node, *arguments):
    return node.run("compat", "--", "nvidia-smi", *arguments).stdout


def timeless(text):
    return re.sub(
        r"^\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}|^\d{4}/\d\d/\d\d [\d:.]{12}", "", text, flags=re.M
    )


def test_the_table_the_list_and_the_versions(node, capture):
    capture.publish(node, capture.values_of_the_table())
    assert timeless(smi(node)) == timeless(capture.table)
    assert smi(node, "-L") == capture.output("-L")
    assert smi(node, "--version") == capture.output("--version")


def listed_as_not_read():
    """The labels, tags and query fields in the manual's table, as one pattern."""
    manual = (ROOT / "docs/fronts.md").read_text()
    table = re.search(r"^### Fields that are not read\n(.*?)^#", manual, re.M | re.S)[1]
    names = re.findall(r"`(.+?)`", "".join(re.findall(r"^\|.*", table, re.M)))
    return re.compile("(^|/)(" + "|".join(map(re.escape, names)).replace(r"\*", ".*") + ")($|/)")


def assert_equal_but_for_the_listed(lines):
    """Each of the lines is a name, what the front printed, and what the real tool did."""
    different = [line for line in lines if line[1] != line[2]]
    listed = listed_as_not_read()
    assert [d for d in different if not (listed.search(d[0]) and "Not Read" in d[1])] == []
    print(f"{len(lines) - len(different)} of {len(lines)} are equal")
    assert len(different) <= len(lines) / 10


def publish_everything(node, capture, later):
    """The query ran a moment after the report. `later` says whose values to prefer."""
    report = list(lines_of(capture.output("-q")))
    queried = capture.values() | keyed(((n, c[1]) for n, c in capture.cells.items()), QUERY)
    publish_report(
        node,
        report,
        TEXT,
        capture.cell("driver_version"),
        **(queried if later else {k: queried[k] for k in queried.keys() - keyed(report, TEXT)}),
        compute_capability=capture.cell("compute_cap"),
        cuda_version=re.search(r"CUDA.* Version: (\S+)", capture.table)[1],
    )


def test_the_report(node, capture):
    publish_everything(node, capture, later=False)
    ours, theirs = (
        re.sub(r"(Timestamp +: )\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}", r"\1", report, count=1)
        for report in (smi(node, "-q"), capture.output("-q"))
    )
    paths = [path for path, _ in lines_of(theirs)]
    assert [path for path, _ in lines_of(ours)] == paths
    assert_equal_but_for_the_listed(
        list(zip(paths, ours.splitlines(), theirs.splitlines(), strict=True))
    )


def test_every_field_of_query_gpu_under_each_of_its_names(node, capture):
    publish_everything(node, capture, later=True)

    def query(names):
        header, row = smi(node, "--query-gpu=" + ",".join(names), "--format=csv").splitlines()
        return header.split(", "), timeless(row).split(", ")

    header, row = query(capture.cells)
    assert header == [heading for heading, _ in capture.cells.values()]
    theirs = [timeless(cell) for _, cell in capture.cells.values()]
    assert_equal_but_for_the_listed(list(zip(capture.cells, row, theirs, strict=True)))

    described = re.findall(r'^".*"$', capture.output("--help-query-gpu"), re.M)
    aliases = {
        alias: names[0]
        for line in described
        if (names := line[1:-1].split('" or "'))
        for alias in names
    }
    assert query(aliases) == query(aliases.values())
    assert aliases.keys() <= set(re.findall(r'"(\S+)"', smi(node, "--help-query-gpu")))


@pytest.mark.parametrize("query", ["retired-pages", "accounted-apps"])
def test_the_other_queries(node, capture, query):
    publish_everything(node, capture, later=True)
    arguments = re.search(rf"\$ nvidia-smi (--query-{query}=.*)", capture.text)[1]
    assert timeless(smi(node, *arguments.split())) == timeless(
        capture.output(f"--query-{query}=.*")
    )
    described = [
        re.findall(r'^".*"$', text, re.M)
        for text in (smi(node, f"--help-query-{query}"), capture.output(f"--help-query-{query}"))
    ]
    assert described[0] == described[1]


@pytest.mark.parametrize(
    ("name", "capability"),
    [("a100-sxm4-v12", "8.0"), ("rtx-3080-v13", "8.6"), ("rtx-4000-sff-ada-v13", "8.9")],
)
def test_the_xml_has_the_captures_elements_in_their_order(node, name, capability):
    captured = (CAPTURES / f"nvidia-smi-xml/{name}.xml").read_text()
    log = ElementTree.fromstring(captured)
    theirs = list(elements_of(log))
    versions = {"compute_capability": capability, "cuda_version": log.findtext("cuda_version")}
    publish_report(node, theirs, XML, log.findtext("driver_version"), **versions)
    printed = smi(node, "-q", "-x")
    ours = list(elements_of(ElementTree.fromstring(printed)))
    assert [path for path, _ in ours] == [path for path, _ in theirs]
    assert printed.splitlines()[1] == captured.splitlines()[1]
    assert f'<gpu id="{log.find("gpu").get("id")}">' in printed
    # The A100's capture has kept only one of its four GPUs.
    assert_equal_but_for_the_listed(
        [
            (path, value, text)
            for (path, value), (_, text) in zip(ours, theirs, strict=True)
            if path not in ("/timestamp", "/attached_gpus")
        ]
    )
    if name == "rtx-3080-v13":  # The other captures have been indented anew.
        assert re.sub(">.*<", "><", printed) == re.sub(">.*<", "><", captured)


def test_compute_apps(node, capture):
    expected = capture.output("--query-compute-apps=.*")
    capture.publish(node, capture.values(), order=expected)
    query = re.search(r"\$ nvidia-smi (--query-compute-apps=.*)", capture.text)[1]
    assert timeless(smi(node, *query.split())) == timeless(expected)


# What `nvidia-smi -q` says about health, by the last two labels on the way to each value. The
# labels are those of the text and of the XML, in lower case and without anything but letters.
HEALTH = {
    r"(pciegeneration/max|/maxlinkgen)": "pcie_max_generation",
    r"(pciegeneration/current|/currentlinkgen)": "pcie_generation",
    r"/(hostmax|maxhostlinkgen)": "pcie_slot_generation",
    r"(linkwidth/max|/maxlinkwidth)": "pcie_max_lanes",
    r"(linkwidth/current|/currentlinkwidth)": "pcie_lanes",
    r"(utilization/gpu|/gpuutil)": "utilization_ratio",
    r"/performancestate": "performance_state",
    r"fabric/state": "fabric_state_code",
    r"fabric/status": "fabric_error_code",
    r"/sramthresholdexceeded": "sram_threshold_exceeded",
    r"/channelrepairpending": "channel_repair_pending",
    r"/tpcrepairpending": "tpc_repair_pending",
    r"/unrepairablememory": "memory_unrepairable",
    r"histogram/none": "exhausted_remap_banks",
    r"/gpurecoveryaction": "recovery_action_code",
    r"(migmode/current|/currentmig)": "partitioning_enabled",
}


def health_values(labelled):
    values = {}
    for label, text in labelled:
        for pattern, key in HEALTH.items():
            if re.search(pattern + "$", re.sub("[^a-z/]", "", label.lower())) and "N/A" not in text:
                word = (WORDS | {"Completed": 3, "Success": 0}).get(text)
                number = int(re.search(r"\d+", text)[0]) if word is None else word
                values[key] = number / 100 if "%" in text else number
    return values


def labelled_in_text(report):
    headings = {}
    for indent, label, text in re.findall(r"^( +)(\S.*?)(?: +: (.*))?$", report, re.M):
        headings[len(indent)] = label
        if text:
            yield f"{headings.get(len(indent) - 4)}/{label}", text


def test_no_captured_card_has_a_finding(node):
    cards = []
    for capture in (Capture(card, load) for card in CARDS for load in (0, 1)):
        values = capture.values() | health_values(labelled_in_text(capture.output("-q")))
        links = capture.output("nvlink -s")
        if "GB/s" in links or "inActive" in links:
            values |= {"active_links": links.count("GB/s"), "link_ports": links.count("GB/s") or 2}
        cards.append((capture.cell("name"), values))
    for file in sorted((CAPTURES / "nvidia-smi-xml").glob("*.xml")):
        gpu = ElementTree.parse(file).find("gpu")
        labelled = ((f"{a.tag}/{b.tag}", b.text or "") for a in gpu.iter() for b in a)
        cards.append((gpu.findtext("product_name"), health_values(labelled)))
    assert all("pcie_generation" in values for _, values in cards)
    assert cards[0][1]["fabric_state_code"] == 3

    # Each card has a twin, so that the checks which compare GPUs have something to compare.
    gpus = [
        {"name": f"{i} {name}", "count": 2, "readings": values}
        for i, (name, values) in enumerate(cards)
    ]
    node.start_ready(node.scenario(json.dumps({"gpus": gpus})))
    health = node.json("health")
    assert [gpu["reasons"] + gpu["notices"] for gpu in health["gpus"]] == [[]] * 2 * len(cards)
