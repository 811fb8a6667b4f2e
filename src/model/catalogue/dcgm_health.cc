#include "model/catalogue/dcgm_health.h"

#include <algorithm>

#include <fmt/core.h>

namespace gpuward {
namespace {

/// Findings that belong to another system than the check that they fail. One check has all the
/// Xids, for example, whatever their cause.
struct CodeMapping {
  HealthSystem system;
  std::string_view codes;  ///< Written as for `CodeIsAmong`.
};

constexpr auto kCodeMappings = std::to_array<CodeMapping>({
    {HealthSystem::kPcie, "off_the_bus bus_reset_required xid_79 threshold_pcie_*"},
    {HealthSystem::kLink,
     "imex_recovery_required xid_74 xid_136 xid_144 xid_145 xid_146 xid_147 xid_148 xid_149 "
     "xid_150 xid_155 threshold_link_* threshold_active_links threshold_fabric_*"},
    {HealthSystem::kMemory,
     "ras_deferred ras_uncorrected bad_page_limit xid_48 xid_63 xid_64 xid_92 xid_94 xid_95 "
     "xid_140 xid_156 xid_171 xid_172 threshold_ecc_* threshold_sram_* threshold_dram_*"},
    {HealthSystem::kPower, "xid_54 threshold_power_*"},
});

HealthSystem SystemOf(std::string_view code) {
  if (code.ends_with("_celsius")) return HealthSystem::kThermal;
  for (const CodeMapping& mapping : kCodeMappings) {
    if (CodeIsAmong(code, mapping.codes)) return mapping.system;
  }
  const HealthCheck* check = FindCheckCovering(code);
  return check ? check->system : HealthSystem::kDriver;
}

bool HasMainCheck(std::span<const CheckResult> results, HealthSystem system) {
  return std::ranges::any_of(results, [&](const CheckResult& result) {
    return result.check->system == system && result.check->kind == HealthCheck::Kind::kMain &&
           result.outcome != CheckOutcome::kNotPossible;
  });
}

}  // namespace

SystemHealth CheckSystem(const Node& node, const Gpu* gpu, HealthSystem system) {
  SystemHealth result;
  const auto add = [&](Health severity, std::string code, std::string message) {
    result.health = std::max(result.health, severity);
    result.checked = true;
    result.findings.push_back({severity, std::move(code), std::move(message)});
  };
  if (!gpu) {
    if (system == HealthSystem::kDriver)
      add(Health::kLost, "", "the device is missing from the node");
    return result;
  }
  // A GPU that cannot be read fails its main check of the driver, but perhaps under another system.
  result.checked = IsUp(*gpu) && (HasMainCheck(CheckResultsOf(node, *gpu), system) ||
                                  HasMainCheck(CheckResultsOf(node), system));
  for (const std::vector<HealthReason>* findings : {&gpu->reasons, &node.findings}) {
    for (const HealthReason& reason : *findings) {
      if (reason.severity != Health::kOk && SystemOf(reason.code) == system)
        add(reason.severity, reason.code,
            fmt::format("{} [{}]: {}", reason.message, reason.code, reason.action));
    }
  }
  for (const DriverStatus& driver : BadDriversWithoutFinding(node)) {
    if (system == HealthSystem::kDriver && driver.vendor == gpu->vendor)
      add(Health::kWarning, "",
          fmt::format("the driver's state is {}: {}", EnumName(driver.state), driver.message));
  }
  return result;
}

}  // namespace gpuward
