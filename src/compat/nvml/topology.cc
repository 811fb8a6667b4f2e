// Implements the NVML functions about PCIe paths, and about the CPUs and memory near a GPU.

#include <sched.h>

#include "compat/interconnect.h"
#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;

namespace {

constexpr unsigned kWordBits = std::numeric_limits<unsigned long>::digits;

template <typename IsSet>
Return WriteMask(unsigned words, unsigned long* mask, IsSet is_set) {
  if (words == 0 || mask == nullptr) return Return::kInvalidArgument;
  for (unsigned word = 0; word < words; ++word) {
    mask[word] = 0;
    for (unsigned bit = 0; bit < kWordBits; ++bit)
      mask[word] |= is_set(word * kWordBits + bit) ? 1UL << bit : 0;
  }
  return Return::kSuccess;
}

/// Lists the GPUs for which `matches` returns true, and fails if `matches` cannot tell for one. As
/// nvml.h says, a `*count` of 0 asks for the number, and too short an array is no error.
template <typename Matches>
Return ListGpus(const SnapshotForCall& call, unsigned* count, Device* gpus, Matches matches) {
  if (!IsValidList(count, gpus)) return Return::kInvalidArgument;
  const unsigned room = *count;
  OutputList list(count, gpus);
  for (const ListingEntry& entry : call.listing.Entries()) {
    const std::optional<bool> is_match = matches(*entry.device);
    if (!is_match) return Return::kNotSupported;
    if (*is_match) list.Add(HandleOf(*entry.device));
  }
  if (room > 0) *count = std::min(*count, room);
  return Return::kSuccess;
}

/// Lets the calling thread run only on the CPUs that `is_allowed` accepts.
template <typename IsAllowed>
Return BindThread(IsAllowed is_allowed) {
  constexpr unsigned kMaxCpus = 8192;  // This is Linux's limit, and more than a cpu_set_t holds.
  std::array<unsigned long, kMaxCpus / kWordBits> mask{};
  WriteMask(mask.size(), mask.data(), is_allowed);
  const int result = sched_setaffinity(0, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data()));
  return result == 0 ? Return::kSuccess : Return::kUnknown;
}

}  // namespace

Return nvmlDeviceGetTopologyCommonAncestor(Device first, Device second, TopologyLevel* out) {
  return WithDevice(first, [&](const gpuward_device& d, const SnapshotForCall& call) {
    const gpuward_device* peer = call.FindDevice(second);
    if (!peer) return second ? Return::kGpuIsLost : Return::kInvalidArgument;
    const auto level = PcieLevelBetween(d, *peer);
    return level ? WriteOutput(out, *level) : Return::kNotSupported;
  });
}

Return nvmlDeviceOnSameBoard(Device first, Device second, int* same) {
  TopologyLevel level{};
  const Return status = nvmlDeviceGetTopologyCommonAncestor(first, second, &level);
  if (status != Return::kSuccess) return status;
  return WriteOutput(same, level == TopologyLevel::kInternal ? 1 : 0);
}

Return nvmlDeviceGetTopologyNearestGpus(Device device, TopologyLevel limit, unsigned* count,
                                        Device* gpus) {
  if (limit > TopologyLevel::kSystem) return Return::kInvalidArgument;
  return WithDevice(device, [&](const gpuward_device& d, const SnapshotForCall& call) {
    return ListGpus(call, count, gpus, [&](const gpuward_device& peer) -> std::optional<bool> {
      if (&peer == &d || &peer == d.parent) return false;
      if (const auto level = PcieLevelBetween(d, peer)) return *level <= limit;
      return std::nullopt;
    });
  });
}

Return nvmlSystemGetTopologyGpuSet(unsigned cpu, unsigned* count, Device* gpus) {
  return WithContext([&](const SnapshotForCall& call) {
    return ListGpus(call, count, gpus, [&](const gpuward_device& gpu) -> std::optional<bool> {
      if (*NearestCpusOf(gpu) == '\0') return std::nullopt;
      return IsNearCpu(gpu, cpu);
    });
  });
}

Return nvmlDeviceGetCpuAffinity(Device device, unsigned words, unsigned long* mask) {
  return WithDevice(device, [&](const gpuward_device& d) {
    if (*NearestCpusOf(d) == '\0') return Return::kNotSupported;
    return WriteMask(words, mask, [&](unsigned cpu) { return IsNearCpu(d, cpu); });
  });
}

// The agent knows each GPU's NUMA node, but not its socket.
Return nvmlDeviceGetCpuAffinityWithinScope(Device device, unsigned words, unsigned long* mask,
                                           unsigned scope) {
  return scope == kNumaNodeScope ? nvmlDeviceGetCpuAffinity(device, words, mask)
                                 : Return::kNotSupported;
}

Return nvmlDeviceGetMemoryAffinity(Device device, unsigned words, unsigned long* mask,
                                   unsigned scope) {
  return WithDevice(device, [&](const gpuward_device& d) {
    const auto nearest = NearestNumaNodeOf(d);
    if (!nearest || scope != kNumaNodeScope) return Return::kNotSupported;
    return WriteMask(words, mask, [&](unsigned node) { return node == *nearest; });
  });
}

// These two functions change the calling thread, and not the GPU.
Return nvmlDeviceSetCpuAffinity(Device device) {
  return WithDevice(device, [](const gpuward_device& d) {
    if (*NearestCpusOf(d) == '\0') return Return::kNotSupported;
    return BindThread([&](unsigned cpu) { return IsNearCpu(d, cpu); });
  });
}

Return nvmlDeviceClearCpuAffinity(Device device) {
  return WithDevice(
      device, [](const gpuward_device&) { return BindThread([](unsigned) { return true; }); });
}

}  // namespace gpuward::nvml
