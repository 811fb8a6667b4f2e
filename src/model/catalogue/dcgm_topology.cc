#include "model/catalogue/dcgm_topology.h"

#include <algorithm>
#include <numeric>

#include "base/text/strings.h"
#include "model/node.h"
#include "model/topology.h"

namespace gpuward {
namespace {

const PortCounts* FindCounts(const Gpu& gpu, PortCounter counter) {
  if (!gpu.sample.nvidia) return nullptr;
  const std::vector<PortCounts>& all = gpu.sample.nvidia->port_counts;
  const auto found = std::ranges::find(all, counter, &PortCounts::counter);
  return found == all.end() || found->values.empty() ? nullptr : &*found;
}

}  // namespace

CpuMask NearestCpus(const Gpu& gpu) {
  CpuMask mask;
  for (const std::string_view range : Split(gpu.sample.topology.cpus, ',')) {
    const std::size_t dash = range.find('-');
    const auto first = ParseUnsigned(range.substr(0, dash));
    const auto last = ParseUnsigned(range.substr(dash + 1));
    if (!first || !last) continue;
    for (std::uint64_t cpu = *first; cpu <= *last && cpu < mask.size(); ++cpu) mask.set(cpu);
  }
  return mask;
}

bool HasKnownLinks(const Gpu& gpu) {
  const Reading& links = gpu.sample.readings[Metric::kActiveLinks];
  return links || (IsUp(gpu) && IsAbsent(links, Missing::kNotSupported));
}

std::optional<bool> AreLinked(const Gpu& a, const Gpu& b) {
  if (!HasKnownLinks(a) || !HasKnownLinks(b)) return std::nullopt;
  return ConnectionBetween(a, b).links > 0;
}

std::optional<bool> IsPortUp(const Gpu& gpu, int port) {
  const Sample& sample = gpu.sample;
  if (!sample.nvidia || !sample.readings[Metric::kActiveLinks] ||
      std::ranges::count(sample.nvidia->ports, port) == 0)
    return std::nullopt;
  return std::ranges::count(sample.topology.links, port, &Link::port) > 0;
}

std::optional<double> PortCountOf(const Gpu& gpu, PortCounter counter, int port) {
  const PortCounts* counts = FindCounts(gpu, counter);
  if (counts == nullptr) {
    // For Hopper, the probe reads only the sum of these errors. A sum of 0 holds for every port.
    const bool has_none = counter == PortCounter::kCrcDataErrors &&
                          gpu.sample.readings[Metric::kLinkCrcDataErrors] == 0;
    return has_none && IsPortUp(gpu, port).has_value() ? std::optional(0.0) : std::nullopt;
  }
  for (std::size_t i = 0; i < std::min(counts->ports.size(), counts->values.size()); ++i) {
    if (counts->ports[i] == port) return counts->values[i];
  }
  return std::nullopt;
}

std::optional<double> PortCountSum(const Gpu& gpu, PortCounter counter) {
  const PortCounts* counts = FindCounts(gpu, counter);
  if (counts == nullptr) return std::nullopt;
  return std::accumulate(counts->values.begin(), counts->values.end(), 0.0);
}

}  // namespace gpuward
