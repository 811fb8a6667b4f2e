#include "agent/jobs/idle_tracker.h"

#include <algorithm>
#include <array>
#include <vector>

#include "usage/interval_builder.h"

namespace gpuward::agent {
namespace {

// A device's utilization and its processes' cover slightly different periods, so the same work can
// show in the one this much later than in the other.
constexpr std::chrono::seconds kMaxLag{3};

enum class Activity { kUnknown, kIdle, kWorking };

bool VideoEnginesAreBusy(const Readings& readings) {
  using enum Metric;
  return std::ranges::any_of(
      std::array{kEncoderUtilization, kDecoderUtilization, kMediaUtilization},
      [&](Metric metric) { return readings[metric].value_or(0) >= kIdleUtilizationThreshold; });
}

Activity ActivityOf(DeviceRef device) {
  const Readings& readings = device.CurrentReadings();
  const Reading latest = UtilizationIn(readings);
  // The mean includes the work between two rounds.
  const double mean = device.partition ? 0 : device.gpu->sample.mean_utilization.value_or(0);
  if (std::max(latest.value_or(0), mean) >= kIdleUtilizationThreshold ||
      VideoEnginesAreBusy(readings))
    return Activity::kWorking;
  return latest ? Activity::kIdle : Activity::kUnknown;
}

/// Returns what the process's own utilization shows. A zero shows nothing if the driver leaves some
/// of the process's work out: NVML omits video, and books an MPS client's work to the MPS server.
Activity OwnActivityOf(const Process& process, DeviceRef device) {
  if (!process.utilization_ratio) return Activity::kUnknown;
  if (*process.utilization_ratio > 0) return Activity::kWorking;
  const VendorTraits traits = TraitsOf(device.gpu->vendor);
  const bool omits_work =
      process.Has(ContextKind::kMps) ||
      (process.Has(ContextKind::kCompute) && !traits.process_utilization_covers_compute) ||
      (traits.uses_nvml && VideoEnginesAreBusy(device.CurrentReadings()));
  return omits_work ? Activity::kUnknown : Activity::kIdle;
}

}  // namespace

bool IsKnownIdle(DeviceRef device) { return ActivityOf(device) == Activity::kIdle; }

void IdleTracker::Annotate(Node& node) {
  auto earlier = std::exchange(devices_, {});
  for (Gpu& gpu : node.gpus) {
    std::map<std::string_view, std::vector<Process*>> by_partition;
    for (Process& process : gpu.sample.processes)
      by_partition[process.partition_uuid].push_back(&process);

    for (const auto& [uuid, processes] : by_partition) {
      const auto& partitions = gpu.sample.partitions;
      const auto partition = std::ranges::find(partitions, uuid, &Partition::uuid);
      const DeviceRef device{&gpu, partition == partitions.end() ? nullptr : &*partition};
      const std::string key = gpu.identity.uuid + std::string(uuid);
      DeviceState& state = devices_[key] = std::move(earlier[key]);
      if (state.read_at != gpu.sample.read_at) Advance(state, device, processes, node.max_age);
      for (Process* process : processes) {
        const ProcessState& known = state.processes[{process->pid, process->started_at}];
        process->idle_since = state.unexplained_at ? std::nullopt : known.idle_since;
        process->worked_at = known.worked_at;
      }
    }
  }
}

void IdleTracker::Advance(DeviceState& state, DeviceRef device, std::span<Process* const> processes,
                          Time max_gap) {
  const Time now = device.gpu->sample.read_at;
  const bool follows_gap = now - std::exchange(state.read_at, now) > max_gap;
  const Activity of_device = ActivityOf(device);
  const bool is_alone = processes.size() == 1;

  // If the device works and none of several processes accounts for it, any of them may be the
  // cause. Their idle times are withheld while one may still own up, and are then forgotten.
  if (std::ranges::any_of(processes, [](const Process* p) { return p->utilization_ratio > 0; })) {
    state.explained_at = now;
    state.unexplained_at.reset();
  } else if (of_device == Activity::kWorking && !is_alone && !state.unexplained_at &&
             !(state.explained_at >= now - kMaxLag)) {
    state.unexplained_at = now;
  }
  const bool stays_unexplained = state.unexplained_at && now - *state.unexplained_at >= kMaxLag;
  if (stays_unexplained) state.unexplained_at.reset();

  auto earlier = std::exchange(state.processes, {});
  for (const Process* process : processes) {
    Activity activity = OwnActivityOf(*process, device);
    if (of_device == Activity::kWorking && is_alone) activity = Activity::kWorking;
    if (of_device == Activity::kIdle && activity == Activity::kUnknown) activity = Activity::kIdle;
    if (stays_unexplained && activity == Activity::kIdle) activity = Activity::kUnknown;

    const std::pair id(process->pid, process->started_at);
    ProcessState& known = state.processes[id] = earlier[id];
    if (follows_gap) known = {.worked_at = known.worked_at};
    if (activity != Activity::kIdle) {
      known.idle_since.reset();
    } else if (!known.idle_since) {
      known.idle_since = known.was_working ? known.worked_at : now;
    }
    known.was_working = activity == Activity::kWorking;
    if (known.was_working) known.worked_at = now;
  }
}

}  // namespace gpuward::agent
