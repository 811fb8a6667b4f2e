"""What Helm and Kustomize make of deploy/."""

import subprocess

import pytest
import yaml
from builds import needs_release_build
from harness import PEERS, ROOT
from manual import blocks

pytestmark = needs_release_build

CHART = ROOT / "deploy/helm/gpuward"


def render(program, *arguments):
    text = subprocess.check_output([PEERS / "bin" / program, *arguments], text=True)
    objects = [found for found in yaml.safe_load_all(text) if found]
    return {(found["kind"], found["metadata"]["name"]): found for found in objects}


def helm(*values):
    settings = [f"--set={value}" for value in values]
    return render("helm", "template", "gpuward", CHART, "--namespace=gpuward", *settings)


def parsed(objects):
    """With the config file as values, and what only one of the tools makes left out."""
    objects.pop(("Namespace", "gpuward"), None)
    data = objects["ConfigMap", "gpuward"]["data"]
    data["config.yaml"] = yaml.safe_load(data["config.yaml"])
    return objects


@pytest.mark.parametrize(
    ("folders", "values"),
    [
        (["."], []),
        (["overlays/simulated"], ["simulate=mixed"]),
        (["overlays/monitoring-only"], ["config.kube.offer=false"]),
        (["overlays/beside-nvidia"], ["config.kube.exclude={nvidia:*}"]),
        (["overlays/volcano"], ["volcano=true"]),
        (["overlays/dra"], ["dra=true"]),
        (["overlays/volcano-evict"], ["volcano=true", "config.kube.volcano.enforcement=evict"]),
        (["overlays/dra-evict"], ["dra=true", "config.kube.dra.enforcement=evict"]),
        ([".", "service-monitor"], ["serviceMonitor.enabled=true"]),
    ],
)
def test_the_chart_and_the_kustomizations_agree_and_their_config_is_valid(node, folders, values):
    kustomized = {}
    for folder in folders:
        kustomized |= render("kustomize", "build", ROOT / "deploy/kubernetes" / folder)
    charted = helm(*values)
    for objects in (kustomized, charted):
        node.config.write_text(objects["ConfigMap", "gpuward"]["data"]["config.yaml"])
        assert node.json("config", "check")["settings"]["metrics_dialects"] == ["dcgm", "xpum"]
    assert parsed(charted) == parsed(kustomized)


def test_the_chart_turns_dialects_on(node):
    objects = helm("config.metrics.dialects={amd,xpum2}", "config.metrics.amd_prefix=amd_")
    node.config.write_text(objects["ConfigMap", "gpuward"]["data"]["config.yaml"])
    settings = node.json("config", "check")["settings"]
    assert (settings["metrics_dialects"], settings["amd_prefix"]) == (["amd", "xpum2"], "amd_")


@pytest.mark.parametrize(
    ("values", "roles"),
    [
        ("volcano=true,dra=true", []),
        ("config.kube.dra.enforcement=evict", []),
        ("config.idle.enforce=dry_run,config.idle.end_after=2h", []),
        ("config.idle.enforce=on", ["pod-events"]),
        ("config.idle.enforce=true,config.nodes[0].idle.end_after=2h", ["pod-events", "eviction"]),
        ("config.repair.deadline=2h", ["eviction"]),
        ("config.repair.deadline=none", []),
        ("evictPods=true,podEvents=true", ["pod-events", "eviction"]),
    ],
)
def test_the_rights_over_pods_are_granted_only_where_they_are_needed(values, roles):
    objects = helm(values)
    names = ("pod-events", "eviction")
    assert [name for name in names if ("ClusterRole", f"gpuward-{name}") in objects] == roles


def test_the_image_is_this_versions(node):
    version = node.run("--version").stdout.split()[1]
    pod = helm()["DaemonSet", "gpuward"]["spec"]["template"]["spec"]
    assert {container["image"] for container in pod["containers"]} == {
        f"localhost/gpuward:{version}"
    }


def test_the_service_monitor_is_optional_and_its_release_can_be_set():
    assert ("ServiceMonitor", "gpuward") not in helm()
    objects = helm("serviceMonitor.enabled=true", "serviceMonitor.release=ours")
    monitor, service = objects["ServiceMonitor", "gpuward"], objects["Service", "gpuward"]
    assert monitor["metadata"]["labels"] == {"release": "ours"}
    assert monitor["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    (endpoint,) = monitor["spec"]["endpoints"]
    assert (endpoint["port"], endpoint["honorLabels"]) == (
        service["spec"]["ports"][0]["name"],
        True,
    )


@pytest.mark.parametrize("value", ["servicemonitor.enabled=true", "config.kube.exclud=1"])
def test_a_mistyped_value_is_refused(value):
    with pytest.raises(subprocess.CalledProcessError):
        helm(value)


def test_the_manuals_values_turn_otlp_on(node):
    (values,) = [text for _, text in blocks("docs/otlp.md") if "otlpSecret" in text]
    objects = render("helm", "template", "gpuward", CHART, "-f", node.write("values.yaml", values))
    pod = objects["DaemonSet", "gpuward"]["spec"]["template"]["spec"]
    agent, kube = pod["containers"]
    assert agent["env"][-2:] == yaml.safe_load(values)["agentEnv"]
    (secret,) = [volume for volume in pod["volumes"] if "secret" in volume]
    assert secret["secret"]["secretName"] == "gpuward-otlp"
    (folder,) = [m["mountPath"] for m in agent["volumeMounts"] if m["name"] == secret["name"]]
    assert secret["name"] not in [mount["name"] for mount in kube["volumeMounts"]]
    node.config.write_text(objects["ConfigMap", "gpuward"]["data"]["config.yaml"])
    checked = node.run("config", "check", env={agent["env"][-1]["name"]: "http://127.0.0.1:4318"})
    assert f"with headers from {folder}/headers" in checked.stdout


def test_the_chart_takes_every_key_that_gpuward_does(node):
    node.config.write_text("kube: {x: 1}")
    keys = node.run("config", "check", status=2).stderr.split("keys are ")[1].strip().split(", ")
    assert helm(*(f"config.kube.{key}=x" for key in keys))
