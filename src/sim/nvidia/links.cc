// The stand-in's NVLinks and fabric, with the fields and struct versions of each driver branch.

#include "sim/nvidia/links.h"

#include <charconv>
#include <utility>

namespace gpuward::sim {
namespace {

using nvml::Field;

constexpr int kFirstBranchWithStateField = 525;
constexpr int kFirstBranchWith36Links = 610;

struct ErrorField {
  Field field;
  ValueKey key;
  bool has_count = true;  ///< Where several fields make up one value, only one has its count.
};

constexpr auto kErrorFields = std::to_array<ErrorField>({
    {Field::kPortReplayErrors, "link_replay_errors"},
    {Field::kPortRecoveryErrors, "link_recovery_errors"},
    {Field::kPortCrcErrors, "link_crc_flit_errors"},
    {Field::kLinkMalformedPackets, "link_bad_packets"},
    {Field::kLinkBufferOverruns, "link_bad_packets", false},
    {Field::kLinkRemoteErrors, "link_bad_packets", false},
    {Field::kLinkGeneralErrors, "link_bad_packets", false},
    {Field::kLinkReceiveErrors, "link_receive_errors"},
    {Field::kLinkIntegrityErrors, "link_integrity_errors"},
    {Field::kLinkFailedRecoveries, "link_failed_recoveries"},
    {Field::kLinkRecoveries, "link_recoveries"},
    {Field::kLinkBitErrorRatio, "link_bit_error_ratio"},
    {Field::kLinkSymbolErrors, "link_symbol_errors"},
});

/// Packs a ratio as the driver does. The mantissa is at most 15, and 15e-255 means no errors.
double PackRatio(double ratio) {
  const bool none = ratio < 1e-250;
  const double exponent = none ? 255 : std::max(std::floor(std::log10(15.4 / ratio)), 0.0);
  const double mantissa = none ? 15 : std::min(std::round(ratio * std::pow(10, exponent)), 15.0);
  return mantissa * (1 << nvml::kRatioMantissaShift) + exponent;
}

bool HasHopperLinks(const CallTarget& t) {
  return t.gpu.compute_capability == 90 && t.gpu.LinkPorts() > 0 &&
         DriverBranch(t.state) >= kFirstBranchWithStateField;
}

unsigned StateOfLink(const SimGpu& gpu, unsigned link) {
  if (link >= gpu["active_links"].idle) return nvml::kLinkInactive;
  return link < gpu["sleeping_links"].idle ? nvml::kLinkAsleep : nvml::kLinkActive;
}

/// The field that is common to all links is of the time before NVLink 5, so the stand-in lets only
/// the field of one link answer there.
Return ReadSpeed(const CallTarget& t, nvml::FieldValue& field) {
  const bool is_common = field.field == Field::kCommonLinkSpeed;
  if (!is_common && DriverBranch(t.state) < kFirstBranchWithStateField)
    return Return::kInvalidArgument;
  const unsigned link = is_common ? 0 : field.scope;
  if (const Return status = StatusOfLink(t, link); status != Return::kSuccess) return status;
  if (StateOfLink(t.gpu, link) == nvml::kLinkInactive ||
      (is_common && t.gpu.compute_capability >= 100))
    return Return::kNotSupported;
  field.type = nvml::ValueType::kUnsignedInt;
  return t.ReturnValue("link_speed_bytes_per_second", &field.value.u32, 1e6);
}

/// Before Hopper, each of the first 12 ports has error fields of its own.
std::optional<Return> ReadEarlyErrors(const CallTarget& t, nvml::FieldValue& field) {
  constexpr auto kKeys = std::to_array<ValueKey>({"link_crc_flit_errors", "link_crc_data_errors",
                                                  "link_replay_errors", "link_recovery_errors"});
  // Each counter's first six ports are followed by its total. The later ports have no total.
  const unsigned early =
      std::to_underlying(field.field) - std::to_underlying(Field::kLinkCrcFlitErrorsOfPort0);
  const unsigned late =
      std::to_underlying(field.field) - std::to_underlying(Field::kLinkCrcFlitErrorsOfPort6);
  const bool is_early = early < 7 * kKeys.size();
  if (!is_early && late >= 6 * kKeys.size()) return std::nullopt;
  const ValueKey key = kKeys[is_early ? early / 7 : late / 6];
  const unsigned link = is_early ? early % 7 : 6 + late % 6;
  if (const Return status = StatusOfLink(t, link); status != Return::kSuccess) return status;
  field.type = nvml::ValueType::kUnsignedLongLong;
  return CallTarget::Store(t.gpu[key].status, link == 0 ? t.gpu.At(key, t.now) : 0,
                           &field.value.u64);
}

}  // namespace

Return StatusOfLink(const CallTarget& t, unsigned link) {
  if (link >= (DriverBranch(t.state) < kFirstBranchWith36Links ? 18 : nvml::kMaxLinks))
    return Return::kInvalidArgument;
  if (t.MigIsOn() || link >= t.gpu.LinkPorts()) return Return::kNotSupported;
  return t.gpu["active_links"].status;
}

bool IsDeadTotal(const CallTarget& t, Field field) {
  return HasHopperLinks(t) &&
         (field == Field::kLinkCrcFlitErrors || field == Field::kLinkReplayErrors ||
          field == Field::kLinkRecoveryErrors);
}

Return ReadLinkField(const CallTarget& t, nvml::FieldValue& field) {
  if (field.field == Field::kCommonLinkSpeed || field.field == Field::kLinkSpeed)
    return ReadSpeed(t, field);
  if (const std::optional<Return> status = ReadEarlyErrors(t, field)) return *status;
  const auto* row = std::ranges::find(kErrorFields, field.field, &ErrorField::field);
  const bool is_state =
      field.field == Field::kLinkState && DriverBranch(t.state) >= kFirstBranchWithStateField;
  if (!is_state && row == kErrorFields.end()) return Return::kInvalidArgument;
  if (const Return status = StatusOfLink(t, field.scope); status != Return::kSuccess) return status;
  if (is_state) {
    field.type = nvml::ValueType::kUnsignedInt;
    field.value.u32 = StateOfLink(t.gpu, field.scope);
    return Return::kSuccess;
  }
  if (field.field <= Field::kPortCrcErrors && !HasHopperLinks(t)) return Return::kNotSupported;
  // All errors are on the first link.
  const double value = field.scope == 0 && row->has_count ? t.gpu.At(row->key, t.now) : 0;
  field.type = nvml::ValueType::kUnsignedLongLong;
  return CallTarget::Store(t.gpu[row->key].status,
                           field.field == Field::kLinkBitErrorRatio ? PackRatio(value) : value,
                           &field.value.u64);
}

}  // namespace gpuward::sim

namespace gpuward::nvml {

using namespace sim;

namespace {

/// A GPU without a fabric answers, with the state `kNoFabric`.
template <typename Info>
Return ReadFabricState(const CallTarget& t, Info& info) {
  info.cluster = {};
  std::string digits(t.gpu.TextOr(SimText::kFabricCluster));
  std::erase(digits, '-');
  for (std::size_t i = 0; i < std::min(info.cluster.size(), digits.size() / 2); ++i)
    std::from_chars(digits.data() + 2 * i, digits.data() + 2 * i + 2, info.cluster[i], 16);
  t.ReturnValueOr("fabric_clique_id", 0, &info.clique);
  info.state = kNoFabric;
  info.status = Return::kSuccess;
  t.ReturnValue("fabric_error_code", &info.status);
  const Return status = t.ReturnValue("fabric_state_code", &info.state);
  return status == Return::kNotSupported ? Return::kSuccess : status;
}

}  // namespace

Return nvmlDeviceGetGpuFabricInfo(Device device, FabricInfoV1* info) {
  return OnGpu(NvmlCall::kDeviceGetGpuFabricInfo, device,
               [&](const CallTarget& t) { return ReadFabricState(t, *info); });
}

Return nvmlDeviceGetGpuFabricInfoV(Device device, FabricInfo* info) {
  return OnGpu(NvmlCall::kDeviceGetGpuFabricInfoV, device, [&](const CallTarget& t) {
    const int branch = DriverBranch(t.state);
    if (branch < 550) return Return::kFunctionNotFound;
    if (info->version == VersionWord<FabricInfo>(3) && branch >= 580) {
      info->health_summary = 0;
      t.ReturnValue("fabric_health_code", &info->health_summary);
    } else if (info->version != VersionWord<FabricInfoV2>(2)) {
      return Return::kArgumentVersionMismatch;
    }
    info->health_mask = 0;
    t.ReturnValue("fabric_health_mask", &info->health_mask);
    return ReadFabricState(t, *info);
  });
}

}  // namespace gpuward::nvml
