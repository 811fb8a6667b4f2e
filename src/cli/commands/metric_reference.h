// Descriptions of metrics that hold on any node. `explain` and docs/metrics.md share them.
#pragma once

#include <string>
#include <string_view>

#include "model/catalogue/catalogue.h"

namespace gpuward::cli {

inline constexpr std::size_t kReadableWidth = 100;
inline constexpr std::string_view kPerCoreNote =
    "No vendor exposes the state of single cores or SMs, so there is no per-core figure. The "
    "nearest metric is sm_active_ratio, which is the share of SMs that are busy.";
inline constexpr std::string_view kTopologyCollectorNote =
    "Reads each GPU's NUMA node, CPUs, PCIe paths and links; see `gpuward topology`";

/// Describes how the vendor's GPUs measure the metric. Returns an empty string if they cannot.
std::string DescribeSources(Vendor vendor, const MetricInfo& metric);

}  // namespace gpuward::cli
