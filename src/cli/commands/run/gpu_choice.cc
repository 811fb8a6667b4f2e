#include "cli/commands/run/gpu_choice.h"

#include <algorithm>
#include <tuple>

#include "base/text/strings.h"
#include "cli/render/gpu_table.h"
#include "cli/render/units.h"
#include "cli/source/gpu_selection.h"
#include "model/affinity.h"
#include "model/allocation.h"
#include "model/model_name.h"

namespace gpuward::cli {
namespace {

// Graphics processes that use more of a device than this are doing more than showing a desktop.
constexpr double kMaxDesktopMemoryRatio = 0.25;
constexpr double kMaxDesktopUtilization = 0.5;

constexpr std::size_t kMaxNamedAlike = 8;

constexpr const char* kSeeHealth = "`gpuward health` says what is wrong";

Obstacle Lasting(std::string reason, std::string advice = {}) {
  return {std::move(reason), true, std::move(advice)};
}

bool AppliesTo(const Claim& claim, DeviceRef device) {
  return device.partition == nullptr || Covers(claim, device.Uuid());
}

std::optional<Obstacle> ObstacleInState(DeviceRef device) {
  const Gpu& gpu = *device.gpu;
  if (gpu.health == Health::kFailed || gpu.health == Health::kLost)
    return Lasting(std::string(EnumName(gpu.health)), kSeeHealth);
  if (!IsReporting(gpu)) return Obstacle{"not reporting"};
  if (gpu.sample.compute_mode == ComputeMode::kProhibited)
    return Lasting("compute mode prohibited");
  if (IsMigWithoutInstances(gpu)) return Lasting("in MIG mode without instances");
  if (gpu.allocation == Allocation::kUnavailable) return Lasting("the node has failed", kSeeHealth);
  return std::nullopt;
}

std::optional<Obstacle> ObstacleInSize(const Readings& readings, double wanted_bytes) {
  const Reading& total = readings[Metric::kMemoryTotal];
  // A GPU that is asleep has all its memory free, but does not say how much that is.
  if (IsAbsent(total, Missing::kSuspended)) return std::nullopt;
  if (!total || !readings[Metric::kMemoryFree])
    return Lasting("free memory unknown", "leave out --free-memory");
  const double capacity = *total - readings[Metric::kMemoryReserved].value_or(0);
  if (capacity < wanted_bytes)
    return Lasting(fmt::format("only {} of memory", ShowBytes(capacity)), "ask for less memory");
  return std::nullopt;
}

std::optional<Obstacle> ObstacleInClaims(DeviceRef device, const GpuRequest& request) {
  // A scheduler that shares a device among several jobs or pods means each of them to use it.
  const bool is_own = IsCallersOwn(device, request);
  for (const Claim& claim : device.gpu->claims) {
    const OwnerKind kind = claim.owner.kind;
    if (AppliesTo(claim, device) && kind != OwnerKind::kRun &&
        (!is_own || kind == OwnerKind::kDiag))
      return Obstacle{"claimed by " + ShowOwner(claim.owner)};
  }
  return std::nullopt;
}

/// A process that the caller may not see could be of any kind, so it does not count as graphics.
bool HasOnlyGraphics(DeviceRef device) {
  const auto graphics = std::ranges::count_if(device.gpu->sample.processes, [&](const Process& p) {
    return p.partition_uuid == device.PartitionUuid() && !p.Has(ContextKind::kCompute) &&
           !p.Has(ContextKind::kMps);
  });
  return device.CurrentReadings()[Metric::kRunningProcesses] == static_cast<double>(graphics);
}

bool ShowsOnlyDesktop(DeviceRef device) {
  const Readings& readings = device.CurrentReadings();
  const Reading& total = readings[Metric::kMemoryTotal];
  return HasOnlyGraphics(device) &&
         readings[Metric::kUtilization].value_or(0) <= kMaxDesktopUtilization &&
         (!total || readings[Metric::kMemoryUsed].value_or(0) <= kMaxDesktopMemoryRatio * *total);
}

std::optional<Obstacle> ObstacleInUse(DeviceRef device, const GpuRequest& request) {
  const Readings& readings = device.CurrentReadings();
  if (!request.free_memory_bytes) {
    if (InUse(readings) && !ShowsOnlyDesktop(device)) return Obstacle{"in use"};
    return std::nullopt;
  }
  if (InUse(readings) && !HasOnlyGraphics(device) &&
      device.gpu->sample.compute_mode.value_or(ComputeMode::kDefault) != ComputeMode::kDefault)
    return Obstacle{"in exclusive use"};
  if (const Reading& free = readings[Metric::kMemoryFree];
      free && *free < *request.free_memory_bytes)
    return Obstacle{"too little free memory"};
  return std::nullopt;
}

/// A lower rank is better. Of the devices that are in use, the emptiest is best.
auto RankOf(DeviceRef device) {
  const Readings& readings = device.CurrentReadings();
  const bool in_use = InUse(readings);
  return std::tuple(device.partition != nullptr, in_use, device.gpu->health,
                    in_use ? -readings[Metric::kMemoryFree].value_or(0) : 0);
}

/// Keeps the `count` devices of the best rank, and those that are as good as the last of them.
std::vector<DeviceRef> BestRanked(std::vector<DeviceRef> devices, std::size_t count) {
  const std::vector<DeviceRef> all = devices;
  std::erase_if(devices, [&](DeviceRef device) {
    const auto is_better = [&](DeviceRef other) { return RankOf(other) < RankOf(device); };
    return std::cmp_greater_equal(std::ranges::count_if(all, is_better), count);
  });
  return devices;
}

/// Returns the best devices of the best model that has enough, or none if no model has enough.
std::vector<DeviceRef> BestOfOneModel(const std::vector<DeviceRef>& free, std::size_t count) {
  const auto rank_of_model = [](const std::vector<DeviceRef>& devices) {
    return std::pair(RankOf(*std::ranges::max_element(devices, {}, RankOf)),
                     -devices.front().CurrentReadings()[Metric::kMemoryTotal].value_or(0));
  };
  const auto model_of = [](DeviceRef device) -> const std::string& {
    return device.partition ? device.partition->profile : device.gpu->identity.name;
  };
  std::vector<DeviceRef> best;
  for (const DeviceRef example : free) {
    std::vector<DeviceRef> alike = free;
    std::erase_if(alike, [&](DeviceRef device) { return model_of(device) != model_of(example); });
    if (alike.size() < count || alike.front() != example) continue;
    alike = BestRanked(std::move(alike), count);
    if (best.empty() || rank_of_model(alike) < rank_of_model(best)) best = std::move(alike);
  }
  return best;
}

}  // namespace

bool IsCallersOwn(DeviceRef device, const GpuRequest& request) {
  return std::ranges::any_of(device.gpu->claims, [&](const Claim& claim) {
    return AppliesTo(claim, device) &&
           (claim.owner == request.batch_job ||
            (!request.pod_name.empty() && claim.owner.pod_name == request.pod_name));
  });
}

bool IsReporting(const Gpu& gpu) {
  return gpu.health != Health::kUnresponsive && !IsDetached(gpu) && IsUp(gpu) &&
         gpu.sample.compute_mode != ComputeMode::kUnknown;
}

std::optional<Obstacle> ObstacleTo(DeviceRef device, const GpuRequest& request) {
  if (auto obstacle = ObstacleInState(device)) return obstacle;
  if (device.partition != nullptr && request.count > 1 &&
      TraitsOf(device.gpu->vendor).partitioning == Partitioning::kMig)
    return Lasting("a MIG instance is given only to --gpus 1");
  if (request.free_memory_bytes) {
    if (auto obstacle = ObstacleInSize(device.CurrentReadings(), *request.free_memory_bytes))
      return obstacle;
  }
  if (auto obstacle = ObstacleInClaims(device, request)) return obstacle;
  return ObstacleInUse(device, request);
}

bool CanEverBeMet(std::span<const Candidate> candidates, const GpuRequest& request) {
  return std::cmp_greater_equal(std::ranges::count_if(candidates, &Candidate::CouldServe),
                                request.count);
}

std::string AdviseOnRequest(const Node& node, std::span<const Candidate> candidates) {
  std::vector<std::string> parts;
  const auto add = [&](const std::string& part) {
    if (!part.empty() && std::ranges::count(parts, part) == 0) parts.push_back(part);
  };
  for (const Candidate& candidate : candidates)
    add(candidate.CouldServe() ? "ask for fewer GPUs" : candidate.obstacle->advice);
  for (const Gpu& gpu : node.gpus) {
    if (!candidates.empty() && gpu.vendor != candidates.front().device.gpu->vendor)
      add("the choice is among one vendor's GPUs, and --gpu can name another's");
  }
  return Join(parts, "; ");
}

std::vector<DeviceRef> ChooseDevices(const Node& node, std::span<const Candidate> candidates,
                                     const GpuRequest& request) {
  std::vector<DeviceRef> free;
  for (const Candidate& candidate : candidates) {
    if (!candidate.obstacle) free.push_back(candidate.device);
  }
  if (free.size() < request.count) return {};
  std::vector<DeviceRef> pool = BestOfOneModel(free, request.count);
  if (pool.empty()) pool = BestRanked(std::move(free), request.count);

  std::vector<std::size_t> rows;
  rows.reserve(pool.size());
  for (const DeviceRef device : pool) rows.push_back(device.gpu - node.gpus.data());
  const std::vector<std::size_t> best =
      BestConnectedSet(AffinitiesOf(node.gpus), rows, request.count);
  std::vector<DeviceRef> chosen;
  for (std::size_t i = 0; i < pool.size(); ++i) {
    if (std::ranges::count(best, i) > 0) chosen.push_back(pool[i]);
  }
  return chosen;
}

std::string NameDevices(std::span<const DeviceRef> devices) {
  std::string names;
  for (const auto& [gpu, partition] : devices) {
    names += (names.empty() ? "" : ", ") + DisplayName(*gpu);
    if (partition) names += " " + PartitionName(partition->uuid, partition->gpu_instance);
  }
  return names;
}

std::string DescribeCandidates(std::span<const Candidate> candidates) {
  const auto state_of = [](const Candidate& c) { return c.obstacle ? c.obstacle->reason : "free"; };
  std::vector<std::string> parts;
  for (const Candidate& example : candidates) {
    std::vector<DeviceRef> alike;
    for (const Candidate& candidate : candidates) {
      if (state_of(candidate) == state_of(example)) alike.push_back(candidate.device);
    }
    if (alike.front() != example.device) continue;
    const std::string names = alike.size() > kMaxNamedAlike
                                  ? fmt::format("{} devices", alike.size())
                                  : NameDevices(alike);
    parts.push_back(names + ": " + state_of(example));
  }
  return Join(parts, "; ");
}

}  // namespace gpuward::cli
