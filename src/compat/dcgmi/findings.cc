#include "compat/dcgmi/findings.h"

#include <algorithm>

namespace gpuward::compat::dcgmi {
namespace {

struct Clue {
  std::string_view code;  ///< Or, if it ends in an underscore, the start of several.
  System system;
};

constexpr auto kClues = std::to_array<Clue>({
    {"pcie_", System::kPcie},
    {"off_the_bus", System::kPcie},
    {"xid_79", System::kPcie},
    {"threshold_pcie_", System::kPcie},
    {"link_", System::kLink},
    {"xid_74", System::kLink},
    {"ecc_", System::kMemory},
    {"memory_", System::kMemory},
    {"row_remap_failed", System::kMemory},
    {"cache_uncorrected", System::kMemory},
    {"corrected_error_rate", System::kMemory},
    {"xid_48", System::kMemory},
    {"xid_63", System::kMemory},
    {"xid_64", System::kMemory},
    {"xid_92", System::kMemory},
    {"xid_94", System::kMemory},
    {"xid_95", System::kMemory},
    {"xid_140", System::kMemory},
    {"threshold_ecc_", System::kMemory},
    {"thermal_", System::kThermal},
    {"hardware_slowdown", System::kThermal},
    {"power_brake", System::kPower},
    {"xid_54", System::kPower},
    {"threshold_power_", System::kPower},
});

System SystemOf(std::string_view code) {
  if (code.ends_with("_celsius")) return System::kThermal;
  const auto* clue = std::ranges::find_if(kClues, [&](const Clue& c) {
    return c.code.ends_with('_') ? code.starts_with(c.code) : code == c.code;
  });
  return clue == kClues.end() ? System::kDriver : clue->system;
}

/// Whether the GPU reports what the agent judges this system by.
bool CanJudge(const Gpu& gpu, System system) {
  const auto has = [&](auto... metrics) {
    return (gpu.sample.readings[metrics].has_value() || ...);
  };
  switch (system) {
    case System::kPcie:
      return has(Metric::kPcieReplays, Metric::kPcieLanes);
    case System::kLink:
      return has(Metric::kLinkCrcFlitErrors, Metric::kLinkReplayErrors, Metric::kFailedLinks);
    case System::kMemory:
      return has(Metric::kEccUncorrectedVolatile, Metric::kRowRemapFailed,
                 Metric::kPageRetirementPending, Metric::kMemoryHealth);
    case System::kThermal:
      return has(Metric::kThrottleThermal, Metric::kThrottleHardwareThermal);
    case System::kPower:
      return has(Metric::kThrottlePowerBrake);
    case System::kDriver:
      return IsUp(gpu) && !gpu.sample.suspended;
  }
  return false;
}

}  // namespace

Finding Examine(const Node& node, const Entity& entity, System system) {
  Finding finding{.checked = entity.gpu != nullptr && CanJudge(*entity.gpu, system)};
  const auto add = [&](Health severity, std::string message) {
    finding.health = std::max(finding.health, severity);
    finding.checked = true;
    finding.messages.push_back(std::move(message));
  };
  if (!entity.gpu) {
    if (system == System::kDriver) add(Health::kLost, "the node no longer has it");
    return finding;
  }
  for (const HealthReason& reason : entity.gpu->reasons) {
    if (SystemOf(reason.code) == system)
      add(reason.severity, fmt::format("{} [{}]: {}", reason.message, reason.code, reason.action));
  }
  for (const DriverStatus& driver : node.drivers) {
    if (system == System::kDriver && driver.vendor == entity.gpu->vendor &&
        driver.state != DriverState::kOk)
      add(Health::kWarning,
          fmt::format("the driver is {}: {}", Word(driver.state), driver.message));
  }
  return finding;
}

std::string HealthWord(Health health) {
  if (health == Health::kOk) return "Healthy";
  return health == Health::kWarning ? "Warning" : "Failure";
}

}  // namespace gpuward::compat::dcgmi
