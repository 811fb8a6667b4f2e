"""Prints what NVIDIA's own bindings read, under gpuward's names."""

import contextlib
import json
import time

import pynvml as nv


def memory(handle):
    try:
        info = nv.nvmlDeviceGetMemoryInfo(handle, nv.nvmlMemory_v2)
    except nv.NVMLError_FunctionNotFound:
        info = nv.nvmlDeviceGetMemoryInfo(handle)
    return info


def field(handle, number):
    (answer,) = nv.nvmlDeviceGetFieldValues(handle, [number])
    if answer.nvmlReturn != nv.NVML_SUCCESS:
        raise nv.NVMLError(answer.nvmlReturn)
    return answer.value.uiVal


def gpm(handle, metric):
    query = nv.c_nvmlGpmMetricsGet_t()
    query.version = nv.NVML_GPM_METRICS_GET_VERSION
    query.numMetrics = 1
    query.metrics[0].metricId = metric
    query.sample1 = nv.nvmlGpmSampleGet(handle, nv.nvmlGpmSampleAlloc())
    time.sleep(0.11)
    query.sample2 = nv.nvmlGpmSampleGet(handle, nv.nvmlGpmSampleAlloc())
    return nv.nvmlGpmMetricsGet(query).metrics[0].value


def fastest_fan(handle):
    fans = range(nv.nvmlDeviceGetNumFans(handle) or 1)
    return max(nv.nvmlDeviceGetFanSpeed_v2(handle, fan) for fan in fans)


READERS = {
    "utilization_ratio": lambda h: nv.nvmlDeviceGetUtilizationRates(h).gpu / 100,
    "memory_busy_ratio": lambda h: nv.nvmlDeviceGetUtilizationRates(h).memory / 100,
    "encoder_utilization_ratio": lambda h: nv.nvmlDeviceGetEncoderUtilization(h)[0] / 100,
    "memory_used_bytes": lambda h: memory(h).used,
    "memory_free_bytes": lambda h: memory(h).free,
    "memory_total_bytes": lambda h: memory(h).total,
    "temperature_celsius": lambda h: nv.nvmlDeviceGetTemperature(h, nv.NVML_TEMPERATURE_GPU),
    "memory_temperature_celsius": lambda h: field(h, nv.NVML_FI_DEV_MEMORY_TEMP),
    "power_watts": lambda h: nv.nvmlDeviceGetPowerUsage(h) / 1000,
    "power_limit_watts": lambda h: nv.nvmlDeviceGetEnforcedPowerLimit(h) / 1000,
    "core_clock_hertz": lambda h: nv.nvmlDeviceGetClockInfo(h, nv.NVML_CLOCK_SM) * 1e6,
    "memory_clock_hertz": lambda h: nv.nvmlDeviceGetClockInfo(h, nv.NVML_CLOCK_MEM) * 1e6,
    "performance_state": nv.nvmlDeviceGetPerformanceState,
    "fan_speed_ratio": lambda h: fastest_fan(h) / 100,
    "ecc_enabled": nv.nvmlDeviceGetCurrentEccMode,
    "retired_corrected_pages": lambda h: field(h, nv.NVML_FI_DEV_RETIRED_SBE),
    "pcie_lanes": nv.nvmlDeviceGetCurrPcieLinkWidth,
    "sm_active_ratio": lambda h: gpm(h, nv.NVML_GPM_METRIC_SM_UTIL) / 100,
}


def instances(handle):
    found = []
    for slot in range(nv.nvmlDeviceGetMaxMigDeviceCount(handle)):
        with contextlib.suppress(nv.NVMLError_NotFound):
            mig = nv.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot)
            found.append(
                [nv.nvmlDeviceGetUUID(mig), nv.nvmlDeviceGetGpuInstanceId(mig), memory(mig).used]
            )
    return found


def describe(handle):
    metrics = {}
    for key, read in READERS.items():
        metrics[key] = None
        with contextlib.suppress(nv.NVMLError):
            metrics[key] = read(handle)
    return {
        "uuid": nv.nvmlDeviceGetUUID(handle),
        "name": nv.nvmlDeviceGetName(handle),
        "minor": nv.nvmlDeviceGetMinorNumber(handle),
        "pci_address": nv.nvmlDeviceGetPciInfo(handle).busId[4:].lower(),
        "metrics": metrics,
        "partitions": instances(handle),
    }


nv.nvmlInit()
print(
    json.dumps([describe(nv.nvmlDeviceGetHandleByIndex(i)) for i in range(nv.nvmlDeviceGetCount())])
)
nv.nvmlShutdown()
