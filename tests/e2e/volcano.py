"""What Volcano's scheduler reads of a node, and writes on a pod that it binds."""

import json
import time

NUMBER, MEMORY, CORES = (f"volcano.sh/vgpu-{what}" for what in ("number", "memory", "cores"))
REGISTER, HANDSHAKE = "volcano.sh/node-vgpu-register", "volcano.sh/node-vgpu-handshake"
PHASE, TO_ALLOCATE = "volcano.sh/bind-phase", "volcano.sh/devices-to-allocate"


def registered(annotations):
    """{uuid: its other fields}"""
    entries = [entry.split(",") for entry in annotations.get(REGISTER, "").split(":")[:-1]]
    return {uuid: rest for uuid, *rest in entries}


def container(name, uuids=(), memory=0, cores=0, **more):
    limits = {NUMBER: len(uuids), MEMORY: memory, CORES: cores}
    return {
        "name": name,
        "resources": {"limits": {key: str(count) for key, count in limits.items() if count}},
        "shares": "".join(f"{uuid},NVIDIA,{memory},{cores}:" for uuid in uuids),
    } | more


def bound(name, node, containers, init=()):
    """A pod, as it is once it has been bound. It has no list for a container with no GPU."""
    shares = ";".join(c["shares"] for c in containers if c["shares"])
    now = str(int(time.time()))
    annotations = {
        "volcano.sh/vgpu-node": node,
        "volcano.sh/vgpu-time": now,
        "volcano.sh/bind-time": now,
        "volcano.sh/vgpu-ids-new": shares,
        TO_ALLOCATE: shares,
        PHASE: "allocating",
    }
    spec = {"nodeName": node, "schedulerName": "volcano", "terminationGracePeriodSeconds": 1}
    for key, some in [("containers", containers), ("initContainers", init)]:
        spec[key] = [{k: v for k, v in c.items() if k != "shares"} for c in some]
    metadata = {"name": name, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def config_map(kind, text, namespace="kube-system"):
    metadata = {"name": f"volcano-vgpu-{kind}-config", "namespace": namespace}
    data = {"config.json" if kind == "node" else "device-config.yaml": text}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def node_config(name, **entry):
    return json.dumps({"nodeconfig": [{"name": name} | entry]}, indent=2)
