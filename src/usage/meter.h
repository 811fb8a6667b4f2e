// Adds up somebody's use of GPUs that others may be using too.
#pragma once

#include <functional>

#include "usage/interval_builder.h"
#include "usage/summary.h"

namespace gpuward {

/// Whose use is being added up.
struct Attribution {
  /// 1 for a process of theirs, 0 for another's, and 1/n for one that could be any of n parties'.
  std::function<double(const Process&)> in;
  /// Their part of the energy that is used while the device has no process that can be listed.
  double in_idle_time = 0;
  /// Whether to count their processes' memory even while nobody else is there.
  bool always_by_process = false;
};

UsageAccount AccountFor(DeviceRef device);

/// The summary's account for the device, which is added in its place if there is none.
UsageAccount& OpenAccount(UsageSummary& summary, UsageAccount blank);
UsageAccount& OpenAccount(UsageSummary& summary, const DeviceInterval& device);

/// Their part of the energy of a slice that has been divided: the shares of their processes, and
/// their part of the idle time.
double FractionOfEnergy(const DeviceInterval& device, const Attribution& attribution);

/// Adds that fraction of the slice's energy. While nobody else is there they get the device's other
/// readings too, and otherwise their processes' memory and utilization.
void Charge(UsageSummary& summary, const DeviceInterval& device, const Attribution& attribution,
            double fraction);

/// The account's use as it is reported. A figure that cannot be had apart from others' is left out
/// once a tenth of the time lacks it: the rest is mostly the idle time before and after the work.
Usage ReportedUsage(const UsageAccount& account);

/// Whether an account of the whole GPU already holds what this partition's does.
bool IsWithinAnother(const UsageSummary& summary, const UsageAccount& account);

/// A partition counts by its size.
double GpuHours(const UsageSummary& summary);

/// Of one GPU, or of all. None if no account knows it.
std::optional<double> EnergyOf(const UsageSummary& summary, std::string_view gpu_uuid = {});

/// The share of the summary's time that has readings.
double Coverage(const UsageSummary& summary, const UsageAccount& account);

}  // namespace gpuward
