"""A stand-in for kubelet on gRPC's own library, and `gpuward kube` between it and an agent."""

import collections
import contextlib
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from harness import PATIENCE, until


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def pack(*fields):
    """A protobuf message of (number, value) pairs."""
    message = b""
    for number, value in fields:
        if isinstance(value, int):
            message += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            message += varint(number << 3 | 2) + varint(len(data)) + data
    return message


def unpack(message):
    """{number: [value]}"""
    fields = collections.defaultdict(list)
    at = 0

    def number():
        nonlocal at
        value = shift = 0
        while True:
            value |= (message[at] & 127) << shift
            at, shift = at + 1, shift + 7
            if message[at - 1] < 128:
                return value

    while at < len(message):
        key, value = number(), number()
        if key & 7 == 2:
            value, at = message[at : at + value], at + value
        fields[key >> 3].append(value)
    return fields


def texts(message):
    return tuple(v.decode() if isinstance(v, bytes) else v for (v,) in unpack(message).values())


class Plugin:
    """One registration."""

    def __init__(self, path, authority):
        self.channel = grpc.insecure_channel(
            f"unix://{path}", [("grpc.default_authority", authority or "localhost")]
        )
        options = unpack(self.call("GetDevicePluginOptions"))
        self.checks, self.prefers = options[1] == [1], options[2] == [1]
        self.lists = []
        self.numa = {}
        self.ended = False
        self.stream = self.channel.unary_stream("/v1beta1.DevicePlugin/ListAndWatch")(b"")
        threading.Thread(target=self.watch, daemon=True).start()

    def call(self, method, request=b""):
        return self.channel.unary_unary(f"/v1beta1.DevicePlugin/{method}")(request, PATIENCE)

    def watch(self):
        with contextlib.suppress(grpc.RpcError):
            for response in self.stream:
                devices = [unpack(device) for device in unpack(response)[1]]
                for device in devices:
                    for topology in device[3]:
                        self.numa[device[1][0].decode()] = unpack(unpack(topology)[1][0])[1][0]
                self.lists.append({d[1][0].decode(): d[2] == [b"Healthy"] for d in devices})
        self.ended = True


class Kubelet:
    def __init__(self, node):
        self.node = node
        self.dir = node.dir / "kubelet"
        self.cdi = node.dir / "cdi"
        self.log = node.write("kube.log", "")
        self.plugins = {}
        self.registrations = collections.Counter()
        self.pods = {}
        self.has_get = True
        self.authority = None
        self.server = None
        self.process = None
        for folder in ("device-plugins", "pod-resources", "plugins_registry"):
            (self.dir / folder).mkdir(parents=True)
        node.env |= {"GPUWARD_KUBELET_DIR": str(self.dir), "GPUWARD_CDI_DIR": str(self.cdi)}
        self.start()

    def start(self, age=3600):
        for socket in (self.dir / "device-plugins").glob("*.sock"):
            socket.unlink()
        self.server = grpc.server(ThreadPoolExecutor(4))
        for service, methods in [
            ("v1beta1.Registration", {"Register": self.register}),
            ("v1.PodResourcesLister", {"List": self.list_pods, "Get": self.get_pod}),
        ]:
            handlers = {n: grpc.unary_unary_rpc_method_handler(m) for n, m in methods.items()}
            self.server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service, handlers)]
            )
        draft = self.dir / "draft.sock"
        self.server.add_insecure_port(f"unix://{draft}")
        self.server.add_insecure_port(f"unix://{self.dir}/pod-resources/kubelet.sock")
        self.server.start()
        os.utime(draft, (0, time.time() - age))
        draft.rename(self.dir / "device-plugins/kubelet.sock")

    def stop(self):
        self.server.stop(None).wait()
        for plugin in list(self.plugins.values()):
            plugin.channel.close()
        self.plugins = {}

    def register(self, request, _):
        fields = unpack(request)
        assert fields[1] == [b"v1beta1"]
        name = fields[3][0].decode()
        self.plugins[name] = Plugin(
            self.dir / "device-plugins" / fields[2][0].decode(), self.authority
        )
        self.registrations[name] += 1
        return b""

    def describe(self, name, held):
        """A pod holds (resource, IDs) in its container "main", or has one such for each name."""

        def container(its_name, resource, ids):
            return pack((1, its_name), (2, pack((1, resource), *((2, device) for device in ids))))

        containers = held.copy() if isinstance(held, dict) else {"main": held}
        return pack((1, name), (2, "ml"), *((3, container(n, *c)) for n, c in containers.items()))

    def list_pods(self, *_):
        return pack(*((1, self.describe(*pod)) for pod in self.pods.copy().items()))

    def get_pod(self, request, context):
        name, namespace = texts(request)
        if not self.has_get:
            context.abort(grpc.StatusCode.UNKNOWN, "PodResources API Get method disabled")
        if name not in self.pods:
            context.abort(grpc.StatusCode.UNKNOWN, f"pod {name} in namespace {namespace} not found")
        return pack((1, self.describe(name, self.pods[name])))

    def spawn(self, *arguments, **options):
        command = [*self.node.wrapper, self.node.program, "kube", *arguments]
        with self.log.open("a") as log:
            self.process = self.node.spawn(command, stderr=log, **options)

    def await_wait(self, reason):
        until(lambda: reason in self.node.run("kube", "--status", status=None).stdout)

    def run(self, *arguments):
        """Starts the plugin, and waits until it has registered all that it offers."""
        self.spawn(*arguments)
        until(self.ready)
        return self

    def ready(self):
        assert self.process.poll() is None, self.log.read_text()
        status = json.loads(self.node.run("kube", "--status", "--json", status=None).stdout or "{}")
        if not status or status["waiting_for"]:
            return False
        return all(r["registered"] and r["name"] in self.offered() for r in status["resources"])

    def end(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0
        until(lambda: not self.offered())

    def status(self):
        return self.node.json("kube", "--status")

    def why_not(self):
        return [device["not_offered"] for device in self.status()["devices"]]

    def offered(self):
        """{resource: {id: whether it is healthy}}"""
        return {n: p.lists[-1] for n, p in self.plugins.copy().items() if p.lists and not p.ended}

    def gpus(self):
        """{resource: [id]}, of the resources that have any."""
        return {n: list(ids) for n, ids in self.offered().items() if ids and "telemetry" not in n}

    def await_gpus(self, wanted):
        with contextlib.suppress(AssertionError):
            until(lambda: self.gpus() == wanted)
        assert self.gpus() == wanted

    def allocate(self, resource, *ids):
        request = pack((1, pack(*((1, device) for device in ids))))
        fields = unpack(unpack(self.plugins[resource].call("Allocate", request))[1][0])
        assert all(texts(m)[2] == (not texts(m)[0].startswith("/tmp/vgpu")) for m in fields[2])
        assert all(texts(device)[2] == "rw" for device in fields[3])
        return {
            "env": dict(map(texts, fields[1])),
            "mounts": {texts(mount)[0]: texts(mount)[1] for mount in fields[2]},
            "devices": [texts(device)[0] for device in fields[3]],
            "host_devices": [texts(device)[1] for device in fields[3]],
            "annotations": dict(map(texts, fields[4])),
            "cdi": [texts(name)[0] for name in fields[5]],
        }

    def refusal(self, resource, *ids):
        try:
            return self.allocate(resource, *ids)
        except grpc.RpcError as error:
            return error.details()

    def pre_start(self, resource, *ids):
        """Why the container may not start, or None."""
        try:
            self.plugins[resource].call("PreStartContainer", pack(*((1, d) for d in ids)))
        except grpc.RpcError as error:
            return error.details()
        return None

    def prefer(self, resource, count, available, required=()):
        wish = pack(*((1, d) for d in available), *((2, d) for d in required), (3, count))
        response = self.plugins[resource].call("GetPreferredAllocation", pack((1, wish)))
        return [device.decode() for device in unpack(unpack(response)[1][0])[1]]

    def specs(self):
        return {path.name: json.loads(path.read_text()) for path in self.cdi.glob("*.[jy]???")}

    def cdi_devices(self):
        return {
            f"{spec['kind']}={device['name']}"
            for spec in self.specs().values()
            for device in spec["devices"]
        }

    def close(self):
        self.stop()
        print(self.log.read_text())
