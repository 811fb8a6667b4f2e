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


def test_a_pod_over_its_share_of_an_amd_gpu_is_evicted_and_its_neighbour_is_not(cluster):
    cluster.kubectl("delete", "pods", "--all", "--wait=false")
    gpu = next(gpu for gpu in cluster.gpus() if gpu["vendor"] == "amd" and not gpu["partitions"])
    chosen = f"device.attributes['gpuward.io'].uuid == '{gpu['uuid']}'"
    share = {"requests": {"memory": "3Gi"}}
    names = ("greedy", "modest", "kept", "guarded")
    cluster.configure("kube: {dra: {enforcement: evict}}")
    cluster.start(*(cluster.claimant(name, "gpu", chosen, capacity=share) for name in names))
    until(lambda: "may not evict pods" in cluster.gpuward("kube", "--status"))

    cluster.grant("eviction")
    cluster.use("modest", gpu["index"], "2GiB")
    cluster.use("greedy", gpu["index"], "4GiB")
    (event,) = until(lambda: cluster.events("GPUShareEvicted"))
    assert f"uses 4096 MiB of GPU {gpu['index']}, and has been over its share of 3072 MiB" in event
    cluster.kubectl("wait", "--for=delete", "pod/greedy", "--timeout=90s")
    assert "deletionTimestamp" not in cluster.get("pod", "modest")["metadata"]
    until(lambda: "shares  end_job=pod default/greedy" in cluster.gpuward("audit"))


def test_an_idle_pod_is_evicted_unless_an_annotation_or_a_disruption_budget_keeps_it(cluster):
    cluster.kubectl("annotate", "pod", "kept", "example.org/keep=yes")
    cluster.kubectl("label", "pod", "guarded", "app=guarded")
    cluster.kubectl("create", "pdb", "guarded", "--selector=app=guarded", "--min-available=1")
    cluster.gpuward("sim", "idle")
    cluster.configure(
        "idle: {enforce: on, warn_after: 1s, end_after: 2s,"
        " exempt: {annotations: [example.org/keep=yes]}}"
    )
    (event,) = until(lambda: cluster.events("GPUIdleEvicted"))
    assert event.startswith("pod default/modest has left its GPU on test-node idle")
    until(lambda: "disruption budget" in cluster.gpuward("audit", "--json"))
    warned = {text.split()[1] for text in cluster.events("GPUIdle")}
    assert warned == {"default/modest", "default/guarded"}
    for name in ("kept", "guarded"):
        assert "deletionTimestamp" not in cluster.get("pod", name)["metadata"]


def test_its_account_can_evict_only_the_pods_of_its_own_node(cluster):
    def evict(labels):
        metadata = {"name": "unbound", "labels": labels}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        path = "/api/v1/namespaces/default/pods/unbound/eviction?dryRun=All"
        return cluster.as_gpuward("POST", path, body, kind="json")

    cluster.apply(cluster.manifest("unbound", {"example.com/none": 1}))
    assert "must have the label" in evict({})
    until(lambda: "only the pods of the node" in evict({"gpuward.io/eviction": "true"}))
