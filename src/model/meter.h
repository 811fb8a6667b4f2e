// Adds up somebody's use of GPUs that others may be using too.
#pragma once

#include <functional>

#include "model/slicer.h"
#include "model/summary.h"

namespace gpuward {

/// Whose use is being added up.
struct Stake {
  /// 1 for a process of theirs, 0 for another's, and 1/n for one that could be any of n parties'.
  std::function<double(const Process&)> in;
  /// Their part of the energy that is used while the device has no process that can be listed.
  double in_idle_time = 0;
  /// Whether to count their processes' memory even while nobody else is there.
  bool always_by_process = false;
};

Account AccountFor(const Gpu& gpu, const Partition* partition = nullptr);

/// The summary's account for the device, which is added in its place if there is none.
Account& OpenAccount(Summary& summary, Account blank);
Account& OpenAccount(Summary& summary, const DeviceSlice& device);

/// Their part of the energy of a slice that has been divided: the shares of their processes, and
/// their part of the idle time.
double FractionOfEnergy(const DeviceSlice& device, const Stake& stake);

/// Adds that fraction of the slice's energy. While nobody else is there they get the device's other
/// readings too, and otherwise their processes' memory and utilization.
void Charge(Summary& summary, const DeviceSlice& device, const Stake& stake, double fraction);

/// The account's use as it is reported. A figure that cannot be had apart from others' is left out
/// once a tenth of the time lacks it: the rest is mostly the idle time before and after the work.
Usage ReportedUsage(const Account& account);

/// Whether an account of the whole GPU already holds what this partition's does.
bool IsWithinAnother(const Summary& summary, const Account& account);

/// A partition counts by its size.
double GpuHours(const Summary& summary);

/// Of one GPU, or of all. None if no account knows it.
std::optional<double> EnergyOf(const Summary& summary, std::string_view gpu_uuid = {});

/// The share of the summary's time that has readings.
double Coverage(const Summary& summary, const Account& account);

}  // namespace gpuward
