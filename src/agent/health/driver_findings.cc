#include "agent/health/driver_findings.h"

#include <fmt/core.h>

#include "model/basic_sensors.h"

namespace gpuward::agent {
namespace {

// A failing clock is enough by itself, because an integrated GPU has no other sensor.
bool AllSensorsFail(const Readings& readings) {
  return CountMissingBasicSensors(readings, Missing::kError) >
         (IsAbsent(readings[Metric::kCoreClock], Missing::kError) ? 0 : 1);
}

}  // namespace

DriverFinding FindingForFault(Vendor vendor, const wire::GpuFault& fault) {
  const auto finding = [&](Health health, std::string action) {
    return DriverFinding{health,
                         {std::string(EnumName(fault.kind)), fault.message, std::move(action)}};
  };
  switch (fault.kind) {
    case wire::FaultKind::kLost:
      return finding(Health::kLost,
                     "reboot the node; if this happens again, check the card's seating and power");
    case wire::FaultKind::kHung:
      return finding(Health::kUnresponsive,
                     fmt::format("look {}in the kernel log; if this lasts, reset the GPU or reboot",
                                 TraitsOf(vendor).reports_xids ? "for Xids " : ""));
    case wire::FaultKind::kCrashed:
      return finding(
          Health::kFailed,
          "reset the GPU or update the driver; until then, a separate probe reads this GPU");
    case wire::FaultKind::kDenied:
      return finding(Health::kFailed, "give the agent access to the GPU's device file");
    case wire::FaultKind::kDetached:
      return finding(Health::kWarning, "unless a change is under way, run `gpuward attach`");
    case wire::FaultKind::kError:
      break;
  }
  return finding(
      Health::kFailed,
      "look in the kernel log; in a container, check that the device files are still accessible");
}

DriverFinding FindingForVanished(const DriverStatus& driver) {
  if (driver.state == DriverState::kOk) {
    return {
        Health::kLost,
        {"vanished", "the driver no longer lists the GPU",
         "look in the kernel log; if the GPU was removed on purpose, run `gpuward health accept`"}};
  }
  return {Health::kLost,
          {"driver_unavailable", "the GPU's driver is unusable: " + driver.message,
           "run `gpuward doctor`"}};
}

std::vector<DriverFinding> FindingsIn(const Readings& readings) {
  constexpr double kReboot = 2;
  constexpr double kDrainPeerTraffic = 3;
  constexpr double kDegradedMemory = 1;
  std::vector<DriverFinding> findings;
  const Reading& recovery = readings[Metric::kRecoveryAction];
  if (recovery == kReboot) {
    findings.push_back(
        {Health::kFailed,
         {"reboot_required", "the driver asks for a reboot", "drain and reboot the node"}});
  } else if (recovery == kDrainPeerTraffic) {
    findings.push_back({Health::kWarning,
                        {"drain_required", "the driver asks for traffic between GPUs to stop",
                         "end the jobs that span GPUs"}});
  } else if (readings.IsSet(Metric::kRecoveryAction)) {
    findings.push_back(
        {Health::kFailed,
         {"reset_required", "the driver asks for a reset", "drain and reset the GPU"}});
  }
  if (readings.IsSet(Metric::kRowRemapFailed)) {
    findings.push_back(
        {Health::kFailed,
         {"row_remap_failed", "a bad memory row could not be replaced", "have the GPU replaced"}});
  }
  if (readings.IsSet(Metric::kRowRemapPending) || readings.IsSet(Metric::kPageRetirementPending)) {
    findings.push_back({Health::kWarning,
                        {"memory_repair_pending", "faulty memory stays in use until the next reset",
                         "reset the GPU when it is next idle"}});
  }
  // With amdgpu, all sensors fail for a few seconds in every reset, so this starts as a warning.
  if (AllSensorsFail(readings)) {
    findings.push_back(
        {Health::kWarning,
         {"sensors_failing", "the driver fails every read of a sensor, as it does during a reset",
          "look in the kernel log; if this lasts, reboot"},
         std::chrono::seconds(10)});
  }
  if (CountMissingBasicSensors(readings, Missing::kNotPermitted) > 0) {
    findings.push_back({Health::kFailed,
                        {"not_permitted", "the agent is denied every read of a sensor",
                         "give the agent access to the GPU's device file and its files in /sys"}});
  }
  if (readings.IsSet(Metric::kWedged)) {
    findings.push_back({Health::kFailed,
                        {"wedged", "the driver has stopped trying to recover the GPU",
                         "look in the kernel log; then rebind the driver, or reboot"}});
  }
  if (readings[Metric::kMemoryHealth] == kDegradedMemory) {
    findings.push_back({Health::kWarning,
                        {"memory_degraded", "the GPU's memory has had too many corrected errors",
                         "reset the GPU when it is next idle"}});
  } else if (readings.IsSet(Metric::kMemoryHealth)) {
    findings.push_back({Health::kFailed,
                        {"memory_failed", "the GPU's memory has had too many uncorrected errors",
                         "have the GPU replaced"}});
  }
  if (readings.IsSet(Metric::kDegradedLinks)) {
    findings.push_back({Health::kWarning,
                        {"link_degraded", "a link to another GPU is slower than it should be",
                         "check the bridge or the baseboard"}});
  }
  if (readings.IsSet(Metric::kFailedLinks)) {
    findings.push_back(
        {Health::kWarning,
         {"link_failed", "a link to another GPU has failed", "check the bridge or the baseboard"}});
  }
  return findings;
}

}  // namespace gpuward::agent
