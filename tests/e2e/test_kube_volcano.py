"""Volcano mode, between stand-ins for kubelet and for the API server."""

import contextlib
import itertools
import json
import os
import re
import socket
from urllib.parse import unquote

import pytest
from apiserver import merged
from builds import under_tsan
from harness import MIB, ROOT, until, value_for
from volcano import (
    CORES,
    HANDSHAKE,
    MEMORY,
    NUMBER,
    PHASE,
    REGISTER,
    TO_ALLOCATE,
    bound,
    config_map,
    container,
    node_config,
    registered,
)

pytestmark = under_tsan

THREE = "gpus: [{count: 3, name: Tesla T4, values: {memory_total_bytes: 1GiB}}]"


class Scene:
    def __init__(self, node, kubelet, api):
        self.node, self.kubelet, self.api = node, kubelet, api
        self.hook = node.write("hook/libvgpu.so", "a library").parent
        self.numbers = itertools.count()
        self.configure()
        api.kubeconfig("{token: secret}")

    def configure(self, volcano="", kube=""):
        self.node.config.write_text(
            f"kube: {{{kube} volcano: {{{volcano} hook_path: {self.hook}}}}}"
        )

    def start(self, *arguments, scenario=THREE):
        self.node.start_ready(self.node.scenario(scenario))
        self.uuids = [gpu["uuid"] for gpu in self.node.gpus()]
        self.kubelet.run("--volcano", *arguments)
        return self.uuids

    def set(self, kind, text, **options):
        self.api.put("configmaps", config_map(kind, text, **options))

    def counts(self):
        offered = self.kubelet.offered()
        return [sum(offered.get(name, {}).values()) for name in (NUMBER, MEMORY, CORES)]

    def await_registered(self, uuids):
        until(lambda: set(registered(self.api.annotations)) == set(uuids))

    def await_warning(self, text):
        until(lambda: text in "\n".join(self.kubelet.status()["warnings"]))

    def bind(self, name, *containers, init=(), node="gpu01"):
        pod = bound(name, node, containers, init)
        self.api.put(
            "pods", merged(pod, {"metadata": {"namespace": "ml"}, "status": {"phase": "Pending"}})
        )

    def admit(self, pod, name="main", count=1, ids=None):
        """As kubelet does: it knows the pod first, and notes the devices afterwards."""
        ids = ids or [f"{self.uuids[0]}-{next(self.numbers)}" for _ in range(count)]
        held = self.kubelet.pods.setdefault(pod, {})
        answer = self.kubelet.refusal(NUMBER, *ids)
        held[name] = (NUMBER, ids)
        return answer

    def may_not_start(self, pod, name="main"):
        return self.kubelet.pre_start(NUMBER, *self.kubelet.pods[pod][name][1])

    def end(self, pod):
        self.api.delete("pods", pod)
        del self.kubelet.pods[pod]

    def notes(self, pod):
        return self.api.objects["pods", pod]["metadata"]["annotations"]


@pytest.fixture
def scene(node, kubelet, api):
    return Scene(node, kubelet, api)


def share(answer):
    env = answer["env"]
    limits = [env[key] for key in sorted(env) if key.startswith("CUDA_DEVICE_MEMORY_LIMIT_")]
    return env["NVIDIA_VISIBLE_DEVICES"].split(","), limits, env["CUDA_DEVICE_SM_LIMIT"]


def test_the_node_is_registered_as_both_config_maps_say(scene, kubelet, api):
    devices = "nvidia: {deviceSplitCount: 4, deviceCoreScaling: 2, gpuMemoryFactor: 10, other: 1}"
    scene.set("device", devices, namespace="volcano-system")
    scene.set("node", node_config("gpu01", devicesplitcount=5, devicememoryscaling=1.5))
    uuids = scene.start()
    assert scene.counts() == [15, 3 * 153, 600]
    scene.await_registered(uuids)
    by_minor = sorted(scene.node.gpus(), key=lambda gpu: gpu["minor"])
    assert api.annotations[REGISTER] == "".join(
        f"{gpu['uuid']},5,153,NVIDIA-Tesla T4,true,hami-core:" for gpu in by_minor
    )
    assert api.annotations[HANDSHAKE].startswith("Reported ")
    assert f"{uuids[2]}-4" in kubelet.offered()[NUMBER]
    assert "nvidia.com/gpu" not in kubelet.offered()
    assert [(p.checks, p.prefers) for p in map(kubelet.plugins.get, (NUMBER, MEMORY, CORES))] == [
        (True, False),
        (False, False),
        (False, False),
    ]
    assert not any(kubelet.allocate(MEMORY, "0", "1").values())

    scene.bind("a", container("main", uuids[1:2], 30, 25))
    answer = scene.admit("a")
    assert share(answer) == (uuids[1:2], ["300m"], "25")
    assert answer["env"]["CUDA_OVERSUBSCRIBE"] == "true"


@pytest.mark.parametrize("how", ["number", "string", "uuid", "file"])
def test_a_filtered_gpu_is_in_no_resource_and_no_pod_gets_it(scene, node, kubelet, how):
    node.start_ready(node.scenario(THREE))
    uuids = scene.uuids = [gpu["uuid"] for gpu in node.gpus()]
    filters = {"string": {"index": ["0"]}, "uuid": {"uuid": uuids[:1], "index": None}}
    text = node_config("gpu01", filterdevices=filters.get(how, {"uuid": [], "index": [0]}))
    if how == "file":
        kubelet.run("--volcano", "--volcano-node-config", node.write("config.json", text))
    else:
        scene.set("node", text)
        kubelet.run("--volcano")
    scene.await_registered(uuids[1:])
    assert scene.counts() == [20, 2048, 200]
    assert uuids[0] not in str([p.lists for p in kubelet.plugins.values()] + [kubelet.specs()])
    scene.bind("a", container("main", uuids[:1], 100))
    assert "which is not offered" in scene.admit("a")
    until(lambda: scene.notes("a")[PHASE] == "failed")


def test_the_filter_holds_for_mig_instances_which_keep_their_own_resources(scene, node, kubelet):
    node.start_ready("a100-mig")
    divided = next(gpu for gpu in node.gpus() if gpu["partitions"])
    kubelet.run("--volcano")
    instance = divided["partitions"][0]["uuid"]
    assert instance in str(kubelet.gpus())
    assert divided["uuid"] not in str(kubelet.gpus())
    scene.set("node", node_config("gpu01", filterdevices={"index": [divided["index"]]}))
    until(lambda: instance not in str(kubelet.gpus()))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (node_config("gpu01", filterdevice={"index": [0]}), r'json:5: .*"filterdevices"'),
        (node_config("other", filterdevices={"indexes": [0]}), r'json:6: .*"index"'),
        (node_config("gpu01", filterdevices={"index": [-1]}), r"json:7: index"),
        (node_config("gpu01", filterdevices={"uuid": ["0"]}), r"json:7: .*not a GPU's UUID"),
        (node_config("gpu01", filterdevices=[0]), r"json:5: filterdevices"),
        (node_config("gpu01", operatingmode="mig"), r'json:5: operatingmode: .*"mig"'),
        (node_config("gpu01", devicesplitcount=2.5), r"json:5: devicesplitcount"),
        (node_config("gpu01")[:-8], r"json:\d"),
        ('{"nodeconfigs": []}', r'json:1: .*"nodeconfig"'),
        ("", r"json.*nodeconfig"),
    ],
)
def test_a_node_file_that_may_mean_something_else_is_refused(scene, node, text, cause):
    path = node.write("config.json", text)
    refused = node.run("kube", "--volcano", "--volcano-node-config", path, status=2).stderr
    assert re.search(cause, refused, re.DOTALL), refused


def test_no_filter_is_lifted_by_a_config_map_that_is_unread_broken_or_deleted(
    scene, node, kubelet, api
):
    scene.set("node", "{")
    api.refusals = {"configmaps": 403}
    node.start_ready(node.scenario(THREE))
    uuids = [gpu["uuid"] for gpu in node.gpus()]
    kubelet.spawn("--volcano")
    kubelet.await_wait("not today")
    api.refusals = {}
    kubelet.await_wait("kube-system/volcano-vgpu-node-config/config.json:")
    assert not kubelet.registrations

    scene.set("node", node_config("gpu01", filterdevices={"index": [0]}))
    scene.await_registered(uuids[1:])
    scene.set("node", node_config("gpu01", filterdevice={}))
    scene.await_warning("keeping the old config")
    scene.set("node", node_config("gpu01", filterdevices={"index": [0, 1]}))
    scene.await_registered(uuids[2:])
    api.delete("configmaps", "volcano-vgpu-node-config")
    scene.await_warning("volcano-vgpu-node-config is gone")
    assert scene.counts() == [10, 1024, 100]
    assert uuids[0] not in str(api.requests)


def test_deleted_config_maps_keep_their_factor_and_filter_across_a_restart(scene, kubelet, api):
    scene.set("device", "nvidia: {gpuMemoryFactor: 10}")
    scene.set("node", node_config("gpu01", filterdevices={"index": [0]}))
    scene.start()
    kubelet.end()
    for kind in ("device", "node"):
        api.delete("configmaps", f"volcano-vgpu-{kind}-config")
    kubelet.run("--volcano")
    assert scene.counts() == [20, 204, 200]
    scene.await_warning("volcano-vgpu-device-config is gone")
    scene.set("node", '{"nodeconfig": []}')
    until(lambda: scene.counts() == [30, 306, 300])


def test_an_unhealthy_gpu_leaves_the_annotation_until_it_recovers(scene, node):
    uuids = scene.start()
    scene.bind("a", container("main", uuids[1:2], 100))
    node.sim("fault", "lost", "--gpu", "1")
    scene.await_registered(uuids[::2])
    assert "is unhealthy (lost" in scene.admit("a")
    node.sim("clear")
    scene.await_registered(uuids)


def healthy_ids(kubelet):
    offered = kubelet.offered()
    return [
        {i for i, ok in offered.get(name, {}).items() if ok} for name in (NUMBER, MEMORY, CORES)
    ]


@pytest.mark.parametrize("fault", ["lost", "vanish"])
def test_no_id_is_withdrawn_for_a_lost_gpu_until_the_last_pod_has_ended(
    scene, node, kubelet, fault
):
    node.env["GPUWARD_SIM_DIR"] = str(node.dir / "sim")
    uuids = scene.start()
    everything = healthy_ids(kubelet)
    scene.bind("sick", container("main", uuids[1:2], 1024, 100))
    scene.admit("sick", ids=[f"{uuids[0]}-0"])
    scene.bind("sound", container("main", uuids[:1], 100))
    scene.admit("sound", ids=[f"{uuids[1]}-7"])
    node.gpu_when(0, lambda gpu: gpu["claims"])
    node.sim("fault", fault, "--gpu", "1")
    scene.await_registered(uuids[::2])
    assert all(all(listed.values()) for listed in kubelet.plugins[NUMBER].lists)
    assert healthy_ids(kubelet) == everything
    scene.bind("new", container("main", uuids[2:], 1024, 100))
    assert share(scene.admit("new", ids=[f"{uuids[1]}-8"]))[0] == uuids[2:]

    # Now neither program has seen the GPU's size, and kubelet has yet to hear of its pods.
    kubelet.end()
    node.stop()
    node.start_ready(node.scenario(THREE))
    held, kubelet.pods = kubelet.pods, {}
    assert healthy_ids(kubelet.run("--volcano")) == everything
    kubelet.pods = held
    for pod in ("sick", "sound", "new"):
        scene.end(pod)
    until(lambda: scene.counts() == [20, 2048, 200])


def test_held_ids_stay_when_every_gpu_is_down_or_one_is_excluded(scene, node, kubelet, api):
    uuids = scene.start()
    everything = healthy_ids(kubelet)
    scene.bind("a", container("main", uuids[:1], 100))
    scene.admit("a", ids=[f"{uuids[2]}-9"])
    node.gpu_when(0, lambda gpu: gpu["claims"])
    scene.configure(kube="exclude: [2],")
    scene.await_registered(uuids[:2])
    assert healthy_ids(kubelet) == everything
    node.sim("fault", "lost")
    # With no GPU at all in the annotation, the scheduler would go by allocatable.
    until(lambda: [entry[0] for entry in registered(api.annotations).values()] == ["0"])
    assert healthy_ids(kubelet) == everything


def test_the_ids_of_volcanos_own_plugin_stay_listed_within_the_true_total(scene, node, kubelet):
    node.start_ready(node.scenario(THREE))
    uuid = node.gpus()[0]["uuid"]
    memory = [f"{uuid}-memory-{n}" for n in range(300, 900)]
    held = {NUMBER: [f"{uuid}-3"], MEMORY: memory, CORES: [f"{uuid}-core-77"]}
    kubelet.pods["theirs"] = {name: (name, ids) for name, ids in held.items()}
    offered = kubelet.run("--volcano").offered()
    assert all(offered[name].get(device) for name, ids in held.items() for device in ids)
    assert scene.counts() == [30, 3072, 300]
    assert not any(kubelet.allocate(MEMORY, f"{uuid}-memory-1", "0").values())


def test_listed_ids_of_format_1_are_kept_for_a_pod(scene, node, kubelet):
    stored = (ROOT / "tests/samples/kube-vgpu-ids-v1.json").read_text()
    node.write("state/kube-vgpu-ids-simulated.json", stored)
    scene.bind("a", container("main", ["GPU-a"], 100))
    scene.start()
    assert scene.counts() == [40, 4096, 400]
    assert "GPU-11111111-2222-3333-4444-555555555555-memory-95" in kubelet.offered()[MEMORY]


def register_as_volcanos_plugin(scene, units):
    scene.node.start_ready(scene.node.scenario(THREE))
    uuids = scene.uuids = [gpu["uuid"] for gpu in scene.node.gpus()]
    theirs = "".join(f"{uuid},10,{units},NVIDIA-Tesla T4,true,hami-core:" for uuid in uuids)
    scene.api.annotations[REGISTER] = theirs
    return theirs


def test_a_factor_that_volcanos_plugin_had_from_a_flag_is_not_changed(scene, kubelet, api):
    theirs = register_as_volcanos_plugin(scene, 102)
    scene.set("device", "nvidia: {gpuMemoryFactor: 1}")
    for _ in range(2):
        kubelet.run("--volcano")
        assert scene.counts() == [0, 0, 0]
        scene.await_warning("set gpuMemoryFactor: 10 in the ConfigMap volcano-vgpu-device-config")
        assert api.annotations[REGISTER] == theirs
        kubelet.end()
    kubelet.run("--volcano")
    scene.set("device", "nvidia: {gpuMemoryFactor: 10}")
    until(lambda: scene.counts() == [30, 306, 300])
    scene.bind("a", container("main", scene.uuids[:1], 100))
    assert share(scene.admit("a"))[1] == ["1000m"]

    # The annotation is gpuward's own from now on, so a new factor is meant.
    scene.end("a")
    kubelet.end()
    scene.set("device", "nvidia: {gpuMemoryFactor: 2}")
    kubelet.run("--volcano")
    until(lambda: scene.counts() == [30, 1536, 300])


@pytest.mark.parametrize("field", ["allocatable", "capacity"])
def test_with_no_annotation_the_factor_is_checked_by_the_nodes_status(scene, api, field):
    api.status = {"allocatable": {MEMORY: "0"}} | {field: {MEMORY: "1k"}}
    scene.start(scenario="gpus: [{count: 2, values: {memory_total_bytes: 2000MiB}}]")
    assert scene.counts() == [0, 0, 0]
    scene.await_warning(f"{field} {MEMORY} has 1000 units for 4000 MiB")
    scene.await_warning("set gpuMemoryFactor: 4 ")


def test_a_scaling_that_volcanos_plugin_ignored_is_no_other_factor(scene, kubelet):
    register_as_volcanos_plugin(scene, 102)
    scene.set("device", "nvidia: {gpuMemoryFactor: 10, deviceMemoryScaling: 2}")
    kubelet.run("--volcano")
    assert scene.counts() == [30, 3 * 204, 300]


def test_the_factor_is_checked_again_after_volcanos_plugin_has_been_back(scene, kubelet, api):
    uuids = scene.start()
    scene.await_registered(uuids)
    with contextlib.closing(socket.socket(socket.AF_UNIX)) as theirs:
        theirs.bind(str(kubelet.dir / "device-plugins/nvidia-vgpu-number.sock"))
        theirs.listen(1000)
        until(lambda: scene.counts() == [0, 0, 0])
        api.annotations[REGISTER] = f"{uuids[0]},10,256,NVIDIA-Tesla T4,true,hami-core:"
    scene.await_warning("set gpuMemoryFactor: 4 ")


@pytest.mark.parametrize("how", ["no pod matches", "rejected", "deleted"])
def test_the_nodes_lock_is_released_for_a_pod_that_is_never_served(scene, node, api, how):
    uuids = scene.start()
    api.annotations["hamivgpu"] = "2026-01-02T03:04:05Z"
    if how == "no pod matches":
        assert "needs schedulerName: volcano" in scene.admit("stranger")
    else:
        scene.bind("a", container("main", uuids[:1], 100))
        node.gpu_when(0, lambda gpu: gpu["claims"])
    if how == "rejected":
        api.put("pods", merged(api.objects["pods", "a"], {"status": {"phase": "Failed"}}))
        until(lambda: scene.notes("a")[PHASE] == "failed")
    if how == "deleted":
        node.sim("fault", "lost", "--gpu", "2")  # A later plan has seen the pod for certain.
        scene.await_registered(uuids[:2])
        api.delete("pods", "a")
    until(lambda: "hamivgpu" not in api.annotations)


def test_a_list_too_long_for_kubelet_names_the_smallest_factor_that_fits(scene, api):
    uuids = scene.start(scenario="gpus: [{count: 8, values: {memory_total_bytes: 140GiB}}]")
    scene.await_warning("the smallest factor that fits is 5")
    scene.set("device", "nvidia: {gpuMemoryFactor: 4}")
    scene.await_warning("with a gpuMemoryFactor of 4")
    assert scene.counts() == [0, 0, 0]
    assert REGISTER not in api.annotations
    scene.set("device", "nvidia: {gpuMemoryFactor: 5}")
    scene.await_registered(uuids)
    until(lambda: scene.counts() == [80, 8 * 28672, 800])


def test_it_registers_without_hami_core_only_when_told_to(scene, kubelet, api):
    (scene.hook / "libvgpu.so").unlink()
    uuids = scene.start()
    scene.await_warning("set kube.volcano.enforcement to evict")
    assert not kubelet.gpus()
    scene.configure("enforcement: none, handshake: false,")
    scene.await_registered(uuids)
    until(lambda: NUMBER in kubelet.offered())
    scene.bind("a", container("main", uuids[:1], 100))
    answer = scene.admit("a")
    assert (share(answer), answer["mounts"]) == ((uuids[:1], ["100m"], "0"), {})
    assert HANDSHAKE not in api.accepted("nodes/gpu01")[-1].get("metadata", {}).get(
        "annotations", {}
    )


def test_each_container_of_a_pod_gets_its_own_share_and_what_hami_core_needs(scene, node, api):
    uuids = scene.start()
    api.annotations["hamivgpu"] = "2026-01-02T03:04:05Z"
    free = {"env": [{"name": "CUDA_DISABLE_CONTROL", "value": "true"}]}
    scene.bind(
        "a",
        container("proxy"),
        container("one", uuids[2:], 100, 10),
        container("two", uuids[1::-1], 200, 20, **free),
        init=[container("fetch", uuids[:1])],
    )
    assert share(scene.admit("a", "fetch", ids=["x-0"])) == (uuids[2:], ["100m"], "10")
    one = scene.admit("a", "one", ids=["x-0"])
    del scene.kubelet.pods["a"]["fetch"]
    assert share(one) == (uuids[2:], ["100m"], "10")
    assert f"/dev/nvidia{node.gpus()[2]['minor']}" in one["devices"]
    assert one["mounts"] == {
        "/usr/local/vgpu/libvgpu.so": f"{scene.hook}/libvgpu.so",
        "/tmp/vgpu": f"{scene.hook}/vgpu/containers/uid-a_one",
        "/tmp/vgpulock": f"{scene.hook}/vgpu/lock",
        "/etc/ld.so.preload": f"{scene.hook}/ld.so.preload",
    }
    assert os.stat(one["mounts"]["/tmp/vgpu"]).st_mode & 0o777 == 0o777
    assert (scene.hook / "ld.so.preload").read_text() == "/usr/local/vgpu/libvgpu.so\n"
    assert one["env"]["CUDA_DEVICE_MEMORY_SHARED_CACHE"].startswith("/tmp/vgpu/")
    until(lambda: scene.notes("a")[TO_ALLOCATE].startswith(f";{uuids[1]}"))
    assert (scene.notes("a")[PHASE], "hamivgpu" in api.annotations) == ("allocating", True)

    two = scene.admit("a", "two", count=2)
    assert share(two) == (uuids[:2], ["200m", "200m"], "20")
    assert "/etc/ld.so.preload" not in two["mounts"]
    until(lambda: "hamivgpu" not in api.annotations)
    notes = scene.notes("a")
    assert (notes[PHASE], notes[TO_ALLOCATE]) == ("success", ";")
    assert notes["volcano.sh/vgpu-time"] == str(2**64 - 1)
    assert not scene.may_not_start("a", "one")
    assert not scene.may_not_start("a", "two")


@pytest.mark.parametrize("has_get", [True, False])
def test_pods_of_one_second_get_their_own_in_whatever_order_kubelet_takes_them(
    scene, kubelet, api, has_get
):
    kubelet.has_get = has_get
    uuids = scene.start()
    scene.bind("elsewhere", container("main", uuids[:1], 999), node="gpu02")
    for i in range(6):
        scene.bind(f"p{i}", container("main", [uuids[i % 3]], 100 + i))
    for i in (3, 0, 5, 4, 1, 2):
        assert share(scene.admit(f"p{i}"))[:2] == ([uuids[i % 3]], [f"{100 + i}m"])
        assert not scene.may_not_start(f"p{i}")
    assert "needs schedulerName: volcano" in scene.admit("stranger")
    lists = [path for path, _, _ in api.requests if path.startswith("/api/v1/pods")]
    assert lists
    assert all("spec.nodeName=gpu01" in unquote(path) for path in lists)


def test_a_pod_that_kubelet_has_turned_away_takes_no_later_pods_place(scene, kubelet):
    uuids = scene.start()
    scene.bind("first", container("main", uuids[:1], 100))
    kubelet.pods["first"] = {}
    scene.bind("next", container("main", uuids[1:2], 200))
    # So that it knows of both. With its watch behind kubelet's, there would be a mix-up.
    kubelet.end()
    kubelet.run("--volcano")
    assert share(scene.admit("next"))[0] == uuids[1:2]


def test_a_pod_that_volcano_did_not_schedule_takes_nobodys_share(scene):
    uuids = scene.start()
    scene.bind("meant", container("main", uuids[:1], 100))
    assert "schedulerName: volcano" in scene.admit("stray")
    assert share(scene.admit("meant"))[0] == uuids[:1]


def test_one_mix_up_spreads_to_no_other_pod(scene, kubelet, api):
    uuids = scene.start()
    scene.bind("a", container("main", uuids[:1], 100))
    kubelet.pods["a"] = {}
    assert share(scene.admit("b"))[0] == uuids[:1]
    scene.bind("b", container("main", uuids[1:2], 200))
    api.lagging = True
    scene.bind("c", container("main", uuids[2:], 300))
    assert share(scene.admit("c"))[0] == uuids[2:]


def test_a_container_that_was_given_anothers_share_never_starts(scene, kubelet):
    uuids = scene.start()
    scene.bind("meant", container("main", uuids[:1], 100))
    kubelet.pods["meant"] = {}  # It has been turned away, and is still pending.
    assert share(scene.admit("intruder"))[0] == uuids[:1]
    assert "the share of pod ml/meant by mistake" in scene.may_not_start("intruder")
    kubelet.end()
    kubelet.run("--volcano")
    assert "by mistake" in scene.may_not_start("intruder")
    kubelet.end()
    (scene.node.runtime / "vgpu-matches.json").unlink()
    kubelet.run("--volcano")
    assert "cannot confirm" in scene.may_not_start("intruder")


def test_containers_are_checked_as_before_while_their_resource_is_withdrawn(scene, kubelet):
    uuids = scene.start()
    scene.bind("a", container("main", uuids[:1], 100))
    scene.admit("a")
    scene.bind("meant", container("main", uuids[1:2], 100))
    kubelet.pods["meant"] = {}
    scene.admit("intruder")
    scene.set("device", "nvidia: {resourceCountName: example.com/vgpu}")

    def is_gone():
        assert scene.may_not_start("intruder")
        assert "by mistake" not in str(scene.may_not_start("a"))
        return kubelet.plugins[NUMBER].ended

    until(is_gone)


def test_a_matched_container_does_not_start_with_devices_that_were_not_recorded(scene, kubelet):
    uuids = scene.start()
    scene.bind("a", container("main", uuids[:1], 100))
    scene.admit("a")
    until(lambda: scene.notes("a")[PHASE] == "success")
    kubelet.end()
    kubelet.pods["a"]["main"] = (NUMBER, [f"{uuids[0]}-9"])
    kubelet.run("--volcano")
    assert "cannot confirm" in scene.may_not_start("a")


def test_matches_of_format_1_and_of_volcanos_own_plugin_let_containers_restart(scene, kubelet, api):
    stored = (ROOT / "tests/samples/vgpu-matches-v1.json").read_text()
    scene.node.write("run/vgpu-matches.json", stored)
    ids = json.loads(stored)["matches"][0]["ids"]
    scene.bind("train", container("main", ["GPU-a"], 100))
    scene.bind("theirs", container("main", ["GPU-a"], 100))
    served = {"metadata": {"annotations": {PHASE: "success"}}}
    api.put("pods", merged(api.objects["pods", "theirs"], served))
    kubelet.pods = {"train": {"main": (NUMBER, ids)}, "theirs": {"main": (NUMBER, ["x-2"])}}
    scene.start()
    assert not scene.may_not_start("train")
    assert not scene.may_not_start("theirs")


def test_only_the_directories_of_pods_that_have_ended_are_removed(scene, node):
    scene.bind("a", container("main", ["GPU-a"], 100))
    files = {
        uid: node.write(f"hook/vgpu/containers/{uid}_main/x.cache", "")
        for uid in ("uid-a", "forced", "ended", "new")
    }
    (node.root / "var/log/pods/ml_b_forced").mkdir(parents=True)
    for uid in ("uid-a", "forced", "ended"):
        os.utime(files[uid].parent, (0, 0))
    scene.start()
    until(lambda: not files["ended"].parent.exists())
    assert [uid for uid, file in files.items() if file.exists()] == ["uid-a", "forced", "new"]


def test_a_share_is_on_the_gpu_that_volcano_chose_and_not_on_kubelets(scene, node):
    uuids = scene.start()
    scene.bind("a", container("main", uuids[1:2], 300, 30))
    scene.admit("a")
    names = {"uuid": uuids[1], "namespace": "ml", "pod": "a", "container": "main"}
    until(lambda: "gpuward_owner_memory_share_bytes" in node.metrics())
    assert value_for(node.metrics(), "gpuward_owner_memory_share_bytes", **names) == 300 * MIB
    assert value_for(node.metrics(), "gpuward_owner_utilization_share_ratio", **names) == 0.3
    assert [len(gpu["claims"]) for gpu in node.gpus()] == [0, 1, 0]
    assert node.gpus()[1]["claims"][0]["memory_share_bytes"] == 300 * MIB


def test_a_gpu_waits_for_its_pods_before_its_units_or_its_resource_change(scene, node, kubelet):
    uuids = scene.start()
    scene.bind("a", container("main", uuids[1:2], 300))
    scene.admit("a")
    node.gpu_when(1, lambda gpu: gpu["claims"])
    scene.set("device", "nvidia: {gpuMemoryFactor: 2}")
    scene.await_warning("from when gpuMemoryFactor was 1")
    scene.await_registered(uuids[::2])
    assert node.gpus()[1]["claims"][0]["memory_share_bytes"] == 300 * MIB

    scene.configure(kube="resources: [{gpus: 0-1, replicas: 1}],")
    until(lambda: kubelet.gpus().get("nvidia.com/gpu") == uuids[:1])
    scene.await_registered(uuids[2:])
    scene.end("a")
    until(lambda: kubelet.gpus()["nvidia.com/gpu"] == uuids[:2])


def test_a_watch_goes_on_where_it_broke_and_lists_again_only_if_it_has_to(scene, node, api):
    def lists():
        return sum(p.startswith("/api/v1/pods") and "watch" not in p for p, _, _ in api.requests)

    def bind_and_await(name, position):
        scene.bind(name, container("main", [uuids[position]], 100))
        node.gpu_when(position, lambda gpu: gpu["claims"])

    uuids = scene.start()
    bind_and_await("a", 0)
    api.era += 1
    bind_and_await("b", 1)
    assert lists() == 1

    api.lagging = True
    api.delete("pods", "a")
    api.forgotten = len(api.history)
    api.era += 1
    node.gpu_when(0, lambda gpu: not gpu["claims"])
    assert lists() == 2

    scene.bind("unheard", container("main", uuids[2:], 100))
    assert share(scene.admit("unheard"))[0] == uuids[2:]


@pytest.mark.parametrize("status", [409, 429, 503])
def test_a_bind_phase_that_is_refused_is_written_later(scene, api, status):
    uuids = scene.start()
    api.refusals = {"/pods/a": status}
    scene.bind("a", container("main", uuids[:1], 100))
    assert share(scene.admit("a"))[0] == uuids[:1]
    until(lambda: sum("/pods/a" in path for path, _, _ in api.requests) >= 2)
    api.refusals = {}
    until(lambda: scene.notes("a")[PHASE] == "success")


def test_a_bind_phase_that_a_restart_has_lost_is_written_again(scene, kubelet, api):
    uuids = scene.start()
    api.refusals = {"/pods/a": 503}
    scene.bind("a", container("main", uuids[:1], 100))
    scene.admit("a")
    kubelet.end()
    api.refusals = {}
    kubelet.run("--volcano")
    until(lambda: scene.notes("a")[PHASE] == "success")


def test_an_init_container_cannot_borrow_more_gpus_than_there_are(scene):
    uuids = scene.start()
    scene.bind("a", container("main", uuids[:1], 100), init=[container("first", uuids[:2])])
    assert "more GPUs than the 1" in scene.admit("a", "first", count=2)


def test_it_needs_the_api_server(node):
    assert "need the API server" in node.run("kube", "--volcano", status=2).stderr
