"""Kubelet is offered only devices that there are, and none as healthy that is known not to be."""

from harness import until

from soak.truth import DIVIDED, DRIVERS, NVIDIA

WHOLE = "nvidia.com/gpu"
INSTANCES = "nvidia.com/mig-1g.10gb"
OTHERS = {"amdgpu": "amd.com/gpu", "xe": "gpu.intel.com/xe"}
UNFIT = {"failed", "unresponsive", "lost"}


class Offers:
    def __init__(self, rig):
        self.rig = rig
        self.kubelet = rig.kubelet
        self.truth = rig.truth
        self.whole = {rig.truth.uuids[position] for position in NVIDIA if position != DIVIDED}
        self.lists_checked = 0

    def check_lists(self):
        """All that have come since the last time."""
        divided = self.truth.uuids[DIVIDED]
        ever = {uuid for slots, *_ in self.truth.instances.spans for uuid in slots.values()}
        for resource, plugin in self.kubelet.plugins.copy().items():
            assert resource in {WHOLE, INSTANCES, *OTHERS.values(), "gpuward.io/telemetry"}, (
                f"kubelet is offered {resource}"
            )
            lists = plugin.lists[:]
            del plugin.lists[: max(len(lists) - 1, 0)]
            for listed in lists:
                known = {WHOLE: self.whole, INSTANCES: ever}.get(resource, listed.keys())
                if resource == WHOLE and not listed.get(divided):
                    known = known | {divided}  # One that has never answered may pass for whole.
                assert listed.keys() <= known, f"{resource} has {listed}, but there are {known}"
                assert resource not in OTHERS.values() or len(listed) <= 1, f"{resource}: {listed}"
                self.lists_checked += 1

    def healthy(self):
        offered = self.kubelet.offered().values()
        return {device for devices in offered for device, well in devices.items() if well}

    def await_losses(self, look):
        """A GPU that the agent goes on calling unfit has to become so for kubelet."""

        def unfit():
            return {gpu["uuid"] for gpu in look().gpus if gpu["health"] in UNFIT} & self.whole

        try:
            until(lambda: not unfit() & self.healthy())
        except AssertionError:
            raise AssertionError(f"kubelet takes {unfit()} for healthy") from None

    def check_recovered(self):
        """Once every fault is over, this has to come true."""
        offered = self.kubelet.offered()
        wanted = {WHOLE: self.whole, INSTANCES: set(self.truth.instances.latest.values())}
        for resource, devices in wanted.items():
            have = offered.get(resource, {})
            assert have == dict.fromkeys(devices, True), f"{resource} does not recover: {have}"
        for driver, resource in OTHERS.items():
            have = offered.get(resource, {})
            assert [*have.values()] == [True] * DRIVERS.count(driver), f"{resource} is {have}"
        minors = {gpu["uuid"]: gpu["minor"] for gpu in self.rig.node.gpus()}
        for uuid in self.whole:
            given = self.kubelet.refusal(WHOLE, uuid)
            assert isinstance(given, dict), f"{uuid} is refused: {given}"
            files = [path for path in given["devices"] if path[-1].isdigit()]
            assert files == [f"/dev/nvidia{minors[uuid]}"], f"{uuid} is given as {files}"
