"""What `gpuward kube` learns from the API server about the pods that hold GPUs."""

from builds import under_tsan
from harness import until

pytestmark = under_tsan

JOB = {"kind": "Job", "name": "train", "controller": True}
POD = {"metadata": {"name": "train-x", "namespace": "ml", "ownerReferences": [JOB]}}


def start_pod(node, kubelet, api):
    api.kubeconfig("{token: secret}")
    api.put("pods", POD)
    node.start_lasting("gpus: [{}]")
    kubelet.run()
    kubelet.pods["train-x"] = ("nvidia.com/gpu", [node.gpus()[0]["uuid"]])
    node.gpu_when(0, lambda gpu: gpu["claims"])


def has_workload(node):
    return b"Job/train" in (node.runtime / "pod-claims").read_bytes()


def test_a_finished_pod_loses_its_claim_although_kubelet_still_lists_it(node, kubelet, api):
    start_pod(node, kubelet, api)
    until(lambda: has_workload(node))
    api.put("pods", POD | {"status": {"phase": "Succeeded"}})
    node.gpu_when(0, lambda gpu: not gpu["claims"])


def test_without_the_right_to_get_pods_only_the_workload_is_missing(node, kubelet, api):
    api.refusals = {"/pods/": 403}
    start_pod(node, kubelet, api)
    until(lambda: "about pod ml/train-x: not today" in kubelet.log.read_text())
    assert not has_workload(node)
    api.refusals = {}
    until(lambda: has_workload(node))
