"""The DRA driver on a real Kubernetes that has consumable capacity."""

from builds import needs_release_build
from harness import GIB, needs_root, until, value_for
from peers.cluster import nvidia_files

pytestmark = [needs_root, needs_release_build]

GATES = "DRAConsumableCapacity=true"


def test_claims_share_a_gpu_as_far_as_its_memory_goes(cluster):
    cluster.install("dra")
    until(cluster.published)
    gpu = cluster.gpus()[0]

    def claimant(name, memory=None):
        capacity = {"capacity": {"requests": {"memory": memory}}} if memory else {}
        first = f"device.attributes['gpuward.io'].uuid == '{gpu['uuid']}'"
        return cluster.claimant(name, "gpu", first, **capacity)

    cluster.start(claimant("a", "3Gi"), claimant("b", "70Gi"))
    assert cluster.opened_by("a") == cluster.opened_by("b") == nvidia_files(gpu)
    cluster.await_unschedulable(claimant("too-large", "10Gi"))
    cluster.await_unschedulable(claimant("whole"))

    cluster.use("a", 0, "4GiB")
    (event,) = until(lambda: cluster.events("GPUShareExceeded"))
    assert "default/a/main has used 4096 MiB, and its share is 3072 MiB" in event
    assert value_for(cluster.metrics(), "gpuward_owner_memory_share_bytes", pod="b") == 70 * GIB
    cluster.kubectl("delete", "pod", "b")
    cluster.kubectl("wait", "--for=condition=Ready", "pod/too-large", "--timeout=90s")
