// What the catalogue says of the metrics on any node, for `explain` and for docs/metrics.md.
#pragma once

#include <string>
#include <string_view>

#include "model/catalogue/catalogue.h"

namespace gpuward::cli {

inline constexpr std::size_t kReadableWidth = 100;
inline constexpr std::string_view kPerCore =
    "No vendor exposes the state of single cores or SMs, so there is no per-core figure. The "
    "nearest is sm_active_ratio, the share of SMs that are at work.";
inline constexpr std::string_view kTopologyCollector =
    "NUMA node, CPUs, PCIe paths and linked peers; see `gpuward topology`";

/// Empty if the vendor's GPUs have no source.
std::string SourceOn(Vendor vendor, const MetricInfo& metric);

}  // namespace gpuward::cli
