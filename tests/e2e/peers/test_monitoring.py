"""The alert rules and the dashboard, against promtool, a real Prometheus and Helm."""

import contextlib
import itertools
import json
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from harness import GIB, ROOT, Node, until
from manual import names_in_column
from test_manifests import CHART, helm
from test_prometheus import start_prometheus
from webhook import Webhook, configure_target

RULE_FILE = CHART / "monitoring/alerts.yaml"
RULE_TESTS = Path(__file__).with_name("alerts_test.yaml")
(GROUP,) = yaml.safe_load(RULE_FILE.read_text())["groups"]
RULES = {rule["alert"]: rule for rule in GROUP["rules"]}
DASHBOARD = json.loads((CHART / "monitoring/dashboard.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]

# Its first GPUs have the same UUIDs as those of the other nodes.
SLURM_NODE = """
every_gpu:
  values: {encoder_utilization_ratio: 0, decoder_utilization_ratio: 0, power_watts: 100}
gpus:
  - {minor: 0, values: {load: 0}}
  - minor: 1
    values: {load: 0.9, sm_active_ratio: 0..0.8, engine_active_ratio: 0..1}
    mig: [{profile: 3g.40gb, gpu_instance: 2}, {profile: 1g.10gb, gpu_instance: 9}]
    processes: [{name: python, memory: 1GiB, mig_slot: 0}]
  - {minor: 2, values: {load: 0.9}}
  - {minor: 3, values: {load: 0.9}}
"""
POD, CONTAINER = "8f6b2c1d-0000-4000-8000-000000000001", "ab" * 32


def start_slurm_node(node):
    """Job 42 leaves GPU 0 idle, job 43 keeps GPU 2 busy, and a pod is on GPUs 2 and 3."""
    node.write("slurm/gres.conf", "Name=gpu File=/dev/nvidia0\nName=gpu File=/dev/nvidia2\n")
    node.write(f"root/var/log/containers/train-0_ml_main-{CONTAINER}.log", "")
    node.start_lasting(SLURM_NODE)
    for job, gpu in (("42", "0"), ("43", "1")):
        env = {
            "PATH": str(node.dir / "bin-of-slurm"),
            "SLURM_CONF": str(node.dir / "slurm/slurm.conf"),
            "SLURM_JOB_ID": job,
            "SLURM_JOB_UID": str(os.geteuid()),
            "SLURM_JOB_GPUS": gpu,
        }
        assert node.run("batch", "prolog", env=env).stderr == ""
    for gpu in ("2", "3"):
        cgroup = f"/kubepods/pod{POD}/{CONTAINER}"
        node.sim("add-process", "--gpu", gpu, "--memory", "2GiB", "--cgroup", cgroup)


@pytest.fixture(scope="module")
def site():
    """Three nodes, one of them down, with faults on half of the other two's GPUs."""
    with contextlib.ExitStack() as stack:
        mixed, slurm, dead = (stack.enter_context(contextlib.closing(Node())) for _ in range(3))
        slurm.env["NODE_NAME"], dead.env["NODE_NAME"] = "gpu02", "gpu03"
        mixed.start_ready("mixed")
        configure_target(slurm, stack.enter_context(contextlib.closing(Webhook())).url)
        start_slurm_node(slurm)
        dead.start_ready("geforce")

        def job(name, agent, **labels):
            targets = [{"targets": [f"127.0.0.1:{agent.port}"], "labels": labels}]
            return {"job_name": name, "static_configs": targets}

        # A plain job, the same agent again as the fleet server lists it, and the ServiceMonitor's.
        jobs = [
            job("plain", mixed),
            job("listed", mixed, node="gpu01"),
            job("gpuward", slurm, node="gpu02") | {"honor_labels": True},
            job("doomed", dead),
        ]
        query = start_prometheus(slurm, jobs, [RULE_FILE])
        until(lambda: len(query("count_over_time(gpuward_build_info[1m]) > 1")) == len(jobs))

        dead.stop()
        mixed.sim("fault", "vanish", "--gpu", "3")
        mixed.sim("xid", "63", "--gpu", "0")
        mixed.sim("set", "--gpu", "1", "throttle_mask=0xe0")
        mixed.sim("set", "--gpu", "2", "ecc_uncorrected_volatile_errors=2")
        slurm.sim("xid", "79", "--gpu", "3")
        mixed.sim("fault", "pcie_corrected", "--gpu", "0")
        mixed.sim("log", "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 19084, Non-fatal, heartbeat")
        until(lambda: len(query("gpuward_node_finding or gpuward_gpu_notice")) == 4)
        until(lambda: len(query("gpuward_gpu_finding{code='vanished'}")) == 2)
        until(lambda: len(query("gpuward_gpu_finding{code='ecc_uncorrected'}")) == 2)
        yield SimpleNamespace(query=query, nodes=[mixed, slurm])


def chosen(expression, node=".*", gpu=".*"):
    return expression.replace("$node", node).replace("$gpu", gpu)


def shown(site, title, *labels, kind="stat", **variables):
    """What a panel's first query gives, as {the labels' values: value}."""
    (panel,) = [panel for panel in PANELS if (panel["title"], panel["type"]) == (title, kind)]
    results = site.query(chosen(panel["targets"][0]["expr"], **variables))
    return {
        " ".join(result["metric"].get(label, "-") for label in labels): float(result["value"][1])
        for result in results
    }


def test_promtool_passes_the_rules_and_their_tests():
    subprocess.run(["promtool", "check", "rules", "--lint-fatal", RULE_FILE], check=True)
    subprocess.run(["promtool", "test", "rules", RULE_TESTS], check=True)


def test_every_alert_is_tested_and_documented():
    assert set(re.findall(r'alertname="(\w+)"', RULE_TESTS.read_text())) == set(RULES)
    manual = (ROOT / "docs/alerts.md").read_text()
    assert re.findall(r"^\| `(Gpu\w+)` \| (\w+) \| (\w+) \|", manual, re.MULTILINE) == [
        (name, rule["labels"]["severity"], rule.get("for", "0m")) for name, rule in RULES.items()
    ]


def test_every_alert_advises_commands_that_work(node, fleet):
    server = fleet.add_server()
    node.start_ready("h100")
    uuid = node.gpus()[0]["uuid"]
    commands = set()
    for rule in RULES.values():
        advice = re.sub(r"{{.*?}}", uuid, rule["annotations"]["description"])
        advised = re.findall(r"`gpuward (.*?)`", advice)
        assert advised, rule["alert"]
        commands.update(advised)
    # With --help an unknown option passes, so it is only for what must not be run here.
    assert "--listen" in node.run("agent", "--help").stdout + node.run("--help").stdout
    for command in sorted(commands - {"agent --listen :9490"}):
        host = server if command.startswith("repair breaker") else node
        flags = ["--dry-run"] if command.startswith("repair --gpu") else []
        assert host.run(*command.split(), *flags, status=None).returncode in (0, 1), command


def test_every_metric_and_finding_that_is_named_exists(site, fleet):
    expressions = [rule["expr"] for rule in RULES.values()]
    expressions += [target["expr"] for panel in PANELS for target in panel["targets"]]
    text = "\n".join(expressions)
    served = {name for node in site.nodes for name in node.metrics()}
    served |= set(re.findall(r"# TYPE (\w+)", fleet.add_server().request("GET", "/metrics").text))
    families = re.findall(r"__name__=~'(.*?)'", text)
    assert set(re.findall(r"(?<!')\bgpuward_\w+", text)) <= served
    for family in families:
        assert sum(bool(re.fullmatch(family, name)) for name in served) == 4, family

    documented = names_in_column("docs/health.md", "Code")
    documented += names_in_column("docs/agent.md", "Code")
    for codes in re.findall(r'code[=!]~?"([\w|]+)"', text):
        assert set(codes.split("|")) <= set(documented), codes


def test_injected_faults_make_their_alerts_active_and_no_others(site):
    def active():
        results = site.query('ALERTS{job!="listed"}')
        return {tuple(map(found["metric"].get, ("alertname", "job", "gpu"))) for found in results}

    expected = {
        ("GpuLost", "plain", None),
        ("GpuWarning", "plain", "0"),
        ("GpuThrottledByHeat", "plain", "1"),
        ("GpuThrottledByHardware", "plain", "1"),
        ("GpuUncorrectedErrors", "plain", "2"),
        ("GpuNotice", "plain", "0"),
        ("GpuNodeWarning", "plain", None),
        ("GpuFailed", "gpuward", "3"),
        ("GpuAllocatedButIdle", "gpuward", "0"),
        ("GpuwardAgentDown", "doomed", None),
    }
    until(lambda: active() == expected)
    assert site.query("ALERTS{alertname='GpuUncorrectedErrors', alertstate='firing'}")


def test_every_variable_has_values(site):
    values = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        results = site.query(chosen(series, node="gpu02"))
        values[variable["name"]] = {result["metric"][label] for result in results}
    assert values["node"] - {"gpu03"} == {"gpu01", "gpu02"}
    assert values["gpu"] == {"0", "1", "2", "3"}


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: f"{panel['type']} {panel['title']}")
def test_every_query_gives_data_with_the_labels_that_its_panel_shows(site, panel):
    assert panel["description"]
    fields = set()
    for target in panel["targets"]:
        results = until(lambda target=target: site.query(chosen(target["expr"])))
        legend = re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))
        labels = {label for result in results for label in result["metric"]}
        assert set(legend) <= labels
        if panel["type"] != "table":
            names = {tuple(map(result["metric"].get, legend)) for result in results}
            assert len(names) == len(results), "two series would have one name"
        fields |= labels | {f"Value #{target['refId']}"}
    for step in panel.get("transformations", []):
        # No idle claim here is a pod's or a partition's, and the dead agent's target has no node.
        columns = set(step["options"].get("renameByName", []))
        assert columns - fields <= {"node", "namespace", "pod", "container", "partition_uuid"}


def test_the_summary_counts_each_gpu_once_however_it_is_scraped_or_split(site):
    until(lambda: shown(site, "GPUs") == {"": 10})
    until(lambda: shown(site, "Broken") == {"": 3})
    until(lambda: shown(site, "Idle claims") == {"": 1})
    until(lambda: shown(site, "Agents down") == {"": 1})
    assert shown(site, "Power", node="gpu02") == {"": 400}
    assert shown(site, "Memory used", node="gpu01", gpu="0|1") == {"": 124 * GIB}
    assert shown(site, "Idle claims", node="gpu01") == {"": 0}
    assert shown(site, "Uncorrected errors", "gpu", kind="timeseries", node="gpu01")["2"] == 2
    assert shown(site, "Allocated but idle", "node", "owner_id", kind="table") == {"gpu02 42": 1}
    owners = shown(site, "Memory by owner", "owner_kind", "owner_id", kind="timeseries")
    assert owners["pod ml/train-0"] == 4 * GIB


def test_what_is_not_read_is_a_gap(site):
    *present, vanished = site.nodes[0].gpus()
    assert vanished["health"] == "lost"
    powers = shown(site, "Power", "uuid", kind="timeseries", node="gpu01")
    assert set(powers) == {gpu["uuid"] for gpu in present}
    for panel in PANELS:
        if panel["title"] != "Agents down":
            assert not site.query(chosen(panel["targets"][0]["expr"], node="nowhere"))


def test_the_dashboard_and_the_alert_agree_on_what_is_idle():
    def bare(expression):
        return re.sub(r"""[\s"']""", "", expression)

    idle = bare(RULES["GpuAllocatedButIdle"]["expr"])
    titles = [panel["title"] for panel in PANELS if idle in bare(panel["targets"][0]["expr"])]
    assert titles == ["Idle claims", "Allocated but idle"]


def test_no_two_panels_overlap():
    cells = [
        cell
        for box in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for cell in itertools.product(
            range(box["x"], box["x"] + box["w"]), range(box["y"], box["y"] + box["h"])
        )
    ]
    assert len(set(cells)) == len(cells)


def test_the_chart_has_both_files_as_they_are_but_only_if_asked():
    objects = helm("prometheusRule.enabled=true", "grafanaDashboard.enabled=true")
    rule, board = ("PrometheusRule", "gpuward"), ("ConfigMap", "gpuward-dashboard")
    assert set(objects) - set(helm()) == {rule, board}
    assert objects[rule]["spec"] == {"groups": [GROUP]}
    assert objects[rule]["metadata"]["labels"] == {"release": "kube-prometheus-stack"}
    assert json.loads(objects[board]["data"]["gpuward.json"]) == DASHBOARD
    assert objects[board]["metadata"]["labels"] == {"grafana_dashboard": "1"}


def test_the_chart_can_leave_alerts_out_and_put_the_dashboard_elsewhere():
    objects = helm(
        "prometheusRule.enabled=true",
        "prometheusRule.disabled={GpuWarning,GpuAllocatedButIdle}",
        "grafanaDashboard.enabled=true",
        "grafanaDashboard.namespace=monitoring",
    )
    (group,) = objects["PrometheusRule", "gpuward"]["spec"]["groups"]
    left_out = set(RULES) - {rule["alert"] for rule in group["rules"]}
    assert left_out == {"GpuWarning", "GpuAllocatedButIdle"}
    assert objects["ConfigMap", "gpuward-dashboard"]["metadata"]["namespace"] == "monitoring"
    with pytest.raises(subprocess.CalledProcessError):
        helm("prometheusRule.enabled=true", "prometheusRule.disabled={GpuLots}")
