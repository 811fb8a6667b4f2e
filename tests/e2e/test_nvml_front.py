"""What nvml.h promises a caller, asked of the NVML front through ctypes."""

import ctypes
import json
import shutil
import struct
import sys
import time
from ctypes.util import find_library

import pytest
from builds import needs_release_build
from harness import BUILD, FRONTS, until

pytestmark = needs_release_build


NODE = """
every_gpu: {values: {memory_temperature_celsius: 55}}
gpus: [{pci_address: "0000:00:04.0"}, {pci_address: "0000:00:1e.0"}]
"""
SUCCESS, UNINITIALIZED, INVALID_ARGUMENT, NO_PERMISSION, NOT_FOUND, TOO_SMALL = 0, 1, 2, 4, 6, 7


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


if __name__ == "__main__":
    library = ctypes.CDLL("libnvidia-ml.so.1")
    assert library.nvmlInit_v2() == SUCCESS
    print(json.dumps(globals()[sys.argv[1]](library, *sys.argv[2:])))
