"""The subcommands of the nvidia-smi front: dmon, pmon, topo, nvlink and mig."""

import re
import subprocess

import pytest
from harness import FRONTS, MIB, NOBODY, needs_captures, needs_root, until
from snapshots import publish, readings
from test_smi import smi
from test_smi_captures import CARDS, Capture

# A column of dmon, its metric, and how many of the metric's unit it counts in.
DMON = {
    "pwr": ("power_watts", 1),
    "gtemp": ("temperature_celsius", 1),
    "mtemp": ("memory_temperature_celsius", 1),
    "sm": ("utilization_ratio", 0.01),
    "mem": ("memory_busy_ratio", 0.01),
    "enc": ("encoder_utilization_ratio", 0.01),
    "dec": ("decoder_utilization_ratio", 0.01),
    "jpg": ("jpeg_utilization_ratio", 0.01),
    "ofa": ("optical_flow_utilization_ratio", 0.01),
    "mclk": ("memory_clock_hertz", 1e6),
    "pclk": ("core_clock_hertz", 1e6),
}

LINKED = """
driver_version: 590.48.01
every_gpu: {values: {active_links: 4, link_speed_bytes_per_second: 25000000000}}
gpus:
  - {minor: 0, numa_node: 0, pcie_switch: 0, link_peer: 1}
  - {minor: 1, numa_node: 0, pcie_switch: 0, link_peer: 0}
  - {minor: 2, numa_node: 0, pcie_switch: 1}
  - {minor: 3, numa_node: 1, pcie_switch: 2, values: {active_links: 3, link_ports: 4}}
"""


def columns(text):
    """Reads the output of dmon or pmon as scripts do: by the names in its first line."""
    names, _, *rows = text.splitlines()
    return [dict(zip(names[1:].split(), row.split(), strict=True)) for row in rows]


def matrix(text):
    return [
        [cell.strip() for cell in line.split("\t")] for line in re.findall("^GPU.*", text, re.M)
    ]


def publish_one(node, capture, **sample):
    identity = {"uuid": capture.cell("uuid"), "name": capture.cell("name")}
    publish(node, [{"index": 0, "ordinal": 0, "identity": identity, "sample": sample}])


def first_lines(text, count):
    return "".join(text.splitlines(keepends=True)[:count])


@needs_captures
@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize("load", [0, 1])
def test_dmon_and_pmon_print_the_captures_bytes(node, card, load):
    capture = Capture(card, load)
    dmon = first_lines(capture.output("dmon -c 5"), 3)
    (cells,) = columns(dmon)
    values = {key: int(cells[n]) * scale for n, (key, scale) in DMON.items() if cells[n] != "-"}

    pmon = capture.output("pmon -c 5")
    rows = columns(pmon)
    rows = rows[: len({row["pid"] for row in rows})]
    ratios = {"sm": "utilization", "mem": "memory_busy", "enc": "encoder", "dec": "decoder"}
    processes = [
        {"pid": int(row["pid"]), "name": row["command"]}
        | {"contexts": ("C" in row["type"]) + 2 * ("G" in row["type"])}
        | {f"{key}_ratio": int(row[n]) / 100 for n, key in ratios.items() if row[n] != "-"}
        for row in rows
        if row["pid"] != "-"
    ]
    values["running_processes"] = len(processes)
    publish_one(node, capture, readings=readings(values), processes=processes)
    assert smi(node, "dmon", "-c", "1").stdout == dmon
    # The real tool shows 0 for a use below 0.5%, which the driver's samples cannot tell from none.
    ours, theirs = smi(node, "pmon", "-c", "1").stdout, first_lines(pmon, 2 + len(rows))
    assert ours == re.sub("(?<= {6})0 ", "- ", theirs)


@needs_captures
@pytest.mark.parametrize("card", CARDS)
def test_topo_and_nvlink_print_the_captures_bytes(node, card):
    capture = Capture(card, 0)
    topo, links = capture.output("topo -m"), capture.output("nvlink -s")
    up = links.count("GB/s")
    values = {"partitioning_enabled": capture.values().get("partitioning_enabled")}
    if up or "inActive" in links:
        values |= {"active_links": up, "link_speed_bytes_per_second": 26.562e9}
    publish_one(
        node,
        capture,
        readings=readings(values),
        cpus=matrix(topo)[0][2],
        numa_node=0,
        links=[{"port": port, "to_switch": True} for port in range(up)],
        nvidia={"ports": list(range(up or 2))},
    )
    assert smi(node, "topo", "-m").stdout == topo
    assert smi(node, "nvlink", "--status").stdout == links


def test_dmon_shows_each_group_of_columns_in_the_order_of_its_letters(node):
    node.start_ready(
        node.scenario("""
        gpus:
          - {}
          - values: {power_watts: 250.9, memory_used_bytes: 300MiB, throttle_mask: 0x4,
                     ecc_enabled: 1, ecc_corrected_aggregate_errors: 7, pcie_replays: 3,
                     ecc_uncorrected_aggregate_errors: 2, sm_active_ratio: 0.5}
        """)
    )
    arguments = ("dmon", "-i", "1", "-s", "emvp", "--gpm-metrics", "2", "-c", "1")
    until(lambda: columns(smi(node, *arguments).stdout)[0]["smutil"] != "-")
    (row,) = columns(smi(node, *arguments).stdout)
    assert " ".join(row) == "gpu sbecc dbecc pci fb bar1 ccpm pviol tviol pwr gtemp mtemp smutil"
    shown = [row[name] for name in ("gpu", "sbecc", "dbecc", "pci", "fb", "pviol", "pwr", "smutil")]
    assert shown == ["1", "7", "2", "3", "300", "100", "250", "50"]

    log = node.dir / "dmon.csv"
    smi(node, "dmon", "-s", "p", "-c", "2", "-o", "DT", "--format", "csv,nounit", "-f", log)
    header, *rows = log.read_text().splitlines()
    assert header == "#Date, Time, gpu, pwr, gtemp, mtemp"
    assert [re.match(r" \d{8}, \d\d:\d\d:\d\d, (\d)", row)[1] for row in rows] == list("0101")


def test_dmon_without_a_count_prints_each_sample_at_once_and_ends_with_its_reader(node):
    node.start_ready(node.scenario("gpus: [{}]"))
    dmon = node.spawn([FRONTS / "nvidia-smi", "dmon"], stdout=subprocess.PIPE)
    assert [dmon.stdout.readline()[:5] for _ in range(4)] == [b"# gpu", b"# Idx"] + [b"    0"] * 2
    dmon.stdout.close()
    until(lambda: dmon.poll() is not None)


def test_pmon_shows_each_process_and_a_row_of_dashes_for_a_free_gpu(node):
    gpus = "gpus: [{values: {load: 1}, processes: [{name: train, memory: 2GiB}]}, {}]"
    node.start_ready(node.scenario(gpus))
    until(lambda: columns(smi(node, "pmon", "-c", "1").stdout)[0]["sm"] != "-")
    busy, free = columns(smi(node, "pmon", "-s", "um", "-c", "1").stdout)
    (process,) = node.gpus()[0]["processes"]
    assert (busy["pid"], busy["type"], busy["command"]) == (str(process["pid"]), "C", "train")
    assert int(busy["fb"]) * MIB == process["memory_used_bytes"]
    assert int(busy["sm"]) > 90
    assert set(free.values()) == {"1", "-"}


@needs_root
def test_pmon_does_not_show_a_gpu_with_hidden_processes_as_free(node):
    node.let_anybody_run()
    node.config.write_text("privacy: own")
    node.start_ready(node.scenario("gpus: [{processes: [{name: secret}]}, {}]"))
    done = smi(node, "pmon", "-c", "1", status=4, **NOBODY)
    assert re.search(r"^ +0 +N/A .*\[Insufficient Permissions]", done.stdout, re.M)
    assert "secret" not in done.stdout
    smi(node, "pmon", "-c", "1", "-i", "1", **NOBODY)


def test_topo_counts_direct_links_and_links_through_switches(node):
    node.start_ready(node.scenario(LINKED))
    assert [row[1:5] + row[6:7] for row in matrix(smi(node, "topo", "-m").stdout)] == [
        ["X", "NV4", "NODE", "SYS", "0"],
        ["NV4", "X", "NODE", "SYS", "0"],
        ["NODE", "NODE", "X", "NV3", "0"],
        ["SYS", "SYS", "NV3", "X", "1"],
    ]
    assert matrix(smi(node, "topo", "-mp").stdout)[0][1:5] == ["X", "PIX", "NODE", "SYS"]
    assert smi(node, "topo", "-p", "-i", "0,1").stdout.endswith("by way of a single PCIe switch.\n")
    assert smi(node, "topo", "-n", "4", "-i", "0").stdout.endswith("device(s): 1, 2\n")
    assert smi(node, "topo", "-C", "-i", "3").stdout == "NUMA IDs of closest CPU: 1\n"

    node.write("root/dev/nvidia2", "")  # A container has been given the last two GPUs.
    node.write("root/dev/nvidia3", "")
    assert [row[:3] for row in matrix(smi(node, "topo", "-m").stdout)] == [
        ["GPU0", "X", "NV3"],
        ["GPU1", "NV3", "X"],
    ]


def test_topo_shows_how_far_each_rdma_adapter_is(node):
    node.start_ready(node.scenario("gpus: [{pci_address: '0000:18:00.0'}]"))

    def add_device(path, numa_node=0):
        address = path.split("/")[-1]
        device = node.write(f"root/sys/devices/{path}/uevent", f"PCI_SLOT_NAME={address}\n").parent
        (device / "numa_node").write_text(f"{numa_node}\n")
        (node.root / "sys/bus/pci/devices").mkdir(parents=True, exist_ok=True)
        (node.root / "sys/bus/pci/devices" / address).symlink_to(device)
        return device

    switch = "pci0000:15/0000:15:01.0/0000:16:00.0"
    add_device(f"{switch}/0000:17:00.0/0000:18:00.0")
    adapters = {
        "mlx5_0": add_device(f"{switch}/0000:17:01.0/0000:19:00.0"),
        "mlx5_1": add_device(f"{switch}/0000:17:02.0/0000:1a:00.0/0000:1b:00.0/0000:1c:00.0"),
        "mlx5_2": add_device("pci0000:15/0000:15:02.0/0000:1d:00.0"),
        "mlx5_10": add_device("pci0000:26/0000:26:01.0/0000:27:00.0"),
        "mlx5_bond_0": add_device("pci0000:97/0000:97:01.0/0000:98:00.0", numa_node=1),
        "rxe0": node.root,  # A software device.
    }
    for name, device in adapters.items():
        entry = node.write(f"root/sys/class/infiniband/{name}/node_type", "").parent
        (entry / "device").symlink_to(device)

    text = smi(node, "topo", "-m").stdout
    assert "GPU0\tNIC0\tNIC1\tNIC2\tNIC3\tNIC4\tCPU Affinity" in text
    assert matrix(text)[0][1:7] == ["X", "PIX", "PXB", "PHB", "NODE", "SYS"]
    assert "\nNIC2\tPHB\tPHB\tPHB\t X \tNODE\tSYS\t\t\t\t\n" in text
    assert re.findall(r"^  NIC\d: (.*)", text, re.M) == list(adapters)[:5]


def test_nvlink_shows_a_link_that_is_down_and_where_the_others_lead(node):
    node.start_ready(node.scenario(LINKED))

    def links(*arguments):
        return re.findall(r"\t Link (\d+): (.*)", smi(node, "nvlink", *arguments).stdout)

    assert links("-s", "-i", "3") == [*((n, "25 GB/s") for n in "012"), ("3", "<inactive>")]
    peer = "0000" + node.gpus()[1]["pci_address"].upper()
    assert links("-p", "-i", "0", "-l", "2") == [("2", peer)]
    assert "has no link 9" in smi(node, "nvlink", "-s", "-l", "9", status=2).stderr

    node.sim("fault", "lost", "--gpu", "2")
    until(lambda: smi(node, "nvlink", "-s", status=None).returncode == 15)
    assert "GB/s" not in smi(node, "nvlink", "-s", "-i", "2", status=15).stdout


@pytest.mark.parametrize(
    ("scenario", "key", "label"),
    [
        ("h100", "link_crc_flit_errors", "CRC Errors"),
        ("h100", "link_replay_errors", "Replay Errors"),
        ("b200", "link_receive_errors", "Rx Errors"),
    ],
)
def test_the_links_error_counts_add_up_to_the_gpus(node, scenario, key, label):
    node.start_ready(scenario)
    node.sim("set", "--gpu", "1", f"{key}=41")
    node.read_everything(1)

    def counts(gpu):
        text = smi(node, "nvlink", "-e", "-i", gpu).stdout
        return [int(count) for count in re.findall(rf"\t Link \d+: {label}: (\S+)", text)]

    until(lambda: sum(counts("1")) == 41)
    assert counts("0") == [0] * 18


def test_mig_lists_the_gpu_instances(node):
    node.start_ready("a100-mig")

    def instances(*arguments):
        text = smi(node, "mig", "-lgi", *arguments).stdout
        assert len({len(line) for line in text.splitlines()}) == 1
        return re.findall(r"^\| +(\d) +MIG (\S+) +\d+ +(\d+) +\d:(\d) ", text, re.M)

    assert instances() == [
        ("0", "1g.10gb", "9", "1"),
        ("0", "2g.20gb", "3", "2"),
        ("0", "3g.40gb", "2", "4"),
    ]
    assert instances("-gi", "3") == [("0", "2g.20gb", "3", "2")]
    assert smi(node, "mig", "-lgi", "-i", "1", status=6).stdout == "No MIG-enabled devices found.\n"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("dmon -s px", 'not "px"'),
        ("dmon -c 0", "at least 1"),
        ("dmon --gpm-metrics 999", 'the GPM metric "999"'),
        ("pmon --frobnicate", "nvidia-smi pmon -h"),
        ("topo -p -i 0", "needs two GPUs"),
        ("topo -n 6 -i 0", "from 0 to 5"),
        ("nvlink -i 0", "such as -s"),
        ("nvlink -re", "gpuward reset"),
        ("mig -cgi 9", "gpuward mig create"),
        ("mig -dgi", "gpuward mig delete"),
    ],
)
def test_what_a_subcommand_cannot_do_is_refused(node, arguments, advice):
    done = smi(node, *arguments.split(), status=2)
    assert advice in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("name", ["dmon", "pmon", "topo", "nvlink", "mig"])
def test_help_needs_no_agent(node, name):
    assert smi(node, name, "-h").stdout.startswith(f"nvidia-smi {name} ")
    assert f"\n    {name} " in smi(node, "-h").stdout
