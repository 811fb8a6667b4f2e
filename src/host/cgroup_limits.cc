#include "host/cgroup_limits.h"

#include <algorithm>

#include "base/text/strings.h"
#include "host/procfs.h"
#include "host/sysfs.h"

namespace gpuward {
namespace {

/// Returns the process's path in the hierarchy that has the controller. An empty controller stands
/// for the hierarchy of cgroups v2.
std::optional<std::string> PathIn(std::string_view cgroups, std::string_view controller) {
  for (const std::string_view line : Split(cgroups, '\n')) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(":/");
    if (second == std::string_view::npos || second == first) continue;
    const std::string_view path = line.substr(second + 1);
    // A cgroup outside the reader's own cgroup namespace has a path that starts like this.
    if (path.starts_with("/..")) continue;
    if (std::ranges::count(Split(line.substr(first + 1, second - first - 1), ','), controller) > 0)
      return std::string(path);
  }
  return std::nullopt;
}

std::optional<CpuQuota> QuotaOf(const std::string& directory, bool is_v1) {
  const std::string text = is_v1 ? ReadAttribute(directory + "/cpu.cfs_quota_us") + " " +
                                       ReadAttribute(directory + "/cpu.cfs_period_us")
                                 : ReadAttribute(directory + "/cpu.max");
  const std::vector<std::string_view> fields = Split(text, ' ');
  const double quota_us = ParseNumber(fields.front()).value_or(0);
  const double period_us = ParseNumber(fields.back()).value_or(0);
  if (quota_us <= 0 || period_us <= 0) return std::nullopt;
  const auto periods = ValueAfter(ReadAttribute(directory + "/cpu.stat"), "nr_throttled ");
  return CpuQuota{directory, quota_us / period_us, periods.value_or(0) * period_us / 1e6};
}

}  // namespace

std::optional<CpuQuota> ReadCpuQuota(const std::string& mount, std::string_view cgroups) {
  const std::optional<std::string> v1_path = PathIn(cgroups, "cpu");
  std::optional<std::string> path = v1_path ? v1_path : PathIn(cgroups, "");
  if (!path) return std::nullopt;
  std::optional<CpuQuota> tightest;
  for (;; path->resize(path->rfind('/'))) {
    auto quota = QuotaOf(mount + (v1_path ? "/cpu" : "") + *path, v1_path.has_value());
    if (quota && (!tightest || quota->cores < tightest->cores)) tightest = std::move(quota);
    if (path->empty()) return tightest;
  }
}

std::optional<double> ReadIoPressure(const std::string& mount, std::string_view cgroups) {
  const std::optional<std::string> path = PathIn(cgroups, "");
  if (!path) return std::nullopt;
  // The file's first line is about some of the processes, and its second about all of them.
  return ValueAfter(ReadAttribute(mount + *path + "/io.pressure"), "total=")
      .transform([](double microseconds) { return microseconds / 1e6; });
}

}  // namespace gpuward
