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
  /// Their part of a GPU that has no process, or none that can be listed.
  double by_default = 1;
  /// Whether to count their processes' memory even while nobody else is there.
  bool always_by_process = false;
};

Account AccountFor(const Gpu& gpu, const Partition* partition = nullptr);

/// The summary's account for the device, which is added in its place if there is none.
Account& OpenAccount(Summary& summary, Account blank);
Account& OpenAccount(Summary& summary, const DeviceSlice& device);

/// While the device is theirs alone, all of the slice counts. Otherwise they get their processes'
/// memory and utilization, and the part of the energy that is their part of the utilization, or
/// failing that of the memory. So the parts of all parties add up to the whole.
void Charge(Summary& summary, const DeviceSlice& device, const Stake& stake);

/// The account's use as it is reported. A figure that cannot be had apart from others' is left out
/// once a tenth of the time lacks it: the rest is mostly the idle time before and after the work.
Usage ReportedUsage(const Account& account);

/// Adds the event if it is a fault that struck them: the hardware's on one of their devices, or an
/// application's that is not known to be another's.
void ChargeFault(Summary& summary, const Event& event, const Stake& stake);

/// Whether an account of the whole GPU already holds what this partition's does.
bool IsWithinAnother(const Summary& summary, const Account& account);

/// A partition counts by its size.
double GpuHours(const Summary& summary);

/// Of one GPU, or of all. None if no account knows it.
std::optional<double> EnergyOf(const Summary& summary, std::string_view gpu_uuid = {});

/// The share of the summary's time that has readings.
double Coverage(const Summary& summary, const Account& account);

}  // namespace gpuward
