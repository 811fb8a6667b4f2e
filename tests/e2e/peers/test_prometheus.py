"""A real Prometheus, and its linter."""

import json
import re
import socket
import subprocess

import pytest
from harness import CAPTURES, GIB, PATIENCE, needs_captures, series, until


def start_prometheus(node, jobs, rule_files=()):
    """In the node's network. Gives a function that runs a query."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": jobs,
        "rule_files": [str(path) for path in rule_files],
    }
    node.spawn(
        [
            *node.wrapper,
            "prometheus",
            f"--config.file={node.write('prometheus.yml', json.dumps(settings))}",
            f"--storage.tsdb.path={node.dir}/tsdb",
            f"--web.listen-address={address}",
        ]
    )

    def query(expression):
        command = ["promtool", "query", "instant", "--format=json", f"http://{address}", expression]
        done = subprocess.run(
            [*node.wrapper, *command], env=node.env, capture_output=True, timeout=PATIENCE
        )
        return json.loads(done.stdout) if done.returncode == 0 else []

    return query


def scraped_by_prometheus(node):
    job = {"job_name": "gpuward", "static_configs": [{"targets": [f"127.0.0.1:{node.port}"]}]}
    query = start_prometheus(node, [job])
    until(lambda: query("count_over_time(gpuward_gpu_up[1m]) > 2"))
    return query


def lint(text):
    return subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)


@pytest.mark.parametrize("scenario", ["h100", "h100-mig", "geforce", "old-driver", "mixed", "max"])
def test_promtool_passes_the_native_families(node, scenario):
    node.start(scenario)
    node.await_rounds(2)
    linted = lint(node.get("/metrics").body)
    assert linted.returncode == 0, linted.stderr


def test_promtool_can_fail():
    assert lint(b"# HELP a A.\n# TYPE a counter\na 1\n").returncode != 0


def test_prometheus_stores_both_dialects_whatever_the_names_hold(node):
    node.config.write_text("metrics: {dialects: [dcgm]}")
    node.start("a100-mig")
    node.sim("set", "--gpu", "1", "power_watts=200", b'name=a"b\\c\nd\xff')
    node.reload("metrics: {dialects: [dcgm]}")
    node.gpu_when(1, lambda gpu: gpu["name"].startswith("a"))
    query = scraped_by_prometheus(node)

    def number(expression):
        (result,) = query(expression)
        return float(result["value"][1])

    assert number("min_over_time(up[1m])") == 1
    assert number('gpuward_memory_used_bytes{gpu="1"}') == 54 * GIB
    assert number('DCGM_FI_DEV_POWER_USAGE{gpu="1",Hostname="gpu01"}') == 200
    assert number("count(DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION)") == 4
    assert number('delta(gpuward_energy_joules_total{gpu="1"}[1m])') > 0
    assert query('gpuward_gpu_info{gpu="1"}')[0]["metric"]["name"] == 'a"b\\c\nd\ufffd'


@needs_captures
def test_every_query_of_the_exporters_dashboard_returns_data(node):
    node.config.write_text("metrics: {dialects: [dcgm]}")
    node.start("h100")
    query = scraped_by_prometheus(node)
    dashboard = json.loads((CAPTURES / "dcgm-exporter/dashboard.json").read_text())

    variables = {}
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            metric, label = variable["query"].removeprefix("label_values(")[:-1].split(", ")
            variables[variable["name"]] = {result["metric"][label] for result in query(metric)}
    assert {name: len(values) for name, values in variables.items()} == {"instance": 1, "gpu": 8}

    expressions = [t["expr"] for panel in dashboard["panels"] for t in panel.get("targets", [])]
    assert len(expressions) == 8
    for expression in expressions:
        for name, values in variables.items():
            expression = expression.replace(f"${name}", "|".join(values))
        assert len(query(expression)) == (1 if expression.startswith(("avg", "sum")) else 8)


EVERY_DIALECT = "metrics: {dialects: [dcgm, xpum, xpum2, amd]}"


def test_every_dialect_at_once_is_valid_in_both_formats_and_can_be_queried(node):
    node.config.write_text(EVERY_DIALECT)
    node.start("mixed")
    node.sim("add-process", "--gpu=2", "--cgroup=/slurm/uid_0/job_42/step_0")
    query = scraped_by_prometheus(node)

    # The vendors' names break the linter's rules of style, which gives the status 3.
    text = node.get("/metrics").body
    linted = lint(text)
    assert linted.returncode == 3, linted.stderr
    samples = [line.rpartition(b" ")[0] for line in text.splitlines() if line[:1] != b"#"]
    assert len(samples) == len(set(samples))

    # In OpenMetrics a counter also takes its name with these suffixes.
    page = node.get("/metrics", Accept="application/openmetrics-text").body.decode()
    taken = [
        name + suffix
        for name, kind in re.findall(r"^# TYPE (\S+) (\S+)$", page, re.M)
        for suffix in (("", "_total", "_created") if kind == "counter" else ("",))
    ]
    assert len(taken) == len(set(taken))
    assert series(page).keys() <= set(taken)
    assert "# TYPE hw_energy_joules counter\n" in page
    assert "# TYPE gpu_nodes_total gauge\n" in page

    for expression in [
        "min_over_time(up[1m]) == 1",
        'count(group by (gpu_id) (gpu_gfx_busy_instantaneous{hostname="gpu01"})) > 1',
        'sum(gpu_used_vram{job_id="42"}) / sum(gpu_total_vram{job_id="42"}) < 1',
        "sum(gpu_package_power) + sum(gpu_average_package_power) == sum(gpu_power_usage)",
        'delta(gpu_energy_consumed{cluster_name=""}[1m]) > 0',
        "sum(gpu_health) == sum(gpu_nodes_total)",
        'avg by (pci_bdf) (hw_gpu_utilization_ratio{node="gpu01"}) <= 1',
        "hw_memory_usage_bytes / hw_memory_size_bytes == hw_memory_utilization_ratio",
        'rate(hw_memory_io_bytes_total{network_io_direction="receive"}[1m]) > 0',
        "hw_power_watts * on (hw_id) group_left (hw_model) hw_gpu_info",
        'hw_status{hw_type="temperature", hw_state="ok"} == 1',
    ]:
        until(lambda expression=expression: query(expression))
