#include "compat/dcgmi/health_systems.h"

#include <algorithm>

namespace gpuward::compat::dcgmi {
namespace {

/// Assigns the findings with a given code to a system.
struct CodeMapping {
  std::string_view code;  ///< A code that ends in an underscore is a prefix.
  HealthSystem system;
};

constexpr auto kCodeMappings = std::to_array<CodeMapping>({
    {"pcie_", HealthSystem::kPcie},
    {"off_the_bus", HealthSystem::kPcie},
    {"xid_79", HealthSystem::kPcie},
    {"threshold_pcie_", HealthSystem::kPcie},
    {"link_", HealthSystem::kLink},
    {"xid_74", HealthSystem::kLink},
    {"ecc_", HealthSystem::kMemory},
    {"memory_", HealthSystem::kMemory},
    {"row_remap_failed", HealthSystem::kMemory},
    {"cache_uncorrected", HealthSystem::kMemory},
    {"corrected_error_rate", HealthSystem::kMemory},
    {"xid_48", HealthSystem::kMemory},
    {"xid_63", HealthSystem::kMemory},
    {"xid_64", HealthSystem::kMemory},
    {"xid_92", HealthSystem::kMemory},
    {"xid_94", HealthSystem::kMemory},
    {"xid_95", HealthSystem::kMemory},
    {"xid_140", HealthSystem::kMemory},
    {"threshold_ecc_", HealthSystem::kMemory},
    {"thermal_", HealthSystem::kThermal},
    {"hardware_slowdown", HealthSystem::kThermal},
    {"power_brake", HealthSystem::kPower},
    {"xid_54", HealthSystem::kPower},
    {"threshold_power_", HealthSystem::kPower},
});

HealthSystem SystemOf(std::string_view code) {
  if (code.ends_with("_celsius")) return HealthSystem::kThermal;
  const auto* mapping = std::ranges::find_if(kCodeMappings, [&](const CodeMapping& c) {
    return c.code.ends_with('_') ? code.starts_with(c.code) : code == c.code;
  });
  return mapping == kCodeMappings.end() ? HealthSystem::kDriver : mapping->system;
}

/// Returns whether the GPU reports any of the metrics that the agent checks this system with.
bool CanCheck(const Gpu& gpu, HealthSystem system) {
  const auto has = [&](auto... metrics) {
    return (gpu.sample.readings[metrics].has_value() || ...);
  };
  switch (system) {
    case HealthSystem::kPcie:
      return has(Metric::kPcieReplays, Metric::kPcieLanes);
    case HealthSystem::kLink:
      return has(Metric::kLinkCrcFlitErrors, Metric::kLinkReplayErrors, Metric::kFailedLinks);
    case HealthSystem::kMemory:
      return has(Metric::kEccUncorrectedVolatile, Metric::kRowRemapFailed,
                 Metric::kPageRetirementPending, Metric::kMemoryHealth);
    case HealthSystem::kThermal:
      return has(Metric::kThrottleThermal, Metric::kThrottleHardwareThermal);
    case HealthSystem::kPower:
      return has(Metric::kThrottlePowerBrake);
    case HealthSystem::kDriver:
      return IsUp(gpu) && !gpu.sample.suspended;
  }
  return false;
}

}  // namespace

SystemHealth CheckSystem(const Node& node, const ResolvedEntity& entity, HealthSystem system) {
  SystemHealth result{.checked = entity.gpu != nullptr && CanCheck(*entity.gpu, system)};
  const auto add = [&](Health severity, std::string message) {
    result.health = std::max(result.health, severity);
    result.checked = true;
    result.messages.push_back(std::move(message));
  };
  if (!entity.gpu) {
    if (system == HealthSystem::kDriver) add(Health::kLost, "the device is missing from the node");
    return result;
  }
  for (const HealthReason& reason : entity.gpu->reasons) {
    if (SystemOf(reason.code) == system)
      add(reason.severity, fmt::format("{} [{}]: {}", reason.message, reason.code, reason.action));
  }
  for (const DriverStatus& driver : node.drivers) {
    if (system == HealthSystem::kDriver && driver.vendor == entity.gpu->vendor &&
        driver.state != DriverState::kOk)
      add(Health::kWarning,
          fmt::format("the driver's state is {}: {}", EnumName(driver.state), driver.message));
  }
  return result;
}

std::string HealthWord(Health health) {
  if (health == Health::kOk) return "Healthy";
  return health == Health::kWarning ? "Warning" : "Failure";
}

}  // namespace gpuward::compat::dcgmi
