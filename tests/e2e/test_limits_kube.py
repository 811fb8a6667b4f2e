"""The limits of `gpuward kube`, at their values and just past them."""

import contextlib
import socket

import grpc
import pytest
from builds import needs_release_build
from harness import PATIENCE, until
from kubelet import pack
from limits import check_edge, limit, padded
from volcano import MEMORY, config_map

ONE = "gpus: [{}]"


@needs_release_build
def test_a_grpc_message(node, kubelet):
    node.start_ready(node.scenario(ONE))
    kubelet.run()

    def call(size):
        message = pack((15, bytes(size - 5)))  # A field that no version has.
        assert len(message) == size
        return kubelet.plugins["nvidia.com/gpu"].call("Allocate", message)

    most = limit("A gRPC message")
    assert call(most) == b""
    with pytest.raises(grpc.RpcError):
        call(most + 1)
    assert kubelet.process.poll() is None


def test_connections_to_a_plugins_socket(node, kubelet):
    node.start_ready(node.scenario(ONE))
    kubelet.run()
    (path,) = (kubelet.dir / "device-plugins").glob("gpuward-gpu-*.sock")
    with contextlib.ExitStack() as stack:

        def is_greeted():
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(str(path))
            client.settimeout(PATIENCE)
            return client.recv(1) != b""

        most = limit("Connections to a plugin's socket")  # Kubelet has one of them.
        assert [is_greeted() for _ in range(most)] == [True] * (most - 1) + [False]


def test_one_call_more_waits_for_another_to_end(node, kubelet):
    node.start_ready(node.scenario(ONE))
    channel = kubelet.run().plugins["nvidia.com/gpu"].channel
    watch = channel.unary_stream("/v1beta1.DevicePlugin/ListAndWatch")
    streams = [watch(b"", PATIENCE) for _ in range(limit("Calls on a gRPC connection") - 1)]
    assert all(next(stream) for stream in streams)  # With kubelet's own, that is all.
    late = channel.unary_unary("/v1beta1.DevicePlugin/Allocate").future(b"", PATIENCE)
    with pytest.raises(grpc.FutureTimeoutError):
        late.result(0.5)
    streams[0].cancel()
    assert late.result() == b""


def test_a_certificate_or_token(node, api):
    authority = (node.dir / "server.crt").read_text()
    # The key is read last, and ends the program.
    api.kubeconfig(
        "{tokenFile: token, client-certificate: client.crt, client-key: server.key}", "long.crt"
    )

    def attempt(certificate, token):
        node.write("long.crt", padded(authority, certificate))
        node.write("token", "x" * token)
        said = node.run("kube", status=2).stderr
        return "does not match the certificate" not in said and said

    most = limit("A certificate or token for the API server")
    check_edge(most, lambda n: attempt(n, 1))
    check_edge(most, lambda n: attempt(0, n))


def test_labels_and_attributes_are_cut_between_characters(node, kubelet, api):
    label, attribute = limit("A label's value"), limit("A DRA attribute")
    start = "x" * (attribute - 1)
    names = [start + "y", start + "yz", start + "é"]
    api.kubeconfig("{token: secret}")
    node.start_ready(node.scenario(f"gpus: [{','.join(f'{{name: {n}}}' for n in names)}]"))
    kubelet.run("--dra")
    devices = until(lambda: api.all("resourceslices"))[0]["spec"]["devices"]
    models = sorted(device["attributes"]["model"]["string"] for device in devices)
    assert models == [start, start + "y", start + "y"]
    labels = until(lambda: api.accepted("fieldManager"))[-1]["metadata"]["labels"]
    assert labels["nvidia.com/gpu.product"] == names[0][:label]


@needs_release_build
@pytest.mark.parametrize("extra", [0, 1])
def test_devices_in_a_slice(node, kubelet, api, extra):
    most = limit("Devices in a DRA slice")
    split, whole = divmod(most + extra, 7)
    instances = ",".join(f"{{profile: 1g.10gb, gpu_instance: {7 + n}}}" for n in range(7))
    api.kubeconfig("{token: secret}")
    node.start_ready(
        node.scenario(f"gpus: [{{count: {split}, mig: [{instances}]}}, {{count: {whole}}}]")
    )
    kubelet.run("--dra")

    def sizes():
        return [len(found["spec"]["devices"]) for found in api.all("resourceslices")]

    until(lambda: sum(sizes()) == most + extra)
    assert sizes() == [most] + [1] * extra


@needs_release_build
def test_events_wait_for_the_api_server_and_a_long_message_is_cut(node, kubelet, api):
    most = limit("Events waiting for the API server")
    api.kubeconfig("{token: secret}")
    api.refusals = {"/events": 503}
    node.start_ready(node.scenario(f"gpus: [{{count: {most // 2}}}]"))
    kubelet.run()

    def await_told(word, count):
        until(lambda: kubelet.log.read_text().count(word) == count)

    for gpu in range(most // 2):
        node.sim("fault", "lost", "--gpu", str(gpu))
    await_told(") is lost", most // 2)
    until(
        lambda: any(
            c["status"] == "True" and len(c["message"]) > 500 for c in api.conditions_written()
        )
    )
    longest = max(len(condition["message"]) for condition in api.conditions_written())
    assert longest == limit("An event's or a condition's message")
    node.sim("clear")
    await_told("is healthy again", most // 2)
    node.sim("fault", "lost", "--gpu", "0")
    await_told(") is lost", most // 2 + 1)
    tries = len(api.requests)
    until(lambda: any(status == 503 for _, _, status in api.requests[tries:]))
    api.refusals = {}
    until(lambda: len(api.accepted("/events")) >= most)
    until(lambda: not kubelet.status()["warnings"])
    assert len(api.accepted("/events")) == most


@needs_release_build
@pytest.mark.parametrize("extra", [0, 1])
def test_a_list_for_kubelet(node, kubelet, api, extra):
    """Each unit of Volcano's memory is a device, whose ID is its number in base 62."""
    room, units = limit("A list of devices for kubelet"), 0
    for digits in range(1, 5):
        size = len(pack((1, pack((1, "x" * digits), (2, "Healthy")))))
        fitting = min(62**digits - units, room // size)
        room, units = room - fitting * size, units + fitting
    api.kubeconfig("{token: secret}")
    api.put("configmaps", config_map("device", "nvidia: {gpuMemoryFactor: 1}"))
    node.config.write_text("kube: {volcano: {enforcement: none}}")
    node.start_ready(
        node.scenario(f"gpus: [{{values: {{memory_total_bytes: {units + extra}MiB}}}}]")
    )
    kubelet.run("--volcano")
    if extra:
        until(lambda: "do not fit" in str(kubelet.status()["warnings"]))
    else:  # gRPC's own library has kubelet's limit.
        until(lambda: len(kubelet.offered().get(MEMORY, ())) == units)
