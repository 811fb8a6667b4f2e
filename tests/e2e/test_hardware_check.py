"""scripts/hardware-check, with stand-ins for the vendors' tools."""

import json
import re
import subprocess
import sys

import pytest
from harness import FRONTS, MIB, PATIENCE, ROOT, needs_captures
from test_smi_captures import CARDS, Capture

# It answers from a file beside it, by its first argument, and refuses any other.
STAND_IN = f"""#!{sys.executable} -S
import json, sys
answers = json.load(open(sys.argv[0] + ".json"))
command, _, fields = sys.argv[1].partition("=")
answer = answers[command]
if fields:
    answer = ", ".join(answer[field] for field in fields.split(","))
print(answer if isinstance(answer, str) else json.dumps(answer))
"""

CARDS_OF_TWO_VENDORS = """
gpus:
  - kernel_driver: amdgpu
    pci_address: 0000:03:00.0
    readings: {utilization_ratio: 0.91, temperature_celsius: 54, power_watts: 250,
               memory_total_bytes: 30576MiB, memory_used_bytes: 20450MiB}
  - kernel_driver: i915
    pci_address: 0000:0b:00.0
    readings: {temperature_celsius: 53, core_clock_hertz: 1550MHz}
"""


def install(node, name, answers):
    node.write(f"tools/{name}.json", json.dumps(answers))
    node.write(f"tools/{name}", STAND_IN).chmod(0o755)
    return node.dir / "tools" / name


def check(node, gpuward, status, tools=None, cost_seconds=0, diag="none"):
    options = ["--rounds=1", f"--cost-seconds={cost_seconds}", f"--diag={diag}"]
    options += ["--gpuward", gpuward]
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/hardware-check", *options],
        env=node.env | {"PATH": str(tools or node.dir / "tools")},
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE,
    )
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done.stdout + done.stderr


@needs_captures
@pytest.mark.parametrize("card", CARDS)
def test_it_reads_what_nvidia_smi_really_printed(node, card):
    capture = Capture(card, 1)
    known = re.search(r"\$ nvidia-smi --help-query-gpu\n#+\n(.*?)\n####", capture.text, re.S)[1]
    cells = {
        alias: capture.cells[names[0]][1]
        for line in re.findall(r'^".*', known, re.M)
        for names in [re.findall(r'"(.*?)"', line)]
        for alias in names
        if names[0] in capture.cells
    }
    install(node, "nvidia-smi", {"--help-query-gpu": known, "--query-gpu": cells})

    def showing(metrics):
        place = capture.cell("pci.bus_id")[4:].lower()
        gpu = {"index": 0, "vendor": "nvidia", "name": "", "pci_address": place}
        gpu |= {"metrics": metrics, "missing": {"power_watts": "error"}}
        return install(node, "gpuward", {"list": {"simulated": False, "gpus": [gpu]}})

    right = capture.values()
    assert int(re.search(r"(\d+) agree", check(node, showing(right), 0))[1]) > 35

    wrong = right | {"memory_used_bytes": right["memory_used_bytes"] + 3 * MIB}
    del wrong["power_watts"]
    said = check(node, showing(wrong), 1)
    assert re.findall(r"(\w+): gpuward (\w)", said)[0][0] == "memory_used_bytes"
    assert "and 2 differ" in said
    assert "power_watts: gpuward error, nvidia-smi" in said


def install_amd_smi(node, celsius, place="0000:03:00.0"):
    gpu = {
        "gpu": 0,
        "usage": {"gfx_activity": {"value": 91, "unit": "%"}, "umc_activity": "N/A"},
        "temperature": {"edge": {"value": celsius, "unit": "C"}},
        "power": {"socket_power": {"value": 250, "unit": "W"}},
        "mem_usage": {"used_vram": {"value": 20450, "unit": "MB"}},
        "fan": "N/A",
    }
    install(node, "amd-smi", {"list": [{"gpu": 0, "bdf": place}], "metric": {"gpu_data": [gpu]}})


def test_each_vendor_is_compared_with_its_own_tool(node):
    node.start_ready(node.scenario(CARDS_OF_TWO_VENDORS))
    install_amd_smi(node, 54)
    said = check(node, node.program, 0)
    assert "simulated" in said
    assert "4 agree with amd-smi, and 0 differ" in said
    assert re.search(r"not compared, as amd-smi gave none: .*memory_total_bytes", said)
    assert "not compared: xpu-smi is not on PATH" in said

    stats = [
        {"metrics_type": "XPUM_STATS_GPU_FREQUENCY", "value": 1550},
        {"metrics_type": "XPUM_STATS_GPU_CORE_TEMPERATURE", "value": 63.0},
    ]
    devices = [{"device_id": 0, "pci_bdf_address": "0000:0b:00.0"}]
    install(
        node, "xpu-smi", {"discovery": {"device_list": devices}, "stats": {"device_level": stats}}
    )
    said = check(node, node.program, 1)
    assert "1 agree with xpu-smi, and 1 differ\n" in said
    assert "temperature_celsius: gpuward 53, xpu-smi 63\n" in said

    install_amd_smi(node, 54, "0000:44:00.0")
    install(node, "xpu-smi", {"discovery": "not JSON"})
    said = check(node, node.program, 1)
    assert "0000:44:00.0: the vendor's tool lists it, and gpuward does not" in said
    assert "xpu-smi answers in a form that is not known" in said


def test_gpuward_is_never_compared_with_itself(node):
    node.start_ready("geforce")
    said = check(node, node.program, 2, tools=FRONTS, cost_seconds=1)
    assert "The cost was not measured" in said  # Its own agent is not told to simulate.
    assert "is gpuward's own front" in said
    assert "no GPU could be compared" in said


def test_it_prints_the_cost_of_each_call_in_a_form_that_a_scenario_accepts(node):
    gpus = "gpus: [{processes: [{}], values: {throttled_power_seconds: 0}}]\n"
    costs = "call_costs: {nvmlDeviceGetPowerUsage: 20ms}\n"
    node.env["GPUWARD_SIMULATE"] = str(node.scenario(gpus + costs))
    node.start_ready(None)
    said = check(node, node.program, 2, cost_seconds=1.2)
    assert len(re.findall(r"(with no job|in a job): \S+ of a core \(agent .* a second", said)) == 2

    # The simulator uses at least the CPU time that it charges, however busy the machine is.
    measured = {name: float(ms) for name, ms in re.findall(r"  (nvml\w+): (\S+)ms", said)}
    assert measured["nvmlDeviceGetPowerUsage"] >= 20
    assert measured["nvmlDeviceGetTotalEnergyConsumption"] >= 3.9
    assert measured["nvmlDeviceGetViolationStatus"] >= 1.1
    assert 0.18 <= measured["nvmlDeviceGetComputeMode"] < measured["nvmlDeviceGetPowerUsage"]
    assert measured.keys() == node.calls().keys()
    assert not [name for name in measured if name.startswith("nvmlDeviceSet")]

    block = re.search(r"^call_costs:\n(  .*\n)+", said, re.M)[0]
    node.run("sim", "start", "--force", node.write("measured.yaml", gpus + block))


def test_it_prints_where_the_front_differs_from_nvidia_smi(node):
    node.env["GPUWARD_SIMULATE"] = str(node.scenario("gpus: [{values: {temperature_celsius: 41}}]"))
    node.start_ready(None)
    front = {
        command[0]: node.run("compat", "--", "nvidia-smi", *command).stdout[:-1]
        for command in (["-q"], ["topo", "-m"])
    }
    answers = front | {"-q": front["-q"].replace(": 41 C", ": 77 C"), "nvlink": "No links"}
    install(node, "nvidia-smi", answers)
    said = check(node, node.program, None, cost_seconds=0.2)
    assert "/ Temperature / GPU Current Temp: front '41 C', nvidia-smi '77 C'\n" in said
    assert "Product Name" not in said
    assert "The front's topo -m is equal.\n" in said
    assert "The front's nvlink -s differs.\n  nvidia-smi: 'No links'\n" in said


def test_it_tests_the_gpus_of_the_nodes_filter_and_stores_nothing(node):
    node.config.write_text("devices: {exclude: [1]}")
    node.env["GPUWARD_SIMULATE"] = str(node.scenario("gpus: [{}, {}]"))
    node.start_ready(None)
    said = check(node, node.program, 2, diag="quick")  # There is no tool to compare with.
    assert re.search(r"The level quick took \S+ s \(simulated\): pass\n  GPU 0: pass\n", said)
    assert re.search(r"memory bandwidth: \d+ GB/s, \d+% of the peak of \d+ GB/s", said)
    assert "GPU 1" not in said
    assert node.json("diag", "history")["runs"] == []


@pytest.mark.parametrize(
    ("verdict", "claims", "status"),
    [
        ("pass", [], 0),
        ("warning", [], 1),
        ("fail", [], 1),
        ("not_tested", [], 2),
        ("pass", [{}], 2),
    ],
)
def test_the_verdicts_of_both_levels_count_in_the_exit_status(node, verdict, claims, status):
    install_amd_smi(node, 54)
    metrics = {"utilization_ratio": 0.91, "temperature_celsius": 54, "power_watts": 250}
    metrics["memory_used_bytes"] = 20450 * MIB
    gpu = {"index": 0, "uuid": "a", "vendor": "amd", "name": "", "pci_address": "0000:03:00.0"}
    gpu |= {"metrics": metrics, "claims": []}
    stress = {"name": "stress", "verdict": verdict, "message": "it is so"}
    stress["figures"] = {"power_watts": 665, "power_limit_ratio": 0.95}
    tested = {"index": 0, "profile": None, "verdict": verdict, "tests": [stress]}
    other = gpu | {"index": 1, "uuid": "b", "pci_address": "0000:04:00.0", "claims": claims}
    answers = {
        "list": {"simulated": False, "gpus": [gpu, other]},
        "diag": {"simulated": False, "verdict": verdict, "gpus": [tested]},
    }
    said = check(node, install(node, "gpuward", answers), status, diag="both")
    assert re.findall(rf"The level (\w+) took \S+ s: {verdict}", said) == ["quick", "standard"]
    assert "power in the stress test: 665 W, 95% of the limit" in said
    assert (f"{verdict} in stress: 'it is so'" in said) == (verdict != "pass")
    assert ("GPU 1 is not tested" in said) == bool(claims)
