#include "host/load_meter.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "host/cgroup_limits.h"
#include "host/procfs.h"

namespace gpuward {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;
constexpr std::uint64_t kMaxCpus = 1 << 14;

/// Adds the CPUs on which a process may run. `status` is the text of /proc/PID/status.
void AddAllowedCpus(std::string_view status, std::set<std::uint64_t>& cpus) {
  constexpr std::string_view kLabel = "Cpus_allowed_list:";
  const std::size_t at = status.rfind(kLabel);
  if (at == std::string_view::npos) return;
  status.remove_prefix(at + kLabel.size());
  for (const std::string_view range : Split(status.substr(0, status.find('\n')), ',')) {
    const std::vector<std::string_view> ends = Split(range, '-');
    const std::uint64_t last = std::min(ParseUnsigned(ends.back()).value_or(0), kMaxCpus);
    for (auto cpu = ParseUnsigned(ends.front()).value_or(kMaxCpus); cpu <= last; ++cpu)
      cpus.insert(cpu);
  }
}

/// Returns NaN if the counter is missing, or has fallen because a process has left the group.
double RateOf(double before, double now, double seconds) {
  return now >= before ? (now - before) / seconds : NAN;
}

}  // namespace

// Each of a job's tasks can have CPUs and a cgroup of its own. The limits add up, and the worst
// throttling or waiting holds up the whole job.
double LoadMeter::ReadLimits(Counters& counters, bool has_own_cgroups) const {
  std::set<std::uint64_t> cpus;
  std::set<std::string> cgroups;
  for (const std::uint32_t pid : counters.roots) {
    const std::string directory = fmt::format("{}/{}", proc_root_, pid);
    AddAllowedCpus(ReadFile(directory + "/status", kMaxFileBytes).value_or(""), cpus);
    cgroups.insert(ReadFile(directory + "/cgroup", kMaxFileBytes).value_or(""));
  }
  std::map<std::string, double> quotas;
  bool all_have_quotas = true;
  for (const std::string& cgroup : cgroups) {
    const std::optional<CpuQuota> quota = ReadCpuQuota(cgroup_mount_, cgroup);
    all_have_quotas = all_have_quotas && quota;
    if (quota) {
      quotas[quota->directory] = quota->cores;
      counters.throttled_seconds = std::fmax(counters.throttled_seconds, quota->throttled_seconds);
    }
    if (const auto pressure =
            has_own_cgroups ? ReadIoPressure(cgroup_mount_, cgroup) : std::nullopt)
      counters.io_pressure_seconds = std::fmax(counters.io_pressure_seconds, *pressure);
  }
  double quota_cores = all_have_quotas ? 0 : NAN;
  for (const double cores : quotas | std::views::values) quota_cores += cores;
  return std::fmin(quota_cores, cpus.empty() ? NAN : static_cast<double>(cpus.size()));
}

std::optional<ProcessLoad> LoadMeter::Read(std::vector<std::uint32_t> roots,
                                           const ProcessParents& parents, bool has_own_cgroups,
                                           std::chrono::nanoseconds now) {
  std::ranges::sort(roots);
  roots.erase(std::ranges::unique(roots).begin(), roots.end());
  Counters counters{std::move(roots), now};
  bool has_process = false;
  bool waits_for_io = false;
  for (const std::uint32_t pid : parents.FamilyOf(counters.roots)) {
    const std::string directory = fmt::format("{}/{}", proc_root_, pid);
    const std::optional<ProcessStat> stat = ReadProcessStat(directory);
    if (!stat) continue;
    has_process = true;
    waits_for_io = waits_for_io || stat->waits_for_io;
    counters.cpu_seconds += Seconds(stat->cpu_time + stat->reaped_cpu_time);
    const std::string io = ReadFile(directory + "/io", kMaxFileBytes).value_or("");
    for (const std::string_view label : {"rchar:", "wchar:"}) {
      if (const auto bytes = ValueAfter(io, label))
        counters.io_bytes = std::fmax(counters.io_bytes, 0) + *bytes;
    }
  }
  if (!has_process) {
    last_.reset();
    return std::nullopt;
  }
  const double limit_cores = ReadLimits(counters, has_own_cgroups);
  const std::optional<Counters> before = std::exchange(last_, counters);
  if (!before || before->roots != counters.roots || now <= before->read_at ||
      counters.cpu_seconds < before->cpu_seconds)
    return std::nullopt;
  const double seconds = Seconds(now - before->read_at);
  const auto rate = [&](double Counters::* counter) {
    return RateOf((*before).*counter, counters.*counter, seconds);
  };
  // The cgroup's I/O pressure misses waits for network file systems. The processes' states show
  // those.
  return ProcessLoad{
      .seconds = seconds,
      .cpu_cores = rate(&Counters::cpu_seconds),
      .limit_cores = limit_cores,
      .throttled_ratio = std::min(rate(&Counters::throttled_seconds), 1.0),
      .io_wait_ratio =
          std::min(std::fmax(rate(&Counters::io_pressure_seconds), waits_for_io ? 1 : 0), 1.0),
      .io_bytes_per_second = rate(&Counters::io_bytes)};
}

}  // namespace gpuward
