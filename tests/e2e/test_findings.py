"""Every finding in the manual has a simulator fault, a check that it fails, and an alert rule."""

import contextlib
import json
import re
import shutil
import subprocess

import pytest
from harness import ROOT, Node, until
from manual import column, names_in_column

EXAMPLES = {"xid_N": "xid_79", "sxid_N": "sxid_20034"}
# These come from the config, a scheduler or a test, and their own suites provoke them.
NOT_SIMULATED = {"threshold_KEY", "settings_drift", "leftover_process", "over_share", "vanished"}
NOT_SIMULATED |= {"diag_TEST", "in_repair", "not_repaired"}
CODES = {
    EXAMPLES.get(code, code).partition(":")[0] for code in names_in_column("docs/health.md", "Code")
} - NOT_SIMULATED

OF_THE_NODE = ["sxid_20034", "port_down", "port_flapping"]
OF_AMD = ["ecc_deferred", "gpu_hang", "gpu_page_fault", "gpu_reset", "reset_failed"]
OF_AMD += ["ras_corrected", "ras_deferred", "ras_uncorrected", "bad_page_limit"]
OF_INTEL = ["cache_uncorrected", "compute_uncorrected", "non_compute_uncorrected", "link_degraded"]
OF_INTEL += ["corrected_error_rate", "driver_errors", "engine_reset", "programming_error"]
OF_INTEL += ["wedged_at_start"]
OF_BLACKWELL = ["link_bit_errors"]
# A fault of many GPUs at once is no card's own, and an unusable driver hides every other finding.
ALONE = ["repeat_offender", "driver_unusable"]
OF_HOPPER = sorted(CODES - {*OF_THE_NODE, *OF_AMD, *OF_INTEL, *OF_BLACKWELL, *ALONE})


def with_gpus(node, scenario, count):
    """Returns a built-in scenario in which all the GPUs are alike."""
    heading = node.sim("show", scenario).partition("\ngpus:")[0]
    gpu = {"count": count, "values": {"load": 1}}
    if scenario == "max":
        gpu["link_peer"] = 0  # An Xe Link cannot lead to a switch.
    return node.scenario(f"{heading}\ngpus: [{json.dumps(gpu)}]\n")


def finding_in(health, code, address):
    """Returns the finding, and the GPU or the node that has it."""
    holders = [gpu for gpu in health["gpus"] if gpu["pci_address"] == address]
    for holder in [*holders, health]:
        for key in ("reasons", "notices", "node_findings"):
            for finding in holder.get(key, []):
                if finding["code"].partition(":")[0] == code:
                    return finding, holder
    return None


def provoke(node, codes, first=0):
    """Gives each fault to a GPU of its own, and returns what the agent then shows."""
    addresses = [gpu["pci_address"] for gpu in node.gpus()][first:]
    for position, code in enumerate(codes, first):
        node.sim("fault", code, "--gpu", str(position))
    if codes is OF_HOPPER:
        node.read_everything(addresses[-1])
    shown = {}

    def have_all_come():
        health = node.api("/v1/health?verbose=true")
        metrics = node.metrics()
        for code, address in zip(codes, addresses, strict=False):
            if found := finding_in(health, code, address):
                shown[code] = (*found, metrics)
        return set(codes) <= set(shown)

    try:
        until(have_all_come)
    except AssertionError:
        pytest.fail(f"these findings did not come: {set(codes) - set(shown)}")
    return shown


@pytest.fixture(scope="module")
def provoked():
    shown = {}
    for scenario, count, batches in [
        ("h100", len(OF_HOPPER) + 1, [(OF_HOPPER, 0), (OF_THE_NODE, 0)]),
        ("b200", 2, [(OF_BLACKWELL, 0), (ALONE[:1], 1), (ALONE[1:], 0)]),
        ("mi300x-cpx", len(OF_AMD), [(OF_AMD, 0)]),
        ("max", len(OF_INTEL), [(OF_INTEL, 0)]),
    ]:
        with contextlib.closing(Node()) as node:
            node.config.write_text("health: {hotter_for: 0s}")
            node.start_ready(with_gpus(node, scenario, count))
            for codes, first in batches:
                shown |= provoke(node, codes, first)
    return shown


def test_each_finding_has_the_severity_in_the_manual(provoked):
    assert set(provoked) == CODES
    rows = [
        row.split("|")[1:3]
        for row in (ROOT / "docs/health.md").read_text().splitlines()
        if row.startswith("| `")
    ]
    for code, (finding, _, _) in provoked.items():
        said = " ".join(health for codes, health in rows if re.search(f"`{code}[`:]", codes))
        word = "notice" if finding["severity"] == "ok" else finding["severity"]
        assert word in said.lower() or code in EXAMPLES.values(), (code, word, said)


def test_each_finding_fails_a_check_unless_it_is_a_passing_notice(provoked):
    for code, (finding, holder, _) in provoked.items():
        failed = [check["reason"] for check in holder["checks"] if check["result"] == "failed"]
        counts = finding["severity"] != "ok" or code.startswith("differs_")
        assert any(finding["message"] in reason for reason in failed) == counts, code


def series_of(code, holder, metrics):
    """Returns the finding's own series and its GPU's state, with the code in place of the UUID."""
    for name, samples in metrics.items():
        if re.fullmatch(r"gpuward_((gpu|node)_(finding|notice|health|up)|throttle_\w+)", name):
            for labels, value in samples:
                is_own = labels.get("code", code).partition(":")[0] == code
                if is_own and labels.get("uuid") == holder.get("uuid"):
                    pairs = ",".join(f'{k}="{v}"' for k, v in (labels | {"instance": code}).items())
                    yield {"series": f"{name}{{{pairs}}}", "values": f"{value}x70"}


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_each_finding_that_lasts_fires_an_alert(provoked, tmp_path):
    rules = {
        "rule_files": [str(ROOT / "deploy/helm/gpuward/monitoring/alerts.yaml")],
        "tests": [
            {
                "interval": "1m",
                "input_series": [
                    series
                    for code, (_, holder, metrics) in provoked.items()
                    for series in series_of(code, holder, metrics)
                ],
                "promql_expr_test": [
                    {
                        "expr": 'group by (instance) (ALERTS{alertstate="firing"})',
                        "eval_time": "70m",
                        "exp_samples": [
                            {"labels": f'{{instance="{code}"}}', "value": 1}
                            for code in sorted(CODES)
                        ],
                    }
                ],
            }
        ],
    }
    (tmp_path / "test.json").write_text(json.dumps(rules))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.json"], check=True)


@pytest.mark.parametrize("scenario", sorted(path.stem for path in ROOT.glob("src/sim/scenarios/*")))
def test_no_built_in_scenario_has_a_finding(node, scenario):
    node.config.write_text("health: {hotter_for: 0s}")
    node.start_ready(scenario)
    health = node.json("health", "--verbose")
    assert health["node_findings"] == []
    assert [gpu["reasons"] + gpu["notices"] for gpu in health["gpus"]] == [[]] * len(health["gpus"])
    assert node.events() == []


def results(holder):
    return {check["name"]: (check["result"], check["reason"]) for check in holder["checks"]}


def test_verbose_says_what_passed_what_failed_and_what_could_not_be_checked(node):
    node.start_ready("h100")
    health = node.json("health", "--verbose")
    documented = re.findall(r"`(\w+)`", " ".join(column("docs/health.md", "Checks")))
    assert documented == [*results(health), *results(health["gpus"][0])]
    assert "checks" not in node.json("health")

    node.sim("set", "--gpu", "3", "active_links=17")
    node.sim("set", "--gpu", "5", "row_remap_failed=error")
    node.sim("set", "--gpu", "6", "pcie_generation=1")
    expected = [
        r"passed +links_up +GPUs 0-2,4-7: ",
        r"failed +links_up +GPU 3: the GPU has 17 links up, but it had 18",
        r"not possible +row_repairs +GPU 5: the driver failed",
        r"not possible +pcie_link +GPU 6: the link is slow",
        r"not possible +thresholds +the config sets none",
        r"passed +network_ports ",
    ]

    def says_it_all():
        text = node.run("health", "--verbose", status=None).stdout
        return all(re.search(f"(?m)^{line}", text) for line in expected)

    until(says_it_all)
    # The other GPUs count as peers even if they are not selected.
    (gpu,) = node.json("health", "--verbose", "--gpu", "0")["gpus"]
    assert results(gpu)["peer_settings"][0] == "passed"


def test_an_agent_on_demand_passes_no_check_that_needs_a_past(node):
    health = node.json("health", "--verbose", "--simulate", "geforce")
    checks = results(health) | results(health["gpus"][0])
    assert checks["responding"][0] == "passed"
    for name in ("xids", "pcie_aer", "fault_history", "inventory", "network_ports"):
        assert checks[name] == ("not_possible", "the check needs an agent that keeps running")
    assert {checks[name][0] for name in ("memory_errors", "links_up")} == {"not_possible"}


def test_no_check_passes_for_a_gpu_that_is_lost_or_a_collector_that_is_off(node):
    node.config.write_text("collect: {disable: [ecc, faults]}")
    node.start_ready("h100")
    node.sim("fault", "lost", "--gpu", "1")
    node.gpu_when(1, lambda gpu: gpu["health"] == "lost")
    sound, lost = map(results, node.json("health", "--verbose", status=2)["gpus"][:2])
    assert {name for name, (result, _) in lost.items() if result != "not_possible"} == {
        "responding"
    }
    for name in ("memory_errors", "inforom", "xids", "pcie_aer"):
        assert "collect.disable" in sound[name][1], name
