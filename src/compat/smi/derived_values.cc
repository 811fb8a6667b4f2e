#include "compat/smi/derived_values.h"

#include <utility>

#include <fmt/core.h>

#include "compat/smi/cell_text.h"

namespace gpuward::compat::smi::derived {
namespace {

using enum Metric;

FieldValue Number(double number) { return {number}; }
FieldValue Text(std::string text) { return {.text = std::move(text)}; }

FieldValue Difference(FieldValue total, const FieldValue& used) {
  total.number -= used.number;
  if (total.absent.empty()) total.absent = used.absent;
  return total;
}

FieldValue PciNumber(const Subject& subject, unsigned nvml::PciInfo::* member) {
  const auto pci = PciOf(*subject.device);
  return pci ? Number((*pci).*member) : NoValue(kNotAvailable);
}

/// These are the recovery actions "Drain P2P" and "Drain and Reset".
bool AsksToDrain(double recovery_action) { return recovery_action == 3 || recovery_action == 4; }

/// Gives one of the flags that older drivers have in place of the recovery action. gpuward does not
/// read the flags themselves.
FieldValue FromRecoveryAction(const Subject& subject, bool (*is_set)(double recovery_action)) {
  FieldValue action = Read(subject, kRecoveryAction);
  action.number = is_set(action.number) ? 1 : 0;
  if (action.absent == kNotAvailable) action.absent = kNotRead;
  return action;
}

/// Before driver 580, --query-remapped-rows prints a flag as a number, and scripts compare it as
/// one.
FieldValue RemapCell(const Subject& subject, Metric flag) {
  FieldValue value = Read(subject, flag);
  if (!value.absent.empty() || subject.node->release.branch < 580) return value;
  return Text(value.number == 0 ? "No" : "Yes");
}

/// Returns NVML's words for the result of a GPU's registration with the fabric.
std::string_view FabricResultName(double code) {
  using enum nvml::Return;
  for (const auto& [result, name] : {std::pair(kSuccess, "Success"),
                                     {kInvalidArgument, "Invalid Argument"},
                                     {kNotSupported, "Not Supported"},
                                     {kTimeout, "Timeout"},
                                     {kInsufficientResources, "Insufficient Resources"}}) {
    if (code == std::to_underlying(result)) return name;
  }
  return kUnknownError;
}

FieldValue InstanceId(const Subject& subject, int gpuward_device::* member) {
  const gpuward_device& device = subject.process ? *subject.process->device : *subject.device;
  return device.parent != nullptr && IsNvidia(device) ? Number(device.*member)
                                                      : NoValue(kNotAvailable);
}

/// Another vendor's GPU does not count errors as DRAM and SRAM errors. There, the result is the sum
/// of those of `others` that the GPU has.
FieldValue ErrorCount(const Subject& subject, Metric nvidia, std::initializer_list<Metric> others) {
  if (IsNvidia(*subject.device)) return Read(subject, nvidia);
  FieldValue sum = NoValue(kNotAvailable);
  for (const Metric metric : others) {
    FieldValue part = Read(subject, metric);
    if (part.absent == kNotAvailable) continue;
    if (!part.absent.empty()) return part;
    sum = Number(part.number + (sum.absent.empty() ? sum.number : 0));
  }
  return sum;
}

FieldValue OfItem(const Subject& subject, FieldValue value) {
  value.absent = subject.absent;
  return value;
}

}  // namespace

FieldValue OtherPlatform(const Subject&) { return NoValue(kNotAvailable); }

FieldValue Timestamp(const Subject& subject) {
  return Text(FormatTime(subject.node->now, kQueryTime, true));
}
FieldValue GpuCount(const Subject& subject) {
  return Number(static_cast<double>(subject.node->listing.Entries().size()));
}
FieldValue Index(const Subject& subject) { return Number(subject.index); }
FieldValue Name(const Subject& subject) {
  return TextOrReason(subject, NameOf(*subject.device).data());
}
FieldValue Uuid(const Subject& subject) { return TextOrReason(subject, subject.device->uuid); }
FieldValue MinorNumber(const Subject& subject) {
  return subject.device->minor < 0 ? TextOrReason(subject, "") : Number(subject.device->minor);
}
FieldValue PciAddress(const Subject& subject) {
  return TextOrReason(subject, BusId(*subject.device).value_or("").c_str());
}
FieldValue PciDomain(const Subject& subject) { return PciNumber(subject, &nvml::PciInfo::domain); }
FieldValue PciBus(const Subject& subject) { return PciNumber(subject, &nvml::PciInfo::bus); }
FieldValue PciDevice(const Subject& subject) { return PciNumber(subject, &nvml::PciInfo::device); }
FieldValue PciDeviceId(const Subject& subject) {
  return PciNumber(subject, &nvml::PciInfo::pci_device_id);
}

/// A query shows an empty serial number for a GPU that knows its platform but is not in a rack.
FieldValue ChassisSerial(const Subject& subject) {
  FieldValue serial = TextOrReason(subject, gpuward_text(subject.device, kChassisSerialKey));
  if (serial.absent != kNotAvailable) return serial;
  return {.absent = Read(subject, Property::kSlotNumber).absent};
}

FieldValue ComputeMode(const Subject& subject) {
  const std::string_view mode = subject.device->compute_mode;
  if (mode == "default") return Text("Default");
  if (mode == "exclusive_process") return Text("Exclusive_Process");
  if (mode == "exclusive_thread") return Text("Exclusive_Thread");
  if (mode == "prohibited") return Text("Prohibited");
  return NoValue(ReasonFor(*subject.device,
                           IsNvidia(*subject.device) ? GPUWARD_ERROR : GPUWARD_NOT_SUPPORTED));
}

/// An instance that is shown as a plain GPU has no MIG mode.
FieldValue PendingMigMode(const Subject& subject) {
  return subject.device->parent ? NoValue(kNotAvailable)
                                : Read(subject, kPendingPartitioningEnabled);
}

FieldValue ClockEvents(const Subject& subject) {
  const gpuward_reading mask = ClockEventsOf(*subject.device);
  return {.number = mask.value, .absent = ReasonFor(*subject.device, mask.status)};
}

FieldValue Bar1Free(const Subject& subject) {
  FieldValue used = Read(subject, kBar1Used);
  // nvidia-smi's figures for BAR1 add up, although it rounds the used memory up.
  used.number = std::ldexp(std::ceil(std::ldexp(used.number, -20)), 20);
  return Difference(Read(subject, kBar1Total), used);
}

FieldValue ProtectedMemoryFree(const Subject& subject) {
  return Difference(Read(subject, Property::kProtectedMemoryTotal),
                    Read(subject, Property::kProtectedMemoryUsed));
}

/// Up to the A100, NVML reports only the instantaneous power, so there is no average.
FieldValue AveragePower(const Subject& subject) {
  return subject.capability > 0 && subject.capability <= 80 ? NoValue(kNotAvailable)
                                                            : Read(subject, kPower);
}

FieldValue PowerManagement(const Subject& subject) {
  return {.number = 1, .absent = Read(subject, kPowerLimit).absent};
}

FieldValue ExtendedMemory(const Subject& subject) {
  FieldValue capabilities = Read(subject, Property::kCapabilities);
  capabilities.number = std::fmod(capabilities.number, 2);  // NVML_DEV_CAP_EGM is the lowest bit.
  return capabilities;
}

FieldValue DramCorrected(const Subject& subject) {
  return ErrorCount(subject, kDramCorrectedVolatile, {kEccCorrectedVolatile});
}
FieldValue DramUncorrected(const Subject& subject) {
  return ErrorCount(subject, kDramUncorrectedVolatile, {kEccUncorrectedVolatile});
}
FieldValue SramCorrected(const Subject& subject) {
  return ErrorCount(subject, kSramCorrectedVolatile,
                    {kCacheCorrected, kComputeCorrected, kNonComputeCorrected});
}
FieldValue SramUncorrected(const Subject& subject) {
  return ErrorCount(subject, kSramUncorrectedVolatile,
                    {kCacheUncorrected, kComputeUncorrected, kNonComputeUncorrected});
}

FieldValue ResetRequired(const Subject& subject) {
  return FromRecoveryAction(subject, [](double code) { return code != 0 && !AsksToDrain(code); });
}
FieldValue DrainRecommended(const Subject& subject) {
  return FromRecoveryAction(subject, AsksToDrain);
}

/// gpuward does not read these counts, but they are 0 while no bank has used a spare row.
FieldValue InactiveRemaps(const Subject& subject) {
  if (FieldValue rows = Read(subject, kRemappedCorrectedRows); !rows.absent.empty()) return rows;
  for (const Metric metric : {kRemappedCorrectedRows, kRemappedUncorrectedRows, kHighRemapBanks,
                              kPartialRemapBanks, kLowRemapBanks, kExhaustedRemapBanks}) {
    if (Read(subject, metric).number != 0) return NoValue(kNotRead);
  }
  return Number(0);
}

FieldValue RemapPendingCell(const Subject& subject) { return RemapCell(subject, kRowRemapPending); }
FieldValue RemapFailedCell(const Subject& subject) { return RemapCell(subject, kRowRemapFailed); }

FieldValue FabricStatus(const Subject& subject) {
  constexpr double kCompleted = 3;
  FieldValue error = Read(subject, kFabricError);
  if (!error.absent.empty()) return error;
  if (Read(subject, kFabricState).number != kCompleted) return NoValue(kNotAvailable);
  return Text(std::string(FabricResultName(error.number)));
}

FieldValue GpuInstanceId(const Subject& subject) {
  return InstanceId(subject, &gpuward_device::gpu_instance);
}
FieldValue ComputeInstanceId(const Subject& subject) {
  return InstanceId(subject, &gpuward_device::compute_instance);
}

/// The agent counts errors for the whole GPU, so an instance's count is known only if that is 0.
FieldValue InstanceSramErrors(const Subject& subject) {
  const FieldValue errors = Read(subject, kSramUncorrectedVolatile);
  return errors.number > 0 ? NoValue(kNotRead) : errors;
}

FieldValue ProcessId(const Subject& subject) {
  return subject.process ? Number(subject.process->pid) : NoValue(subject.absent);
}
FieldValue ProcessKind(const Subject& subject) {
  return subject.process ? Text(TypeOf(*subject.process)) : NoValue(subject.absent);
}
FieldValue ProcessName(const Subject& subject) {
  return subject.process ? Text(CommandOf(*subject.process)) : NoValue(subject.absent);
}
FieldValue ProcessMemory(const Subject& subject) {
  if (subject.process == nullptr) return NoValue(subject.absent);
  const double bytes = subject.process->memory_used_bytes;
  return std::isnan(bytes) ? NoValue(kNotAvailable) : Number(bytes);
}

FieldValue SupportedMemoryClock(const Subject& subject) {
  return OfItem(subject, Number(subject.memory_clock * 1e6));
}
FieldValue SupportedCoreClock(const Subject& subject) {
  return OfItem(subject, Number(subject.core_clock * 1e6));
}

FieldValue PageAddress(const Subject& subject) {
  return OfItem(subject, Text(fmt::format("0x{:016x}", subject.page.address)));
}
FieldValue PageTime(const Subject& subject) {
  return OfItem(subject, Text(std::to_string(subject.page.unix_seconds)));
}
FieldValue PageCause(const Subject& subject) { return Number(subject.page.uncorrected ? 1 : 0); }

FieldValue AccountedValue(const Subject& subject) { return NoValue(subject.absent); }

}  // namespace gpuward::compat::smi::derived
