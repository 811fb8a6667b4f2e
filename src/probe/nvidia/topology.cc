#include "probe/nvidia/topology.h"

#include <limits>

#include <fmt/core.h>

#include "base/text/strings.h"

namespace gpuward::probe::nvidia {
namespace {

constexpr std::size_t kWordBits = std::numeric_limits<unsigned long>::digits;
constexpr unsigned kMaskWords = 2048 / kWordBits;

void ReadAffinity(const NvmlLibrary& nvml, Device device, GpuTopology& topology) {
  std::array<unsigned long, kMaskWords> cpus{};
  std::array<unsigned long, kMaskWords> nodes{};
  const bool has_cpus =
      nvml.DeviceGetCpuAffinity(device, kMaskWords, cpus.data()) == Return::kSuccess;
  const bool has_nodes = nvml.DeviceGetMemoryAffinity(device, kMaskWords, nodes.data(),
                                                      kNumaNodeScope) == Return::kSuccess;
  topology.cpus = has_cpus ? RangesOf(cpus) : "";
  // A GPU that is equally near several NUMA nodes belongs to none of them.
  topology.numa_node = has_nodes ? ParseInteger(RangesOf(nodes)) : std::nullopt;
}

Link DescribeLink(const NvmlLibrary& nvml, Device device, unsigned link) {
  constexpr unsigned kV100Switch = 0x1ac2;
  constexpr unsigned kA100Switch = 0x1af1;
  const auto remote = nvml.DeviceGetNvLinkRemotePciInfo_v2.Get(device, link);
  const auto type = nvml.DeviceGetNvLinkRemoteDeviceType.Get(device, link);
  // Drivers before 470 do not report the type. They support V100 and A100, whose switch IDs are
  // known.
  const unsigned model = remote ? remote->pci_device_id >> 16 : 0;
  const bool to_switch =
      type ? *type == LinkPeer::kSwitch : model == kV100Switch || model == kA100Switch;
  return {to_switch, remote && !to_switch ? AddressOf(*remote) : ""};
}

}  // namespace

void ReadTopology(const NvmlLibrary& nvml, Device device, const RoundPlan& round, Sample& sample) {
  const bool survey = round.Due(Collector::kTopology, ReadPace::kEveryMinute);
  if (survey) ReadAffinity(nvml, device, sample.topology);
  if (!round.Due(Metric::kActiveLinks)) return;

  Reading& active = sample.readings[Metric::kActiveLinks];
  if (IsAbsent(active, Missing::kNotSupported) && round.slowest != ReadPace::kEveryMinute) return;
  std::vector<unsigned> up;
  active = Absent(Missing::kNotSupported);
  for (unsigned link = 0; link < kMaxLinks; ++link) {
    const Reading state = Flag(nvml.DeviceGetNvLinkState.Get(device, link));
    if (IsAbsent(state, Missing::kNotSupported)) continue;
    if (state == 1) up.push_back(link);
    active = state ? Reading(up.size()) : state;
    if (!active) return;
  }
  std::vector<Link>& links = sample.topology.links;
  if (!round.Enabled(Collector::kTopology) || (!survey && links.size() == up.size())) return;
  links.clear();
  for (const unsigned link : up) links.push_back(DescribeLink(nvml, device, link));
}

std::string RangesOf(std::span<const unsigned long> mask) {
  const std::size_t bits = mask.size() * kWordBits;
  const auto set = [&](std::size_t bit) {
    return bit < bits && (mask[bit / kWordBits] >> bit % kWordBits & 1) != 0;
  };
  std::vector<std::string> ranges;
  for (std::size_t bit = 0; bit < bits; ++bit) {
    if (!set(bit)) continue;
    const std::size_t first = bit;
    while (set(bit + 1)) ++bit;
    ranges.push_back(first == bit ? std::to_string(bit) : fmt::format("{}-{}", first, bit));
  }
  return Join(ranges, ",");
}

}  // namespace gpuward::probe::nvidia
