"""What nvml.h promises a caller, asked of the NVML front through ctypes."""

import ctypes
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library

import pytest
from builds import needs_release_build
from harness import BUILD, CAPTURES, FRONTS, GIB, needs_captures, until

pytestmark = needs_release_build


NODE = """
every_gpu: {values: {memory_temperature_celsius: 55}}
gpus: [{pci_address: "0000:00:04.0"}, {pci_address: "0000:00:1e.0"}]
"""
SUCCESS, UNINITIALIZED, INVALID_ARGUMENT, NOT_SUPPORTED, NO_PERMISSION = range(5)
NOT_FOUND, TOO_SMALL, WRONG_VERSION = 6, 7, 25


def ask(node, question, *arguments, flags=("--nvml",), **options):
    """Runs one of the functions below in a process that has the front for its NVML."""
    command = [sys.executable, "-B", __file__, question.__name__, *arguments]
    return json.loads(node.run("compat", *flags, "--", *command, **options).stdout)


def indices_at(nvml, *addresses):
    def index_at(address):
        device, index = ctypes.c_void_p(), ctypes.c_uint()
        if nvml.nvmlDeviceGetHandleByPciBusId_v2(address.encode(), ctypes.byref(device)):
            return None
        nvml.nvmlDeviceGetIndex(device, ctypes.byref(index))
        return index.value

    return [index_at(address) for address in addresses]


def test_a_pci_address_may_lack_its_domain_or_its_function(node):
    node.start_ready(node.scenario(NODE))
    found = {"00000000:00:1E.0": 1, "00:1e.0": 1, "0000:00:1e": 1, "0:0:4": 0}
    found |= dict.fromkeys(["0000:00:04.4", "0000:00:04.", "0000:00:04.10", "00:04", ""])
    assert ask(node, indices_at, *found) == list(found.values())


def names_of(nvml, pid):
    def name_in(size):
        text = ctypes.create_string_buffer(b"#" * 63)
        return nvml.nvmlSystemGetProcessName(int(pid), text, size) or text.value.decode()

    return [name_in(size) for size in (64, 3, 1, 0)]


def test_a_process_name_is_cut_to_fit(node):
    node.start_ready(node.scenario(NODE))
    node.sim("add-process", "--gpu", "0")
    (process,) = node.gpu_when(0, lambda gpu: gpu["processes"])["processes"]
    name, pid = process["name"], str(process["pid"])
    until(lambda: ask(node, names_of, pid)[0] != NOT_FOUND)
    assert len(name) > 2
    assert ask(node, names_of, pid) == [name, name[:2], "", INVALID_ARGUMENT]


def memory_temperature(nvml):
    layout = "IIqqIIQ"
    device, field = ctypes.c_void_p(), ctypes.create_string_buffer(struct.calcsize(layout))
    struct.pack_into("I", field, 0, 82)
    nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(device))
    nvml.nvmlDeviceGetFieldValues(device, 1, field)
    return struct.unpack(layout, field)


def test_a_field_says_when_it_was_read(node):
    started = time.time()
    node.start_ready(node.scenario(NODE))
    _, _, microseconds, _, _, status, value = ask(node, memory_temperature)
    assert (status, value) == (SUCCESS, 55)
    assert started < microseconds / 1e6 < time.time()


def shut_down_twice(nvml):
    count = ctypes.byref(ctypes.c_uint())
    return nvml.nvmlShutdown(), nvml.nvmlShutdown(), nvml.nvmlDeviceGetCount_v2(count)


def test_shutting_down_too_often_is_no_error(node):
    node.start_ready(node.scenario(NODE))
    assert ask(node, shut_down_twice) == [SUCCESS, SUCCESS, UNINITIALIZED]


def which_nvml(nvml):
    count = ctypes.c_uint()
    nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
    return ["front" if hasattr(nvml, "gpuwardFront") else "real", count.value]


def test_a_real_nvml_is_left_in_place_unless_the_front_is_asked_for(node):
    node.start_ready("mixed")
    real = {"LD_LIBRARY_PATH": str(node.runtime / "sim/lib")}
    assert ask(node, which_nvml, flags=(), env=real) == ["real", 2]
    assert ask(node, which_nvml, flags=("--nvml",), env=real) == ["front", 6]
    assert node.run("compat", "--", "which", "nvidia-smi", env=real).stdout.startswith(str(FRONTS))


@pytest.mark.skipif(bool(find_library("nvidia-ml")), reason="this machine has a real NVML")
def test_the_front_is_served_where_there_is_no_nvml(node):
    node.start_ready("mixed")
    assert ask(node, which_nvml, flags=()) == ["front", 6]


def count_after_loading(nvml, path):
    ctypes.CDLL(path)
    nvml.nvmlInit_v2()
    return which_nvml(nvml)[1]


@pytest.mark.parametrize("runtime", ["libamdhip64.so.6", "libsycl.so.8"])
def test_a_program_that_computes_on_other_vendors_gpus_does_not_find_them_in_nvml(node, runtime):
    node.start_ready("mixed")
    any_library = shutil.copy(BUILD / "lib/libgpuward.so", node.dir / runtime)
    assert ask(node, count_after_loading, any_library) == 2


def process_lists(nvml):
    """For each GPU, the statuses that its lists give when they are asked for their length."""

    def statuses(index):
        device, found = ctypes.c_void_p(), set()
        nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device))
        for kind in ("Compute", "Graphics", "MPSCompute"):
            for version in ("", "_v2", "_v3"):
                call = getattr(nvml, f"nvmlDeviceGet{kind}RunningProcesses{version}")
                found.add(call(device, ctypes.byref(ctypes.c_uint()), None))
        count, any_time = ctypes.byref(ctypes.c_uint()), ctypes.c_ulonglong()
        refused = nvml.nvmlDeviceGetProcessUtilization(device, None, count, any_time)
        return [*sorted(found), refused == NO_PERMISSION]

    return [statuses(index) for index in range(2)]


BUSY_AND_IDLE = "gpus: [{processes: [{memory: 2GiB}]}, {values: {load: 0}}]"
HIDDEN_AND_EMPTY = [[NO_PERMISSION, True], [SUCCESS, False]]


def test_a_busy_gpus_hidden_processes_are_an_error_and_an_idle_gpu_has_none(node):
    node.start_ready(node.scenario(BUSY_AND_IDLE))
    assert ask(node, process_lists)[0][:2] == [SUCCESS, TOO_SMALL]
    (node.dir / "container").mkdir()
    (node.dir / "container/public").symlink_to(node.runtime / "public")
    in_container = {"GPUWARD_RUNTIME_DIR": str(node.dir / "container")}
    assert ask(node, process_lists, env=in_container) == HIDDEN_AND_EMPTY


def test_so_it_is_when_the_agent_does_not_list_them(node):
    node.config.write_text("collect: {disable: [processes]}")
    node.start_ready(node.scenario(BUSY_AND_IDLE))
    assert ask(node, process_lists) == HIDDEN_AND_EMPTY


def handle(nvml, index):
    device = ctypes.c_void_p()
    assert nvml.nvmlDeviceGetHandleByIndex(int(index), ctypes.byref(device)) == SUCCESS
    return device


def call(function, layout, *arguments):
    """Calls a function whose last parameter is its output. Gives the values, or else the error."""
    out = ctypes.create_string_buffer(struct.calcsize(layout))
    return function(*arguments, out) or list(struct.unpack(layout, out))


def exported():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", FRONTS / "libnvidia-ml.so.1"])
    return set(re.findall(r"\bnvml\w+", symbols.decode()))


@needs_captures
def test_it_exports_what_the_captured_libraries_do():
    texts = [path.read_text() for path in (CAPTURES / "nvidia-smi").glob("*.txt")]
    assert exported() == set(re.findall(r"^nvml\w+$", "".join(texts), re.M))


def statuses_of(nvml, *names):
    """Calls each function with a GPU, and with null or 0 for every other argument."""
    gpu, nothing = handle(nvml, 0), [None] * 6
    first = {name: gpu if name.startswith("nvmlDevice") else None for name in names}
    for name in filter(lambda name: "GetHandleBy" in name or "GetCount" in name, names):
        first[name] = None
    return {name: getattr(nvml, name)(first[name], *nothing) for name in names}


CHANGES = re.compile(
    r"(?<!Event)Set(?!tings)|Reset|Clear|Create(?!$)|Destroy|Remove|Modify|Discover|Freeze|Activate"
    r"|Update|Write|Force"
)
NO_OUTPUT = re.compile(r"Init|Shutdown|ErrorString|etCpuAffinity$|ClearCpuAffinity|ValidateInforom")


def test_every_change_is_refused_and_no_function_writes_through_null(node):
    node.start_ready("h100")
    statuses = ask(node, statuses_of, *(name for name in exported() if not NO_OUTPUT.search(name)))
    changes = {name for name in statuses if CHANGES.search(name)}
    assert len(changes) > 70
    assert {name for name, status in statuses.items() if status == NO_PERMISSION} == changes
    assert [name for name, status in statuses.items() if status == SUCCESS] == []


def as_btop(_):
    """Makes the calls of btop 1.4, which gives up if one of these functions is absent."""
    nvml = ctypes.CDLL("libnvidia-ml.so")
    assert hasattr(nvml, "gpuwardFront") and hasattr(nvml, "nvmlErrorString")
    assert nvml.nvmlInit() == SUCCESS
    (count,) = call(nvml.nvmlDeviceGetCount, "I")
    gpu, name, period = handle(nvml, count - 1), ctypes.create_string_buffer(64), ctypes.c_uint()
    nvml.nvmlDeviceGetName(gpu, name, len(name))

    def codec(function):
        return call(lambda out: function(gpu, out, ctypes.byref(period)), "I")

    def throughput(direction):
        return call(nvml.nvmlDeviceGetPcieThroughput, "I", gpu, direction)

    with ThreadPoolExecutor() as threads:
        pcie = list(threads.map(throughput, range(2)))
    return {
        "name": name.value.decode(),
        "limit": call(nvml.nvmlDeviceGetPowerManagementLimit, "I", gpu),
        "shutdown": call(nvml.nvmlDeviceGetTemperatureThreshold, "I", gpu, 0),
        "pcie": pcie,
        "utilization": call(nvml.nvmlDeviceGetUtilizationRates, "II", gpu),
        "clocks": [call(nvml.nvmlDeviceGetClockInfo, "I", gpu, clock) for clock in (0, 2)],
        "power": call(nvml.nvmlDeviceGetPowerUsage, "I", gpu),
        "state": call(nvml.nvmlDeviceGetPowerState, "I", gpu),
        "temperature": call(nvml.nvmlDeviceGetTemperature, "I", gpu, 0),
        "memory": call(nvml.nvmlDeviceGetMemoryInfo, "QQQ", gpu),
        "encoder": codec(nvml.nvmlDeviceGetEncoderUtilization),
        "decoder": codec(nvml.nvmlDeviceGetDecoderUtilization),
        "end": nvml.nvmlShutdown(),
    }


FOR_BTOP = """
gpus:
  - {}
  - name: NVIDIA L40S
    values: {
      power_limit_watts: 350, shutdown_temperature_celsius: 95, utilization_ratio: 0.75,
      memory_busy_ratio: 0.25, core_clock_hertz: 2520MHz, memory_clock_hertz: 9001MHz,
      power_watts: 123.5, performance_state: 2, temperature_celsius: 61,
      memory_total_bytes: 48GiB, memory_used_bytes: 8GiB, encoder_utilization_ratio: 0.1,
      decoder_utilization_ratio: 0.2, sm_active_ratio: 0.5,
      pcie_tx_bytes_per_second: 1MiB, pcie_rx_bytes_per_second: 2MiB}
"""


def test_btops_calls_reach_the_front_although_the_driver_has_the_name_that_it_tries_first(node):
    node.start_ready(node.scenario(FOR_BTOP))
    node.gpu_when(1, lambda gpu: gpu["metrics"].get("pcie_rx_bytes_per_second"))
    (node.dir / "libnvidia-ml.so").symlink_to(node.runtime / "sim/lib/libnvidia-ml.so.1")
    assert ask(node, as_btop, env={"LD_LIBRARY_PATH": str(node.dir)}) == {
        "name": "NVIDIA L40S",
        "limit": [350_000],
        "shutdown": [95],
        "pcie": [[1024], [2048]],
        "utilization": [75, 25],
        "clocks": [[2520], [9001]],
        "power": [123_500],
        "state": [2],
        "temperature": [61],
        "memory": [48 * GIB, 40 * GIB, 8 * GIB],
        "encoder": [10],
        "decoder": [20],
        "end": SUCCESS,
    }


def old_pci_infos(nvml):
    """Gives the address that each old function writes, and what it leaves of a longer buffer."""

    def written(function, *link):
        out = ctypes.create_string_buffer(b"#" * 68)
        assert function(handle(nvml, 0), *link, out) == SUCCESS
        return [out.value.decode(), out.raw[36:68].decode()]

    return [
        written(nvml.nvmlDeviceGetPciInfo),
        written(nvml.nvmlDeviceGetPciInfo_v2),
        written(nvml.nvmlDeviceGetNvLinkRemotePciInfo, 0),
    ]


def test_the_old_names_write_only_the_old_structs(node):
    node.start_ready("old-driver")
    own, peer = ["0001:3D:00.0", "#" * 32], ["0001:3E:00.0", "#" * 32]
    assert ask(node, old_pci_infos) == [own, own, peer]


def lists_with_room_for(nvml, room):
    """Gives each list's status and count, and whether it has left the rest of the buffer alone."""
    gpu, no_time = handle(nvml, 0), ctypes.c_ulonglong()

    def listed(entry_bytes, function):
        count, out = ctypes.c_uint(int(room)), ctypes.create_string_buffer(b"#" * 200)
        status = function(ctypes.byref(count), out)
        return [status, count.value, set(out.raw[int(room) * entry_bytes : 200]) == {ord("#")}]

    return [
        listed(4, lambda *out: nvml.nvmlDeviceGetSupportedMemoryClocks(gpu, *out)),
        listed(8, lambda *out: nvml.nvmlDeviceGetRetiredPages(gpu, 0, *out)),
        listed(16, lambda *out: nvml.nvmlDeviceGetComputeRunningProcesses(gpu, *out)),
        listed(
            32, lambda count, out: nvml.nvmlDeviceGetProcessUtilization(gpu, out, count, no_time)
        ),
        listed(8, lambda *out: nvml.nvmlDeviceGetTopologyNearestGpus(gpu, 50, *out)),
    ]


TWO_OF_EACH = """
gpus:
  - texts: {supported_clocks: "877:1530-135/15 810:1530-135/15"}
    values: {retired_corrected_pages: 2, load: 0.5}
    processes: [{}, {}]
  - count: 2
"""


def test_a_list_says_how_much_room_it_needs_and_takes_no_more_than_it_has(node):
    node.start_ready(node.scenario(TWO_OF_EACH))
    node.await_rounds(2)
    assert ask(node, lists_with_room_for, "0") == [[TOO_SMALL, 2, True]] * 4 + [[SUCCESS, 2, True]]
    assert ask(node, lists_with_room_for, "1") == [[TOO_SMALL, 2, True]] * 4 + [[SUCCESS, 1, True]]
    assert ask(node, lists_with_room_for, "3") == [[SUCCESS, 2, True]] * 5


def with_version_zero(nvml, *names):
    structs = [ctypes.create_string_buffer(128) for _ in range(2)]
    return [getattr(nvml, name)(handle(nvml, 0), *structs) for name in names]


def test_a_struct_of_an_unknown_version_is_refused(node):
    versioned = """AddressingMode Capabilities DramEncryptionMode FanSpeedRPM GpuFabricInfoV
    MarginTemperature MemoryInfo_v2 PciInfoExt Pdi PlatformInfo ProcessesUtilizationInfo RepairStatus
    RunningProcessDetailList SramEccErrorStatus TemperatureV"""
    names = ["nvmlGpmQueryDeviceSupport", *("nvmlDeviceGet" + name for name in versioned.split())]
    node.start_ready("h100")
    assert ask(node, with_version_zero, *names) == [WRONG_VERSION] * len(names)


def sample_statuses(nvml):
    def status(index):
        count, no_time = ctypes.byref(ctypes.c_uint()), ctypes.c_ulonglong()
        return nvml.nvmlDeviceGetProcessUtilization(handle(nvml, index), None, count, no_time)

    return [status(index) for index in range(3)]


BUSY_IDLE_AND_UNMEASURED = """
gpus:
  - {values: {load: 0.5}, processes: [{}]}
  - {values: {load: 0}, processes: [{}]}
  - {values: {load: 0.5}, mig: [{profile: 1g.10gb}], processes: [{mig_slot: 0}]}
"""


def test_a_process_whose_utilization_is_not_measured_does_not_seem_idle(node):
    node.start_ready(node.scenario(BUSY_IDLE_AND_UNMEASURED))
    node.await_rounds(2)
    assert ask(node, sample_statuses) == [TOO_SMALL, NOT_FOUND, NOT_SUPPORTED]


def cpus_when_bound_and_freed(nvml):
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    freed = nvml.nvmlDeviceClearCpuAffinity(handle(nvml, 0)) or sorted(os.sched_getaffinity(0))
    bound = nvml.nvmlDeviceSetCpuAffinity(handle(nvml, 0)) or sorted(os.sched_getaffinity(0))
    mask = ctypes.c_ulong()
    nvml.nvmlDeviceGetCpuAffinity(handle(nvml, 0), 1, ctypes.byref(mask))
    return bound, freed, [cpu for cpu in freed if mask.value >> cpu & 1]


@pytest.mark.skipif(0 not in os.sched_getaffinity(0), reason="the simulated GPU is near CPU 0")
def test_a_thread_can_be_bound_to_the_cpus_near_a_gpu(node):
    node.start_ready("h100")
    bound, freed, near = ask(node, cpus_when_bound_and_freed)
    assert set(freed) >= os.sched_getaffinity(0)
    assert bound == near


if __name__ == "__main__":
    library = ctypes.CDLL("libnvidia-ml.so.1")
    assert library.nvmlInit_v2() == SUCCESS
    print(json.dumps(globals()[sys.argv[1]](library, *sys.argv[2:])))
