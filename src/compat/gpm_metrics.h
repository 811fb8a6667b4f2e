// The metrics of NVML's GPU Performance Monitoring (GPM) that the fronts can serve.
#pragma once

#include <array>

#include "model/catalogue/metric.h"
#include "nvml/types.h"

namespace gpuward::compat {

struct GpmMetricRow {
  nvml::GpmMetricId id;
  Metric metric;
  const char* name;  ///< The name of the metric's column in `nvidia-smi dmon`.
  bool is_rate = false;

  /// Returns the factor from the metric's unit to GPM's, which is MiB/s or percent.
  constexpr double Scale() const { return is_rate ? 1.0 / (1 << 20) : 100; }
};

inline constexpr auto kGpmMetrics = std::to_array<GpmMetricRow>({
    {nvml::GpmMetricId::kGraphics, Metric::kEngineActive, "gract"},
    {nvml::GpmMetricId::kSm, Metric::kSmActive, "smutil"},
    {nvml::GpmMetricId::kSmOccupancy, Metric::kSmOccupancy, "smocc"},
    {nvml::GpmMetricId::kInteger, Metric::kIntegerActive, "intutil"},
    {nvml::GpmMetricId::kAnyTensor, Metric::kTensorActive, "mmaact"},
    {nvml::GpmMetricId::kDfmaTensor, Metric::kTensorDoubleActive, "dfmat"},
    {nvml::GpmMetricId::kHmmaTensor, Metric::kTensorHalfActive, "hmmat"},
    {nvml::GpmMetricId::kImmaTensor, Metric::kTensorIntegerActive, "immat"},
    {nvml::GpmMetricId::kDram, Metric::kDramActive, "dram"},
    {nvml::GpmMetricId::kFp64, Metric::kFp64Active, "fp64"},
    {nvml::GpmMetricId::kFp32, Metric::kFp32Active, "fp32"},
    {nvml::GpmMetricId::kFp16, Metric::kFp16Active, "fp16"},
    {nvml::GpmMetricId::kPcieTx, Metric::kPcieTx, "pcitx", true},
    {nvml::GpmMetricId::kPcieRx, Metric::kPcieRx, "pcirx", true},
    {nvml::GpmMetricId::kLinkRx, Metric::kLinkRx, "nvlrx", true},
    {nvml::GpmMetricId::kLinkTx, Metric::kLinkTx, "nvltx", true},
});

}  // namespace gpuward::compat
