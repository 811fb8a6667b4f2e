"""Calls every getter of NVIDIA's bindings on each GPU and MIG instance, and prints the answers."""

import contextlib
import ctypes
import inspect
import itertools
import json
import re
import time

import pynvml as nv

# The values to try for a parameter of this name.
ARGUMENTS = {
    "apiType": [0],
    "capability": [0],
    "c_nonce": [bytes(32)],
    "clockType": [0],
    "counter": range(4),
    "counterType": range(2),
    "cpuNumber": [0, 100],
    "cpuSetSize": [4],
    "encoderQueryType": [0],
    "errorType": range(2),
    "fan": [0],
    "gpuInstanceId": [2, 99],
    "id": range(4),
    "index": [0, 1],
    "infoRomObject": range(3),
    "level": [nv.NVML_TOPOLOGY_SINGLE, nv.NVML_TOPOLOGY_NODE, nv.NVML_TOPOLOGY_SYSTEM],
    "link": [0, 1, 7, 17],
    "locationType": range(nv.NVML_MEMORY_LOCATION_COUNT),
    "memoryClockMHz": [2619, 1593],
    "mode": range(3),
    "nodeSetSize": [1],
    "p2pIndex": [0],
    "perfPolicyType": range(6),
    "pid": [1],
    "profile": [0],
    "profileId": [0],
    "pstate": [0],
    "sampling_type": [nv.NVML_GPU_UTILIZATION_SAMPLES],
    "scope": [nv.NVML_AFFINITY_SCOPE_NODE],
    "sensor": [0],
    "sensorindex": [0],
    "sourceFilter": range(2),
    "threshold": range(7),
    "timeStamp": [0],
    "type": range(4),
    "version": [nv.nvmlProcessDetailList_v1],
}

# The getters that fill a struct of the caller's, with the struct and its version.
STRUCTS = {
    "nvmlDeviceGetCapabilities": (nv.c_nvmlDeviceCapabilities_v1_t, nv.nvmlDeviceCapabilities_v1),
    "nvmlDeviceGetGpuFabricInfo": (nv.c_nvmlGpuFabricInfo_t, None),
    "nvmlDeviceGetGpuFabricInfoV": (nv.c_nvmlGpuFabricInfo_v3_t, nv.nvmlGpuFabricInfo_v3),
    "nvmlDeviceGetPciInfoExt": (nv.nvmlPciInfoExt_v1_t, nv.nvmlPciInfoExt_v1),
    "nvmlDeviceGetPlatformInfo": (nv.c_nvmlPlatformInfo_v2_t, nv.nvmlPlatformInfo_v2),
    "nvmlDeviceGetSramEccErrorStatus": (
        nv.c_nvmlEccSramErrorStatus_v1_t,
        nv.nvmlEccSramErrorStatus_v1,
    ),
}
GETTER = re.compile(r"nvml(Device|System)(Get|Is|Validate|OnSame)(?!HandleBy|FieldValues)\w+")
TIMES = {"timeStamp", "referenceTime"}
FIELD_MEMBERS = ["dVal", "uiVal", "ulVal", "ullVal", "sllVal", "siVal"]


def plain(value):
    """Turns what the bindings return into JSON, with a device's UUID for its handle."""
    if isinstance(value, nv.c_nvmlDevice_t):
        return nv.nvmlDeviceGetUUID(value)
    if isinstance(value, nv.c_nvmlGpuInstance_t):
        return plain(nv.nvmlGpuInstanceGetInfo(value))
    if isinstance(value, nv.c_nvmlValue_t):
        return value.uiVal
    if isinstance(value, ctypes.Structure):
        # The bindings would decode each array of bytes as text.
        value = {
            name: ctypes.Structure.__getattribute__(value, name) for name, *_ in value._fields_
        }
    if isinstance(value, nv.nvmlFriendlyObject):
        value = vars(value)
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items() if key not in TIMES}
    if isinstance(value, (list, tuple, ctypes.Array)):
        return [plain(each) for each in value]
    return value.decode("latin-1") if isinstance(value, bytes) else getattr(value, "value", value)


def answer(function, *arguments):
    try:
        return plain(function(*arguments))
    except nv.NVMLLibraryMismatchError:
        return "!FunctionNotFound"
    except nv.NVMLError as error:
        return f"!{type(error).__name__.removeprefix('NVMLError_')}"


def fill(name, device):
    kind, version = STRUCTS[name]
    struct = kind()
    struct.version = version
    nv._nvmlCheckReturn(getattr(nv, name)(device, ctypes.byref(struct)) or nv.NVML_SUCCESS)
    return struct


def field(device, number, scope):
    (read,) = nv.nvmlDeviceGetFieldValues(device, [(number, scope)])
    nv._nvmlCheckReturn(read.nvmlReturn)
    return getattr(read.value, FIELD_MEMBERS[read.valueType])


def call_with_c_buffer(name, device):
    """For the getters of other structs. None of them has data, so any buffer will do."""
    return nv._nvmlCheckReturn(
        nv._nvmlGetFunctionPointer(name)(device, ctypes.create_string_buffer(1 << 16))
    )


def gpm_metrics(take_sample, *arguments):
    query = nv.c_nvmlGpmMetricsGet_t(version=nv.NVML_GPM_METRICS_GET_VERSION, numMetrics=61)
    metrics = query.metrics[: query.numMetrics]
    for number, metric in enumerate(metrics, 1):
        metric.metricId = number
    query.sample1 = take_sample(*arguments, nv.nvmlGpmSampleAlloc())
    time.sleep(0.11)  # NVML needs 100 ms between two samples.
    query.sample2 = take_sample(*arguments, nv.nvmlGpmSampleAlloc())
    nv.nvmlGpmMetricsGet(query)
    nv.nvmlGpmSampleFree(query.sample1)
    nv.nvmlGpmSampleFree(query.sample2)
    return {each.metricId: round(each.value) for each in metrics if each.nvmlReturn == 0}


def found_by_names(gpu):
    uuid = nv.nvmlDeviceGetUUID(gpu)
    digits = bytes.fromhex(uuid.removeprefix("GPU-").replace("-", ""))
    return [
        nv.nvmlDeviceGetHandleBySerial(nv.nvmlDeviceGetSerial(gpu)),
        nv.nvmlDeviceGetHandleByUUIDV(uuid.encode(), nv.NVML_UUID_TYPE_ASCII),
        nv.nvmlDeviceGetHandleByUUIDV(digits, nv.NVML_UUID_TYPE_BINARY),
    ]


def answers_of(device, peer):
    found = {}
    for name, function in vars(nv).items():
        if not GETTER.fullmatch(name) or "Vgpu" in name.replace("HostVgpu", ""):
            continue
        parameters = inspect.signature(function).parameters.values()
        required = [each.name for each in parameters if each.default is each.empty]
        takes_device = name.startswith("nvmlDevice") and bool(required)
        choices = [ARGUMENTS.get(each) for each in required[takes_device:]]
        leading = [device] * takes_device
        if len(required) > 1 and required[1] in ("handle2", "device2"):
            leading, choices = [device, peer], choices[1:]
        if name in STRUCTS:
            found[name] = answer(fill, name, device)
        elif None in choices:
            found[name] = answer(call_with_c_buffer, name, device)
        else:
            for rest in itertools.product(*choices):
                call = " ".join([name, *(str(each) for each in rest if isinstance(each, int))])
                found[call] = answer(function, *leading, *rest)
    for name, number in vars(nv).items():
        if name.startswith("NVML_FI_") and name != "NVML_FI_MAX":
            for scope in range(3):
                found[f"{name} {scope}"] = answer(field, device, number, scope)
    return found


nv.nvmlInit()
gpus = [nv.nvmlDeviceGetHandleByIndex(i) for i in range(nv.nvmlDeviceGetCount())]
answers = {"gpu": answers_of(gpus[0], gpus[-1])}
answers["gpu"] |= {
    "nvmlDeviceGetHandleBy": answer(found_by_names, gpus[-1]),
    "nvmlGpmQueryDeviceSupport": answer(nv.nvmlGpmQueryDeviceSupport, gpus[0]),
    "nvmlGpmSampleGet": answer(gpm_metrics, nv.nvmlGpmSampleGet, gpus[0]),
    "nvmlGpmMigSampleGet": answer(gpm_metrics, nv.nvmlGpmMigSampleGet, gpus[0], 2),
}
with contextlib.suppress(nv.NVMLError):
    answers["instance"] = answers_of(nv.nvmlDeviceGetMigDeviceHandleByIndex(gpus[0], 0), gpus[-1])
print(json.dumps(answers))
