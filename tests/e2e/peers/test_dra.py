"""The DRA driver on a real kubelet, API server, scheduler and containerd, with no feature gate."""

from builds import needs_release_build
from harness import GIB, needs_root, until, value_for
from peers.cluster import NODE, drm_files, nvidia_files

pytestmark = [needs_root, needs_release_build]

MEMORY = "device.capacity['gpuward.io'].memory.compareTo(quantity('{}'))"
ATTRIBUTES = "device.attributes['gpuward.io']"


def test_claims_get_the_gpus_that_they_select(cluster):
    cluster.install("dra")
    until(lambda: len(cluster.published()) == 7)
    cluster.await_allocatable({"gpuward.io/telemetry": 512})
    gpus = cluster.gpus()
    recent = f"{ATTRIBUTES}.driverVersion.isGreaterThan(semver('500.0.0'))"
    cluster.start(
        cluster.claimant("largest", "gpu", MEMORY.format("100Gi") + " > 0"),
        cluster.claimant("small", "amd", MEMORY.format("20Gi") + " < 0"),
        cluster.claimant(
            "second", "nvidia", f"{ATTRIBUTES}.uuid == '{gpus[1]['uuid']}' && {recent}"
        ),
        cluster.claimant("halves", "partition", count=2),
    )
    assert cluster.opened_by("largest") == drm_files(gpus[5])
    assert cluster.opened_by("small") == drm_files(gpus[3]) | {"/dev/kfd"}
    assert cluster.opened_by("second") == nvidia_files(gpus[1])
    assert len(cluster.opened_by("halves") - drm_files(gpus[2])) == 3
    cluster.await_unschedulable(cluster.claimant("late", "gpu", MEMORY.format("100Gi") + " > 0"))


def assert_on_metrics(cluster):
    names = {"namespace": "default", "pod": "second", "container": "main"}
    until(lambda: "second" in str(cluster.metrics().get("gpuward_owner_claimed")))
    found, uuid = cluster.metrics(), cluster.gpus()[1]["uuid"]
    assert value_for(found, "gpuward_owner_claimed", uuid=uuid, **names) == 1
    assert value_for(found, "gpuward_owner_memory_used_bytes", uuid=uuid, **names) == GIB
    assert value_for(found, "DCGM_FI_DEV_POWER_USAGE", UUID=uuid, **names)


def test_its_pods_are_on_the_metrics(cluster):
    cluster.use("second", 1, "1GiB")
    until(lambda: len(cluster.gpus()[1]["processes"]) == 2)
    assert_on_metrics(cluster)


def test_a_claim_survives_a_restart_of_kubelet_and_the_loss_of_the_cdi_specs(cluster):
    def slices():
        return {found["metadata"]["uid"] for found in cluster.get("resourceslices")["items"]}

    before, files = slices(), cluster.opened_by("largest")
    cluster.run("kubelet-ctl", "restart")
    until(lambda: slices() - before)
    cluster.run("sh", "-c", "rm /run/cdi/*")
    cluster.crash("largest")
    assert cluster.opened_by("largest") == files
    assert_on_metrics(cluster)

    # As after a reboot, but for the boot ID.
    cluster.kubectl("-n", "gpuward", "delete", "daemonset", "gpuward", "--cascade=foreground")
    cluster.run("sh", "-c", "rm /run/cdi/*")
    cluster.install("dra")
    cluster.crash("largest")
    assert cluster.opened_by("largest") == files

    cluster.kubectl("delete", "pod", "largest")
    cluster.kubectl("wait", "--for=condition=Ready", "pod/late", "--timeout=90s")
    assert cluster.opened_by("late") == files


def test_a_sick_gpu_is_withdrawn_until_it_recovers(cluster):
    uuid = cluster.gpus()[0]["uuid"]
    cluster.gpuward("sim", "fault", "lost", "--gpu", "0")
    until(lambda: uuid not in cluster.published())
    cluster.await_unschedulable(cluster.claimant("patient", "nvidia"))
    cluster.gpuward("sim", "clear")
    cluster.kubectl("wait", "--for=condition=Ready", "pod/patient", "--timeout=90s")


def test_a_gpu_goes_to_the_device_plugin_only_once_its_pod_has_ended(cluster):
    cluster.configure(
        "kube: {dev_root: /run/gpuward/sim/nodes, resources: [{gpus: 0-1, replicas: 1}]}"
    )
    until(lambda: len(cluster.published()) == 5)
    cluster.kubectl("delete", "pod", "patient")
    cluster.await_allocatable({"nvidia.com/gpu": 1, "gpuward.io/telemetry": 512})
    assert "default/second still holds" in cluster.gpuward("kube", "--status")


def test_its_account_can_change_only_its_own_slices(cluster):
    def create(name, driver, node):
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": driver, "nodeName": node, "pool": pool}
        path = "/apis/resource.k8s.io/v1/resourceslices"
        return cluster.as_gpuward("POST", path, {"metadata": {"name": name}, "spec": spec}, "json")

    assert "only its own slices" in create("a", "gpuward.io", "other")
    assert "only its own slices" in create("b", "other.example.com", NODE)
    assert "201 Created" in create("stray", "gpuward.io", NODE)
    until(lambda: len(cluster.get("resourceslices")["items"]) == 1)
