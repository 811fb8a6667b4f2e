"""JSON, YAML and counters files, as other programs write them."""

import json
import shutil

import pytest
from harness import ROOT, until, value_for
from volcano import MEMORY, NUMBER

INPUTS = ROOT / "tests/e2e/inputs"
ONE = "gpus: [{values: {temperature_celsius: 90}}]"


def action_of_threshold(node):
    node.start(node.scenario(ONE))
    return node.gpu_when(0, lambda gpu: gpu["reasons"])["reasons"][0]["action"]


def test_a_value_that_pyyaml_has_wrapped(node):
    shutil.copy(INPUTS / "pyyaml-dump.yaml", node.config)
    assert action_of_threshold(node) == (
        "Call facilities on extension 4711, then drain the node and open a ticket with the vendor"
    )


def test_a_kubeconfig_that_kubectl_has_wrapped(node, kubelet, api):
    text = (INPUTS / "kubeconfig-wrapped.yaml").read_text().replace("token: abc", "token: secret")
    ours = f':{api.server_port}", certificate-authority: server.crt'
    node.env["KUBECONFIG"] = str(node.write("kubeconfig", text.replace(':6443"', ours)))
    node.start_ready(node.scenario(ONE))
    kubelet.run()
    assert until(api.conditions_written)[0]["status"] == "False"


def test_a_merge_key_in_volcanos_config(node, kubelet, api):
    api.kubeconfig("{token: secret}")
    node.config.write_text("kube: {volcano: {enforcement: none}}")
    node.start_ready(node.scenario("gpus: [{count: 2, values: {memory_total_bytes: 1GiB}}]"))
    kubelet.run("--volcano", "--volcano-device-config", INPUTS / "volcano-device-merge.yaml")
    offered = until(lambda: (now := kubelet.offered()).get(NUMBER) and now.get(MEMORY) and now)
    assert (len(offered[NUMBER]), len(offered[MEMORY])) == (4, 2 * 1024 // 4)


@pytest.mark.parametrize("indent", [None, "\t"])
def test_a_config_that_is_json_with_all_of_its_escapes(node, indent):
    action = 'Call "Zoë" 🔥 a/b\\c\b\f\n\r\t.'
    threshold = {"metric": "temperature_celsius", "above": 85, "action": action}
    text = json.dumps({"health": {"thresholds": [threshold]}}, indent=indent)
    node.config.write_text(text.replace("/", "\\/"))
    assert action_of_threshold(node) == action


def test_an_error_in_a_json_config_has_its_line(node):
    node.config.write_text(json.dumps({"version": 1, "devices": {"exlude": [0]}}, indent=2))
    refusal = node.run("config", "check", status=2).stderr
    assert f'{node.config}:4: unknown key "exlude"' in refusal


def test_a_stray_quote_cannot_swallow_volcanos_filter(node):
    text = "nodeconfig:\n- name: gpu01\n  migstrategy: 'none\n  filterdevices:\n    index: [0]'\n"
    flags = ["--volcano", "--volcano-node-config", node.write("nodes.yaml", text)]
    assert "a quote that is not closed" in node.run("kube", *flags, status=2).stderr


def test_a_counters_file_with_a_repeated_field_serves_its_first_line(node):
    node.start("h100", "--dcgm-counters", INPUTS / "counters-repeated-field.csv")
    name = "DCGM_FI_PROF_PCIE_TX_BYTES"
    assert len(until(lambda: node.metrics().get(name))) == len(node.gpus())
    types = [
        line for line in node.get("/metrics").body.decode().splitlines() if "TYPE DCGM" in line
    ]
    assert types == [f"# TYPE {name} counter", "# TYPE DCGM_FI_DEV_GPU_UTIL gauge"]


def test_the_names_of_dcgm_exporter_1_are_served_as_they_are_written(node):
    text = "dcgm_gpu_temp, gauge, Heat.\ndcgm_fi_prof_dram_active, gauge, Memory.\n"
    node.start("h100", "--dcgm-counters", node.write("counters.csv", text))
    node.sim("set", "temperature_celsius=61")
    until(lambda: "dcgm_fi_prof_dram_active" in node.metrics())
    until(lambda: value_for(node.metrics(), "dcgm_gpu_temp", gpu="0") == 61)


@pytest.mark.parametrize(("encoding", "cause"), [("utf-16", "UTF-16"), ("cp1252", "0xe9")])
def test_a_file_in_another_encoding_gets_its_cause_and_cure(fleet, encoding, cause):
    server = fleet.add_server()
    path = server.write("nodes", "gpu01 gpus=2 café\n".encode(encoding))
    refusal = server.run("nodes", "declare", "--file", path, status=2).stderr
    assert f"{path}:1: the file is not UTF-8" in refusal
    assert cause in refusal
    assert "save it as UTF-8" in refusal
    assert server.nodes() == {}
