#include "probe/nvidia/processes.h"

#include <algorithm>
#include <tuple>

namespace gpuward::probe::nvidia {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kFirstGuess = 64;
constexpr unsigned kMaxEntries = 16384;
constexpr int kMaxAttempts = 4;

// The driver samples at least once a second, so a longer gap means that all processes are idle.
constexpr auto kMaxSamplePeriod = 1500ms;

/// Calls `list(entries, &count)` with a larger buffer until all entries fit. The list can grow
/// between calls.
template <typename Entry, typename Lister>
NvmlResult<std::vector<Entry>> ListGrowing(Lister list) {
  unsigned room = kFirstGuess;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    // The buffer is twice the declared size, because early R535 drivers write entries that are a
    // third too large.
    std::vector<Entry> entries(std::size_t{2} * room);
    unsigned count = room;
    const Return status = list(entries.data(), &count);
    if (status == Return::kSuccess) {
      entries.resize(std::min(count, room));
      return entries;
    }
    if (status != Return::kInsufficientSize || room == kMaxEntries) return std::unexpected(status);
    room = std::min(std::max(count, room), kMaxEntries - kFirstGuess) + kFirstGuess;
  }
  return std::unexpected(Return::kInsufficientSize);
}

NvmlResult<std::vector<ProcessInfo>> List(const NvmlLibrary& nvml, Device device,
                                          ContextKind kind) {
  const std::array versions{
      std::tuple(nvml.DeviceGetComputeRunningProcesses, nvml.DeviceGetComputeRunningProcesses_v2,
                 nvml.DeviceGetComputeRunningProcesses_v3),
      std::tuple(nvml.DeviceGetGraphicsRunningProcesses, nvml.DeviceGetGraphicsRunningProcesses_v2,
                 nvml.DeviceGetGraphicsRunningProcesses_v3),
      std::tuple(nvml.DeviceGetMPSComputeRunningProcesses,
                 nvml.DeviceGetMPSComputeRunningProcesses_v2,
                 nvml.DeviceGetMPSComputeRunningProcesses_v3)};
  const auto& [v1, v2, v3] = versions[static_cast<std::size_t>(kind)];

  // Version 2 is preferred to version 3. It has the same data, and its entry size has never
  // changed.
  if (const auto& call = v2.address ? v2 : v3; call.address) {
    return ListGrowing<ProcessInfo>(
        [&](auto* out, auto* count) { return call(device, count, out); });
  }
  const auto old =
      ListGrowing<ProcessInfoV1>([&](auto* out, auto* count) { return v1(device, count, out); });
  if (!old) return std::unexpected(old.error());
  std::vector<ProcessInfo> entries;
  for (const ProcessInfoV1& entry : *old) {
    entries.push_back({entry.pid, entry.used_memory, kNoInstance, kNoInstance});
  }
  return entries;
}

}  // namespace

std::vector<Process> ProcessLists::Read(const NvmlLibrary& nvml, Device device,
                                        const RoundPlan& round, Readings& readings) {
  if (!round.Enabled(Collector::kProcesses)) return {};
  std::map<unsigned, Process> merged;
  std::optional<Return> failure;
  for (const ContextKind kind : kAllValues<ContextKind>) {
    const bool compute = kind == ContextKind::kCompute;
    auto& list = lists_[static_cast<std::size_t>(kind)];
    const bool unsupported = list && !*list && MissingFor(list->error()) == Missing::kNotSupported;
    const ReadPace pace = unsupported ? ReadPace::kEveryMinute : ReadPace::kEvery5Seconds;
    if (compute || !list || round.Due(Collector::kProcesses, pace)) list = List(nvml, device, kind);
    if (!*list) {
      // A GPU without graphics or MPS has no such processes. Any other failure makes the count
      // unknown.
      if (compute || MissingFor(list->error()) == Missing::kError) failure = list->error();
      continue;
    }
    for (const ProcessInfo& entry : **list) {
      Process& process = merged[entry.pid];
      process.pid = entry.pid;
      process.contexts |= Process::Bit(kind);
      // Each list reports all of the process's memory. The first list is the most recent.
      if (!process.memory_used_bytes && entry.used_memory != kNotAvailable) {
        process.memory_used_bytes = static_cast<double>(entry.used_memory);
      }
    }
  }
  readings[Metric::kRunningProcesses] = failure ? AbsentFor(*failure) : Reading(merged.size());

  std::vector<Process> processes;
  processes.reserve(merged.size());
  for (auto& [pid, process] : merged) processes.push_back(std::move(process));
  return processes;
}

void ProcessUtilization::Fill(const NvmlLibrary& nvml, Device device, std::chrono::nanoseconds now,
                              std::vector<Process>& processes) {
  if (processes.empty() || now < retry_at_) return;
  // Timestamps are wall-clock microseconds. Asking from 0 would return the whole old buffer. After
  // the clock is set back, asking from the newest sample would return nothing.
  const auto wall = std::chrono::system_clock::now().time_since_epoch();
  const Uint64 since =
      std::clamp<Uint64>(newest_sample_, (wall - kMaxSamplePeriod) / 1us, wall / 1us);
  const auto samples = ListGrowing<ProcessSample>([&](auto* out, auto* count) {
    return nvml.DeviceGetProcessUtilization(device, out, count, since);
  });
  if (!samples && samples.error() == Return::kNotSupported) retry_at_ = now + 1min;
  if (!samples && samples.error() != Return::kNotFound) return;

  if (samples || now - last_sample_at_ > kMaxSamplePeriod) shares_.clear();
  if (samples) {
    std::vector<ProcessSample> in_order = *samples;
    std::ranges::sort(in_order, {}, &ProcessSample::timestamp);
    for (const ProcessSample& sample : in_order) {
      if (sample.sm <= 100) shares_[sample.pid] = sample;
      newest_sample_ = sample.timestamp;
    }
    last_sample_at_ = now;
  }
  // A process that did nothing has no sample.
  const auto ratio = [](unsigned percent) {
    return percent <= 100 ? std::optional(percent / 100.0) : std::nullopt;
  };
  for (Process& process : processes) {
    const ProcessSample& share = shares_[process.pid];
    process.utilization_ratio = ratio(share.sm);
    process.memory_busy_ratio = ratio(share.memory);
    process.encoder_ratio = ratio(share.encoder);
    process.decoder_ratio = ratio(share.decoder);
  }
}

}  // namespace gpuward::probe::nvidia
