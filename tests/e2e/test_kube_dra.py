"""The DRA driver, between stand-ins for kubelet and for the API server."""

import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from builds import under_tsan
from harness import PATIENCE, ROOT, until
from kubelet import pack, texts, unpack

pytestmark = under_tsan

SERVICE = "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin"


class Scene:
    def __init__(self, node, kubelet, api):
        self.node, self.kubelet, self.api = node, kubelet, api
        api.kubeconfig("{token: secret}")

    def start(self, scenario, *arguments):
        self.node.start_ready(scenario)
        self.kubelet.run("--dra", *arguments)
        until(self.devices)
        return [gpu["uuid"].lower() for gpu in self.node.gpus()]

    def restart(self):
        self.kubelet.end()
        self.kubelet.run("--dra")

    def devices(self):
        slices = self.api.all("resourceslices")
        return {device["name"]: device for found in slices for device in found["spec"]["devices"]}

    def claim(self, name, *devices, **more):
        results = [{"request": "x", "driver": "other.example.com", "pool": "p", "device": "d"}]
        for device in devices:
            results.append(
                {"request": "gpu", "driver": "gpuward.io", "pool": "gpu01", "device": device} | more
            )
        status = {"allocation": {"devices": {"results": results}}}
        self.api.put("resourceclaims", {"metadata": {"name": name}, "status": status})

    def call(self, method, request):
        path = self.kubelet.dir / "plugins_registry/gpuward.io-reg.sock"
        with grpc.insecure_channel(f"unix://{path}") as channel:
            return channel.unary_unary(method)(request, PATIENCE, wait_for_ready=True)

    def ask(self, method, names):
        claims = (pack((1, "ml"), (2, f"uid-{name}"), (3, name)) for name in names)
        entries = unpack(self.call(f"{SERVICE}/{method}", pack(*((1, c) for c in claims))))[1]
        answers = {unpack(e)[1][0].decode(): unpack(unpack(e)[2][0]) for e in entries}
        return [answers[f"uid-{name}"] for name in names]

    def prepare(self, *names):
        """For each claim, its CDI devices or its error."""
        return [
            b"".join(answer[2]).decode() or [c.decode() for d in answer[1] for c in unpack(d)[4]]
            for answer in self.ask("NodePrepareResources", names)
        ]

    def unprepare(self, *names):
        assert not any(self.ask("NodeUnprepareResources", names))

    def book(self):
        return self.node.dir / "state/kube-claims.json"


@pytest.fixture
def scene(node, kubelet, api):
    return Scene(node, kubelet, api)


def test_gpus_and_partitions_of_every_vendor_are_described_and_not_offered_besides(scene, kubelet):
    scene.start("mixed")
    gpus = scene.node.gpus()
    assert not kubelet.gpus()
    described = {
        device["attributes"]["uuid"]["string"]: {
            key: value for key, typed in device["attributes"].items() for value in typed.values()
        }
        | {"memory": device["capacity"]["memory"]["value"]}
        for device in scene.devices().values()
    }
    halves = [partition["uuid"] for partition in gpus[2]["partitions"]]
    assert set(described) == {gpu["uuid"] for gpu in gpus if gpu is not gpus[2]} | set(halves)
    first = described[gpus[0]["uuid"]]
    assert (first["type"], first["vendor"], first["memory"]) == ("gpu", "nvidia", "81559Mi")
    assert first["model"] == "NVIDIA H100 PCIe"
    assert first["resource.kubernetes.io/pciBusID"] == gpus[0]["pci_address"]
    half = described[halves[1]]
    assert (half["type"], half["vendor"], half["parentUUID"]) == (
        "partition",
        "amd",
        gpus[2]["uuid"],
    )
    for device in described.values():
        assert device["resource.kubernetes.io/pcieRoot"].startswith("pci0000:")
        assert device["driverVersion"].count(".") == 2
    info = texts(scene.call("/pluginregistration.Registration/GetInfo", b""))
    assert info == ("DRAPlugin", "gpuward.io", "v1.DRAPlugin")


def test_each_gpu_goes_one_way_only(scene, node, kubelet, api):
    node.config.write_text(
        "kube: {resources: [{gpus: 0, replicas: 1}], exclude: [4-5], volcano: {enforcement: none}}"
    )
    names = scene.start("mixed", "--volcano")
    uuids = [gpu["uuid"] for gpu in node.gpus()]
    assert kubelet.gpus()["nvidia.com/gpu"] == uuids[:1]
    assert {d.rpartition("-")[0] for d in kubelet.gpus()["volcano.sh/vgpu-number"]} == {uuids[1]}
    assert {d["attributes"]["vendor"]["string"] for d in scene.devices().values()} == {"amd"}
    scene.claim("late", names[0])
    assert "offers no device" in scene.prepare("late")[0]


def test_a_slice_that_is_refused_does_not_keep_a_stale_one_published(scene, api):
    def slice_named(name):
        spec = {"nodeName": "gpu01", "driver": "gpuward.io", "devices": [{"name": name}]}
        return {"metadata": {"name": name}, "spec": spec}

    for name in ("gpu01-gpuward-0", "gpu01-gpuward-1"):
        api.put("resourceslices", slice_named(name))
    api.refusals = {"gpu01-gpuward-0": 422}
    scene.node.start_ready("geforce")
    scene.kubelet.spawn("--dra")
    until(lambda: list(scene.devices()) == ["gpu01-gpuward-0"])


def test_calls_can_be_repeated_and_one_bad_claim_costs_only_itself(scene, kubelet, api):
    names = scene.start("h100")
    scene.claim("good", names[3], names[5], request="gpu/large")
    scene.claim("foreign", names[0], pool="gpu02")
    scene.claim("none")
    scene.claim("remade", names[0])
    api.objects["resourceclaims", "remade"]["metadata"]["uid"] = "another"
    foreign, good, none, remade, missing = scene.prepare(
        "foreign", "good", "none", "remade", "missing"
    )
    assert set(good) == {f"gpuward.io/dra={n}" for n in (names[3], names[5], "nvidia-driver")}
    assert set(good) <= kubelet.cdi_devices()
    assert 'on the node "gpu02"' in foreign
    assert "none of gpuward's devices" in none
    assert "another claim with the same name" in remade
    assert "not found" in missing
    assert unpack(scene.ask("NodePrepareResources", ["good"])[0][1][0])[1] == [b"gpu"]

    api.delete("resourceclaims", "good")
    scene.restart()
    assert scene.prepare("good") == [good]
    for _ in range(2):
        scene.unprepare("good", "missing")
    assert json.loads(scene.book().read_text())["claims"] == {}


def test_a_sick_gpu_is_withdrawn_but_stays_with_the_claim_that_has_it(scene, node):
    names = scene.start("h100")
    scene.claim("before", names[1])
    scene.claim("after", names[1])
    (before,) = scene.prepare("before")
    node.sim("fault", "error", "--gpu", "1")
    until(lambda: set(scene.devices()) == set(names) - {names[1]})
    again, after = scene.prepare("before", "after")
    assert again == before
    assert "is failed" in after
    node.sim("clear")
    until(lambda: set(scene.devices()) == set(names))


def test_a_gpu_that_fails_while_its_claim_is_fetched_is_not_prepared(scene, node, kubelet, api):
    (name,) = scene.start("geforce")
    scene.claim("a", name)
    with ThreadPoolExecutor() as pool, api.changed:  # The API server waits for this lock.
        answer = pool.submit(scene.prepare, "a")
        until(lambda: any("resourceclaims/a" in path for path, _, _ in api.requests))
        node.sim("fault", "lost", "--gpu", "0")
        until(lambda: kubelet.status()["devices"][0]["unhealthy"])
    assert "lost" in answer.result()[0]


def test_a_gpu_goes_to_the_device_plugin_only_once_its_claim_is_unprepared(scene, node, kubelet):
    names = scene.start("geforce")
    scene.claim("a", names[0])
    (prepared,) = scene.prepare("a")
    node.config.write_text("kube: {resources: [{gpus: all, replicas: 1}]}")
    until(lambda: not scene.devices() and "with the claim a still holds" in str(kubelet.why_not()))
    scene.restart()
    assert not kubelet.gpus()
    assert set(prepared) <= kubelet.cdi_devices()
    scene.unprepare("a")
    kubelet.await_gpus({"nvidia.com/gpu": [node.gpus()[0]["uuid"]]})


@pytest.mark.parametrize("this_boot", [True, False])
def test_claims_of_format_1_count_only_for_their_boot_and_for_devices_that_exist(
    scene, node, kubelet, this_boot
):
    (name,) = scene.start(node.scenario("gpus: [{uuid: GPU-11111111-2222-3333-4444-555555555555}]"))
    stored = json.loads((ROOT / "tests/samples/kube-claims-v1.json").read_text())
    if this_boot:
        with open("/proc/sys/kernel/random/boot_id") as file:
            stored["boot_id"] = file.read().strip()
    (device,) = stored["claims"]["uid-train"]["devices"]
    stored["claims"]["uid-b"] = {"name": "ml/b", "devices": [device | {"device": "gpu-replaced"}]}
    scene.book().write_text(json.dumps(stored))
    scene.restart()
    train, b = scene.prepare("train", "b")
    assert (f"gpuward.io/dra={name}" if this_boot else "not found") in train
    assert ("offers no device" if this_boot else "not found") in b


def test_slices_come_back_and_a_conflict_is_tried_again(scene, node, api):
    def generation():
        return max((s["spec"]["pool"]["generation"] for s in api.all("resourceslices")), default=0)

    names = scene.start("h100")
    first = generation()
    api.delete("resourceslices", "gpu01-gpuward-0")
    until(lambda: generation() > first)

    api.lagging = True
    api.put("resourceslices", api.all("resourceslices")[0])
    before = len(api.requests)
    node.sim("fault", "lost", "--gpu", "7")
    # It makes the slice anew if its watch has not yet shown it, and else replaces it.
    until(lambda: sum("resourceslices" in path for path, _, _ in api.requests[before:]) >= 2)
    assert len(scene.devices()) == 8
    api.lagging = False
    until(lambda: set(scene.devices()) == set(names[:7]))


def test_a_device_is_prepared_for_one_claim_at_a_time(scene):
    (name,) = scene.start("geforce")
    scene.claim("a", name)
    scene.claim("b", name)
    (first,) = scene.prepare("a")
    assert "still prepared for the claim ml/a" in scene.prepare("b")[0]
    scene.unprepare("a")
    assert scene.prepare("b") == [first]
