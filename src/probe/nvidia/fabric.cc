#include "probe/nvidia/fabric.h"

#include <fmt/core.h>

#include "probe/nvidia/attributes.h"

namespace gpuward::probe::nvidia {
namespace {

/// "Not supported" is about the GPU, and no older version would change that answer.
bool RefusesVersion(Return status) {
  return status == Return::kArgumentVersionMismatch || status == Return::kInvalidArgument ||
         status == Return::kFunctionNotFound;
}

std::string UuidText(const std::array<unsigned char, 16>& bytes) {
  std::string text;
  for (int position = 0; const unsigned char byte : bytes) {
    const bool starts_group = position >= 4 && position <= 10 && position % 2 == 0;
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", byte);
    ++position;
  }
  return text;
}

}  // namespace

void Fabric::Read(const RoundPlan& round, Sample& sample) {
  using enum Metric;
  Readings& readings = sample.readings;
  Reading& clique = DetailsOf(sample).properties[Property::kFabricClique];
  if (!round.Enabled(Collector::kLinks)) clique = Absent(Missing::kDisabled);
  if (!round.Due(kFabricState)) return;
  NvmlResult<FabricInfo> info = Ask(version_);
  while (!info && RefusesVersion(info.error()) && version_ > 1) info = Ask(--version_);

  const bool completed = info && info->state == kFabricCompleted;
  // The driver can also find out only by trying that a GPU has no fabric to join.
  if (info && (info->state == kNoFabric || (completed && info->status == Return::kNotSupported)))
    info = std::unexpected(Return::kNotSupported);
  clique = Scaled(info, &FabricInfo::clique);
  // The UUID can be a label, so one failed call must not take it away.
  if (!IsAbsent(clique, Missing::kError))
    SetAttribute(sample, kFabricClusterKey, info ? UuidText(info->cluster) : "");
  if (!info) {
    for (const Metric metric : {kFabricState, kFabricError, kFabricHealth, kFabricHealthMask})
      readings[metric] = AbsentFor(info.error());
    return;
  }
  readings[kFabricState] = info->state;
  readings[kFabricError] = completed ? static_cast<unsigned>(info->status) : 0;
  readings[kFabricHealth] = NonZero(info->health_summary);
  readings[kFabricHealthMask] = version_ > 1 ? info->health_mask : Absent(Missing::kNotSupported);
}

NvmlResult<FabricInfo> Fabric::Ask(unsigned version) const {
  if (version == 1) {
    const auto old = nvml_.DeviceGetGpuFabricInfo.Get(device_);
    if (!old) return std::unexpected(old.error());
    return FabricInfo{0, old->cluster, old->status, old->clique, old->state, 0, 0};
  }
  // Version 2 is the start of version 3, so one buffer serves both.
  FabricInfo info{};
  info.version = version == 2 ? VersionWord<FabricInfoV2>(2) : VersionWord<FabricInfo>(3);
  const Return status = nvml_.DeviceGetGpuFabricInfoV(device_, &info);
  return status == Return::kSuccess ? NvmlResult<FabricInfo>(info) : std::unexpected(status);
}

}  // namespace gpuward::probe::nvidia
