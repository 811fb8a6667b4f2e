#include "probe/nvidia/properties.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "probe/nvidia/sensors.h"
#include "probe/nvidia/supported_clocks.h"

namespace gpuward::probe::nvidia {
namespace {

using enum Property;
using Nvml = const NvmlLibrary&;
using Values = std::vector<Reading>;

/// Makes the common call, which returns one number.
template <auto kFunction, auto... kInputs>
Values Number(Nvml nvml, Device device) {
  return {Scaled((nvml.*kFunction).Get(device, kInputs...))};
}
template <auto kFunction, Clock kClock>
Values Megahertz(Nvml nvml, Device device) {
  return {Scaled((nvml.*kFunction).Get(device, kClock), kMega)};
}
template <auto kFunction>
Values Code(Nvml nvml, Device device) {
  return {CodeOf((nvml.*kFunction).Get(device))};
}
/// Makes a call that returns two values of one type, such as the current and the pending mode.
template <auto kFunction, typename Type>
Values Pair(Nvml nvml, Device device) {
  Type first{};
  const auto second = (nvml.*kFunction).Get(device, &first);
  if (!second) return {AbsentFor(second.error())};
  return {static_cast<unsigned>(first), static_cast<unsigned>(*second)};
}

Values Fields(Nvml nvml, Device device, std::vector<FieldValue> fields, UnitScale unit = {}) {
  ReadFields(nvml, device, fields);
  Values values;
  for (const FieldValue& field : fields) values.push_back(ValueOf(field, unit));
  return values;
}

Values Platform(Nvml nvml, Device device) {
  const auto platform = AskVersion(2, nvml.DeviceGetPlatformInfo, device);
  return {Scaled(platform, &PlatformInfo::slot), Scaled(platform, &PlatformInfo::tray),
          Scaled(platform, &PlatformInfo::host), Scaled(platform, &PlatformInfo::peer_type)};
}

Values PciClass(Nvml nvml, Device device) {
  const auto pci = AskVersion(1, nvml.DeviceGetPciInfoExt, device);
  return {Scaled(pci, &PciInfoExt::base_class), Scaled(pci, &PciInfoExt::sub_class)};
}

Values PciSubsystem(Nvml nvml, Device device) {
  return {Scaled(nvml.DeviceGetPciInfo_v3.Get(device), &PciInfo::pci_subsystem_id)};
}

Values Atomics(Nvml nvml, Device device) {
  return Fields(nvml, device,
                {RequestFor(Field::kOutboundAtomics), RequestFor(Field::kInboundAtomics)});
}

Values Addressing(Nvml nvml, Device device) {
  return {Scaled(AskVersion(1, nvml.DeviceGetAddressingMode, device), &AddressingMode::value)};
}

Values ChipToChip(Nvml nvml, Device device) {
  return {Scaled(nvml.DeviceGetC2cModeInfoV.Get(device), &C2cMode::enabled)};
}

Values Encryption(Nvml nvml, Device device) {
  DramEncryption current{VersionWord<DramEncryption>(1), Enabled::kNo};
  DramEncryption pending = current;
  const Return status = nvml.DeviceGetDramEncryptionMode(device, &current, &pending);
  if (status != Return::kSuccess) return {AbsentFor(status)};
  return {Flag(current.state), Flag(pending.state)};
}

Values Confidential(Nvml nvml, Device) {
  return {Scaled(nvml.SystemGetConfComputeState.Get(), &ConfidentialComputing::enabled)};
}

Values ProtectedMemory(Nvml nvml, Device device) {
  const auto memory = nvml.DeviceGetConfComputeProtectedMemoryUsage.Get(device);
  return {Scaled(memory, &Memory::total), Scaled(memory, &Memory::used)};
}

Values CapabilityMask(Nvml nvml, Device device) {
  return {Scaled(AskVersion(1, nvml.DeviceGetCapabilities, device), &Capabilities::mask)};
}

Values ThrottleReasons(Nvml nvml, Device device) {
  const Reading mask = Scaled(nvml.DeviceGetSupportedClocksEventReasons.Get(device));
  if (!IsAbsent(mask, Missing::kNotSupported)) return {mask};
  return {Scaled(nvml.DeviceGetSupportedClocksThrottleReasons.Get(device))};
}

// A margin can be negative, which `ValueOf` would reject.
Values Margins(Nvml nvml, Device device) {
  std::array fields{RequestFor(Field::kShutdownMargin), RequestFor(Field::kSlowdownMargin),
                    RequestFor(Field::kMaxOperatingMargin), RequestFor(Field::kMaxMemoryMargin)};
  ReadFields(nvml, device, fields);
  Values values;
  for (const FieldValue& field : fields) {
    values.push_back(field.status == Return::kSuccess ? Celsius(1).Convert(field.value.i32)
                                                      : AbsentFor(field.status));
  }
  return values;
}

Values ModuleLimits(Nvml nvml, Device device) {
  std::vector<FieldValue> fields;
  for (const Field field :
       {Field::kPowerLimit, Field::kRequestedPowerLimit, Field::kDefaultPowerLimit,
        Field::kMinPowerLimit, Field::kMaxPowerLimit})
    fields.push_back(RequestFor(field, kModulePowerScope));
  return Fields(nvml, device, std::move(fields), kMilli);
}

Values Smoothing(Nvml nvml, Device device) {
  return Fields(nvml, device, {RequestFor(Field::kPowerSmoothing)});
}

Values PeakPower(Nvml nvml, Device device) {
  return Fields(nvml, device, {RequestFor(Field::kPeakPowerMultiplier)}, kOpenEndedPercent);
}

// The driver answers "not ready" until it has written the log for the first time.
Values LogFlush(Nvml nvml, Device device) {
  Uint64 time = 0;
  const auto duration = nvml.DeviceGetLastBBXFlushTime.Get(device, &time);
  if (!duration) return {duration.error() == Return::kNotReady ? 0 : AbsentFor(duration.error())};
  // nvml.h does not give the time's unit, but only one unit puts it before the year 5000.
  constexpr double kLatestSeconds = 1e11;
  auto seconds = static_cast<double>(time);
  while (seconds > kLatestSeconds) seconds /= 1000;
  return {seconds, Scaled(duration, kMicro)};
}

Values Capture(Nvml nvml, Device device) {
  const auto stats = nvml.DeviceGetFBCStats.Get(device);
  return {Scaled(stats, &CaptureStats::sessions), Scaled(stats, &CaptureStats::frames_per_second),
          Scaled(stats, &CaptureStats::latency_microseconds, kMicro)};
}

enum class Pace { kOnce, kEveryMinute };

/// The properties from `first` to `last`, which are read together.
struct Source {
  Property first;
  Property last;
  Collector collector;
  Pace pace;
  /// Returns a value for each property, or else one value that stands for all of them.
  Values (*read)(Nvml, Device);
};

// The links and the fabric set their own properties.
constexpr auto kSources = [] {
  using enum Collector;
  using enum Pace;
  using N = NvmlLibrary;
  constexpr auto kThreshold = &N::DeviceGetTemperatureThreshold;
  const auto one = [](Property property, Collector collector, Pace pace,
                      Values (*read)(Nvml, Device)) {
    return Source{property, property, collector, pace, read};
  };
  return std::to_array<Source>({
      one(kArchitecture, kSettings, kOnce, Number<&N::DeviceGetArchitecture>),
      one(kCores, kSettings, kOnce, Number<&N::DeviceGetNumGpuCores>),
      one(kMemoryBusBits, kSettings, kOnce, Number<&N::DeviceGetMemoryBusWidth>),
      one(kBoardId, kSettings, kOnce, Number<&N::DeviceGetBoardId>),
      one(kOnMultiGpuBoard, kSettings, kOnce, Number<&N::DeviceGetMultiGpuBoard>),
      one(kModuleId, kSettings, kOnce, Number<&N::DeviceGetModuleId>),
      {kSlotNumber, kPeerType, kSettings, kOnce, Platform},
      one(kPciSubsystemId, kSettings, kOnce, PciSubsystem),
      {kPciBaseClass, kPciSubClass, kSettings, kOnce, PciClass},
      one(kPcieGpuMaxGeneration, kPcie, kOnce, Number<&N::DeviceGetGpuMaxPcieLinkGeneration>),
      {kOutboundAtomics, kInboundAtomics, kPcie, kOnce, Atomics},
      one(kDisplayAttached, kSettings, kEveryMinute, Code<&N::DeviceGetDisplayMode>),
      one(kAddressingMode, kSettings, kOnce, Addressing),
      one(kVirtualizationMode, kSettings, kOnce, Code<&N::DeviceGetVirtualizationMode>),
      one(kHostVgpuMode, kSettings, kOnce, Code<&N::DeviceGetHostVgpuMode>),
      {kOperationMode, kPendingOperationMode, kSettings, kEveryMinute,
       Pair<&N::DeviceGetGpuOperationMode, OperationMode>},
      one(kAccountingEnabled, kSettings, kEveryMinute, Code<&N::DeviceGetAccountingMode>),
      one(kAccountingBufferSize, kSettings, kOnce, Number<&N::DeviceGetAccountingBufferSize>),
      {kGspEnabled, kGspEnabledByDefault, kSettings, kOnce,
       Pair<&N::DeviceGetGspFirmwareMode, unsigned>},
      one(kC2cEnabled, kSettings, kOnce, ChipToChip),
      {kDramEncryption, kPendingDramEncryption, kSettings, kEveryMinute, Encryption},
      one(kConfidentialComputing, kSettings, kOnce, Confidential),
      {kProtectedMemoryTotal, kProtectedMemoryUsed, kMemory, kEveryMinute, ProtectedMemory},
      one(kCapabilities, kSettings, kOnce, CapabilityMask),
      one(kSupportedThrottleReasons, kThrottle, kOnce, ThrottleReasons),
      one(kMaxVideoClock, kClocks, kOnce, Megahertz<&N::DeviceGetMaxClockInfo, Clock::kVideo>),
      one(kMaxBoostClock, kClocks, kOnce,
          Megahertz<&N::DeviceGetMaxCustomerBoostClock, Clock::kGraphics>),
      one(kApplicationCoreClock, kClocks, kEveryMinute,
          Megahertz<&N::DeviceGetApplicationsClock, Clock::kGraphics>),
      one(kApplicationMemoryClock, kClocks, kEveryMinute,
          Megahertz<&N::DeviceGetApplicationsClock, Clock::kMemory>),
      one(kDefaultApplicationCoreClock, kClocks, kOnce,
          Megahertz<&N::DeviceGetDefaultApplicationsClock, Clock::kGraphics>),
      one(kDefaultApplicationMemoryClock, kClocks, kOnce,
          Megahertz<&N::DeviceGetDefaultApplicationsClock, Clock::kMemory>),
      {kAutoBoost, kAutoBoostByDefault, kClocks, kEveryMinute,
       Pair<&N::DeviceGetAutoBoostedClocksEnabled, Enabled>},
      one(kMaxOperatingTemperature, kTemperature, kOnce,
          Number<kThreshold, Threshold::kMaxOperating>),
      one(kMaxMemoryTemperature, kTemperature, kOnce, Number<kThreshold, Threshold::kMaxMemory>),
      one(kTargetTemperature, kTemperature, kEveryMinute, Number<kThreshold, Threshold::kTarget>),
      one(kMinTargetTemperature, kTemperature, kOnce, Number<kThreshold, Threshold::kMinTarget>),
      one(kMaxTargetTemperature, kTemperature, kOnce, Number<kThreshold, Threshold::kMaxTarget>),
      {kShutdownMargin, kMaxMemoryMargin, kTemperature, kOnce, Margins},
      {kModulePowerLimit, kModuleMaxPowerLimit, kPower, kEveryMinute, ModuleLimits},
      one(kPowerSmoothing, kPower, kEveryMinute, Smoothing),
      one(kPeakPowerMultiplier, kPower, kEveryMinute, PeakPower),
      {kLogFlushTime, kLogFlushDuration, kSettings, kEveryMinute, LogFlush},
      {kCaptureSessions, kCaptureLatency, kUtilization, kEveryMinute, Capture},
  });
}();

/// A call that failed is tried again. A call that the GPU refuses is not.
bool NeedsNoMoreReads(Pace pace, const Values& values) {
  return std::ranges::none_of(values, [&](const Reading& value) {
    return value ? pace == Pace::kEveryMinute : value.error() == Missing::kError;
  });
}

}  // namespace

void PropertyReader::Read(const RoundPlan& round, NvidiaDetails& details) {
  if (round.slowest != ReadPace::kEveryMinute) return;
  for (const Source& source : kSources) {
    const std::size_t first = std::to_underlying(source.first);
    if (settled_[first]) continue;
    const Values values = round.Enabled(source.collector) ? source.read(nvml_, device_)
                                                          : Values{Absent(Missing::kDisabled)};
    for (std::size_t id = first; id <= std::to_underlying(source.last); ++id)
      details.properties[static_cast<Property>(id)] =
          values[std::min(id - first, values.size() - 1)];
    settled_[first] = NeedsNoMoreReads(source.pace, values);
  }
  if (has_clocks_ || !round.Enabled(Collector::kClocks)) return;
  const auto clocks = ReadSupportedClocks(nvml_, device_);
  details.supported_clocks = clocks.value_or(std::vector<ClockRun>());
  has_clocks_ = clocks || MissingFor(clocks.error()) != Missing::kError;
}

}  // namespace gpuward::probe::nvidia
