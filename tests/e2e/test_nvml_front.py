"""What nvml.h promises a caller, asked of the NVML front through ctypes."""

import ctypes
import json
import struct
import sys
import time

from harness import needs_plain_build, until

pytestmark = needs_plain_build

NODE = """
every_gpu: {values: {memory_temperature_celsius: 55}}
gpus: [{pci_address: "0000:00:04.0"}, {pci_address: "0000:00:1e.0"}]
"""
SUCCESS, UNINITIALIZED, INVALID_ARGUMENT, NOT_FOUND = 0, 1, 2, 6


def ask(node, question, *arguments):
    """Runs one of the functions below in a process that has the front for its NVML."""
    command = [sys.executable, "-B", __file__, question.__name__, *arguments]
    return json.loads(node.run("compat", "--", *command).stdout)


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


if __name__ == "__main__":
    library = ctypes.CDLL("libnvidia-ml.so.1")
    assert library.nvmlInit_v2() == SUCCESS
    print(json.dumps(globals()[sys.argv[1]](library, *sys.argv[2:])))
