// Charges GPU use to one consumer, such as a job or a command, on devices that others may be using
// at the same time. These functions do no I/O.
#pragma once

#include <functional>

#include "usage/interval_builder.h"
#include "usage/summary.h"

namespace gpuward {

/// Says which processes, and how much of the idle time, belong to the consumer that is being
/// charged.
struct Attribution {
  /// Returns 1 for the consumer's own process, 0 for somebody else's, and 1/n for a process that
  /// could belong to any of n consumers.
  std::function<double(const Process&)> share_of;
  /// The consumer's share of the energy that is used while the device has no process.
  double idle_share = 0;
  /// Whether to count only the memory of the consumer's processes, even on an unshared device.
  bool always_by_process = false;
};

/// Returns an account that names the device and has no use yet.
UsageAccount AccountFor(DeviceRef device);

/// Returns the summary's account for the device. A missing account is first inserted in index
/// order.
UsageAccount& OpenAccount(UsageSummary& summary, UsageAccount new_account);
UsageAccount& OpenAccount(UsageSummary& summary, const DeviceInterval& device);

/// Returns the consumer's fraction of the interval's energy: the shares of the consumer's
/// processes, plus the consumer's share of the idle time. The interval's `shares` must already be
/// filled in.
double FractionOfEnergy(const DeviceInterval& device, const Attribution& attribution);

/// Adds the interval to the account, with only `fraction` of its energy. A consumer that has the
/// device to itself is charged the device's memory and utilization. On a shared device, the
/// consumer is charged the memory and utilization of its own processes. Returns what was added.
Interval Charge(UsageAccount& account, const DeviceInterval& device, const Attribution& attribution,
                double fraction);
/// Does the same with the summary's account for the device.
void Charge(UsageSummary& summary, const DeviceInterval& device, const Attribution& attribution,
            double fraction);

/// Returns the account's use for a report. Some activity metrics cannot be measured for one
/// consumer on a shared device. Such a metric is left out if sharing hid it for over a tenth of the
/// time, because the remaining values would come mostly from the idle time before and after the
/// work.
Usage ReportedUsage(const UsageAccount& account);

/// Whether the account is for a partition whose whole GPU also has an account in the summary. A
/// total must skip such an account, or it would count the partition twice.
bool IsIncludedInWholeGpu(const UsageSummary& summary, const UsageAccount& account);

/// Returns how much of the summary's time the account's device was held.
double HeldSeconds(const UsageSummary& summary, const UsageAccount& account);

/// Returns the summary's total of GPU-hours. A partition counts as the fraction of its GPU that it
/// makes up.
double GpuHours(const UsageSummary& summary);

/// Returns how many of the GPU-hours were measured as idle. Returns nothing if no utilization was
/// measured.
std::optional<double> IdleGpuHours(const UsageSummary& summary);

/// Returns the joules used on one GPU, or on all GPUs if `gpu_uuid` is empty. Returns nothing if no
/// account has a figure for energy.
std::optional<double> EnergyOf(const UsageSummary& summary, std::string_view gpu_uuid = {});

/// Returns the fraction of `HeldSeconds` for which the account has readings.
double Coverage(const UsageSummary& summary, const UsageAccount& account);

}  // namespace gpuward
