"""A real one-node Kubernetes, in namespaces of its own."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, PATIENCE, PEERS, ROOT, children_of, series, until

NODE = "test-node"
NODE_ADDRESS = "192.0.2.1"
DEPLOY = ROOT / "deploy/kubernetes"
CONTROL = {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"}
STATE = Path("/var/lib/gpuward")

# No driver has these files, so one that a container may open says "No such device".
OPENED = "cat $(find /dev -type c | grep -E 'nvidia|dri|kfd') 2>&1 | grep 'No such device'"


def drm_files(gpu):
    return {f"/dev/dri/card{gpu['minor']}", "/dev/dri/" + gpu["attributes"]["render_node"]}


def nvidia_files(*gpus):
    return CONTROL | {f"/dev/nvidia{gpu['minor']}" for gpu in gpus}


class Cluster:
    def __init__(self, gates=""):
        self.dir = Path(tempfile.mkdtemp(prefix="gpuward-test-"))
        self.made_mount_point = not STATE.exists()
        STATE.mkdir(exist_ok=True)
        rig = [ROOT / "tests/e2e/rigs/kube-up.sh", "run", PEERS / "kubernetes", "--"]
        self.rig = subprocess.Popen(
            [*rig, "sh", "-c", 'echo "$PATH"; echo "$KUBECONFIG"; cat'],
            env={"PATH": os.environ["PATH"], "KUBE_LOGS": self.dir, "KUBE_GATES": gates},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        path, kubeconfig = (self.rig.stdout.readline().strip() for _ in range(2))
        assert kubeconfig, "Kubernetes did not start"
        self.env = {
            "PATH": f"{path}:{PEERS}/bin",
            "HOME": self.dir,
            "KUBECONFIG": kubeconfig,
            "KUBE_LOGS": self.dir,
            "KUBE_GATES": gates,
            "CONTAINERD_NAMESPACE": "k8s.io",
        }
        (unshare,) = children_of(self.rig.pid)
        init = children_of(unshare)[0]
        self.enter = ["nsenter", "--all", f"--target={init}"]
        self.network = f"--net=/proc/{init}/ns/net"  # This is an option of nsenter.
        self.run("mount", "-t", "tmpfs", "tmpfs", STATE)
        image = self.dir / "image.tar"
        subprocess.run([ROOT / "scripts/image", "--built", BUILD, "--output", image], check=True)
        self.run("ctr", "images", "import", image)

    def attempt(self, *command, **options):
        return subprocess.run(
            [*self.enter, *command],
            env=self.env,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE,
            **options,
        )

    def run(self, *command, **options):
        done = self.attempt(*command, **options)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def apply(self, *objects, verb="apply"):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.kubectl(verb, "-f", "-", input=listed)

    def install(self, *components, scenario="mixed"):
        """The simulated overlay, with some of the components."""
        path = "/spec/template/spec/containers/0/env/2/value"
        patch = json.dumps([{"op": "replace", "path": path, "value": scenario}])
        kustomization = {
            "resources": [os.path.relpath(DEPLOY / "overlays/simulated", self.dir)],
            "components": [
                os.path.relpath(DEPLOY / "components" / c, self.dir) for c in components
            ],
            "patches": [{"target": {"kind": "DaemonSet"}, "patch": patch}],
        }
        (self.dir / "kustomization.yaml").write_text(json.dumps(kustomization))
        self.kubectl("apply", "-k", self.dir)
        self.roll_out()

    def grant(self, component):
        """Adds a component that has only rights and policies."""
        for file in (DEPLOY / "components" / component).iterdir():
            if file.name != "kustomization.yaml":
                self.kubectl("apply", "-f", file)

    def as_gpuward(self, method, path, body, kind="merge-patch+json"):
        """The API server's answer to the account of the pod."""
        pod = self.plugin_pod()["metadata"]["name"]
        bound = ["--bound-object-kind=Pod", f"--bound-object-name={pod}"]
        token = self.kubectl("-n", "gpuward", "create", "token", "gpuward", *bound).strip()
        text = json.dumps(body)
        request = (
            f"{method} {path} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n"
            f"Content-Type: application/{kind}\r\nContent-Length: {len(text)}\r\n\r\n{text}"
        )
        command = ["openssl", "s_client", "-quiet", "-connect", "127.0.0.1:443"]
        return self.attempt(*command, input=request).stdout

    def node(self):
        return self.get("node", NODE)

    def allocatable(self):
        counts = self.node()["status"]["allocatable"].items()
        return {
            name: int(count.replace("k", "000"))
            for name, count in counts
            if "/" in name and count != "0"
        }

    def await_allocatable(self, wanted):
        with contextlib.suppress(AssertionError):
            until(lambda: self.allocatable() == wanted)
        assert self.allocatable() == wanted

    def condition(self):
        conditions = self.node()["status"]["conditions"]
        return next((c for c in conditions if c["type"] == "GPUUnhealthy"), {})

    def events(self, reason):
        events = self.get("events", f"--field-selector=reason={reason}")["items"]
        return [event["message"] for event in events]

    def roll_out(self):
        self.kubectl("-n", "gpuward", "rollout", "status", "daemonset", f"--timeout={PATIENCE}s")

    def plugin_pod(self):
        (pod,) = self.get("pods", "-n", "gpuward")["items"]
        return pod

    def gpuward(self, *arguments, stdin=None):
        command = ["-n", "gpuward", "exec", "ds/gpuward", *(["--stdin"] if stdin else [])]
        return self.kubectl(*command, "--", "gpuward", *arguments, input=stdin)

    def gpus(self):
        return json.loads(self.gpuward("list", "--json"))["gpus"]

    def configure(self, text):
        patch = json.dumps({"data": {"config.yaml": text}})
        self.kubectl("-n", "gpuward", "patch", "configmap/gpuward", "--patch", patch)
        self.hurry()

    def hurry(self):
        """Kubelet looks at a pod's ConfigMap once a minute, and whenever the pod is changed."""
        self.kubectl(
            "-n", "gpuward", "annotate", "pods", "--all", "--overwrite", f"n={os.urandom(4).hex()}"
        )

    def metrics(self):
        proxy = "/api/v1/namespaces/gpuward/services/gpuward:metrics/proxy/metrics"

        def page():
            """The service has no endpoint until kubelet has seen that the pod is ready."""
            return self.attempt("kubectl", "get", "--raw", proxy).stdout

        return series(until(page))

    def manifest(self, name, limits, **container):
        container = {
            "name": "main",
            "image": "localhost/busybox:1",
            "command": ["sleep", "1000000"],
            "resources": {"limits": limits},
        } | container
        spec = {"terminationGracePeriodSeconds": 1, "containers": [container]}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}

    def claimant(self, name, device_class, selector="", **exactly):
        """Makes a claim, and gives a pod of the same name that uses it."""
        selectors = [{"cel": {"expression": selector}}] if selector else []
        exactly |= {"deviceClassName": f"{device_class}.gpuward.io", "selectors": selectors}
        claim = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim"}
        spec = {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}
        self.apply(claim | {"metadata": {"name": name}, "spec": spec})
        pod = self.manifest(name, {}, resources={"claims": [{"name": "gpu"}]})
        pod["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
        return pod

    def await_unschedulable(self, pod):
        self.apply(pod)
        name = pod["metadata"]["name"]
        until(lambda: "cannot allocate all claims" in str(self.get("pod", name)["status"]))

    def published(self):
        """The UUIDs in the ResourceSlices."""
        slices = self.get("resourceslices")["items"]
        return {d["attributes"]["uuid"]["string"] for s in slices for d in s["spec"]["devices"]}

    def start(self, *manifests, namespace="default"):
        pods = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        self.kubectl("-n", namespace, "create", "-f", "-", input=pods)
        wait = ["wait", "--for=condition=Ready", f"--timeout={PATIENCE}s"]
        self.kubectl("-n", namespace, *wait, "-f", "-", input=pods)

    def shell(self, pod, script, namespace="default", container="main"):
        where = ["-n", namespace, "exec", pod, "-c", container]
        return self.kubectl(*where, "--", "sh", "-c", script).strip()

    def opened_by(self, pod, namespace="default", container="main"):
        lines = self.shell(pod, OPENED, namespace, container).splitlines()
        return {line.split("'")[-2] for line in lines if "by-path" not in line}

    def pid_of(self, container_status):
        tasks = [line.split() for line in self.run("ctr", "tasks", "list").splitlines()]
        return next(pid for task, pid, _ in tasks if container_status["containerID"].endswith(task))

    def status_of(self, pod):
        return self.get("pod", pod)["status"]["containerStatuses"][0]

    def use(self, pod, gpu, memory):
        """Puts the first process of a pod on a GPU."""
        pid = self.pid_of(self.status_of(pod))
        self.gpuward("sim", "add-process", "--gpu", str(gpu), "--pid", pid, "--memory", memory)

    def crash(self, pod):
        """Kills its container, and waits for the next."""
        before = self.status_of(pod)
        self.run("kill", "-KILL", self.pid_of(before))
        until(
            lambda: (
                (s := self.status_of(pod))["restartCount"] > before["restartCount"] and s["ready"]
            )
        )

    def list_updates(self):
        """How many lists of devices kubelet has had."""
        return (self.dir / "kubelet.log").read_text().count("Processed device updates")

    def explain(self):
        for what in (
            ["get", "pods", "--all-namespaces"],
            [
                "get",
                "events",
                "--all-namespaces",
                "--field-selector=reason!=MissingClusterDNS,type=Warning",
            ],
            ["-n", "gpuward", "logs", "ds/gpuward", "--all-containers", "--tail=40"],
        ):
            print(self.attempt("kubectl", *what).stdout)

    def close(self):
        self.rig.terminate()
        self.rig.wait(PATIENCE)
        shutil.rmtree(self.dir, ignore_errors=True)
        if self.made_mount_point:
            STATE.rmdir()
