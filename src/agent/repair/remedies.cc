#include "agent/repair/remedies.h"

#include <algorithm>

#include "model/diagnostic.h"
#include "model/repair.h"

namespace gpuward::agent {
namespace {

using enum Remedy;

struct RemedyRule {
  std::string_view code;
  Remedy remedy;
};

// Any other fatal Xid calls for a reset, as NVIDIA's catalogue says.
constexpr auto kRules = std::to_array<RemedyRule>({
    {"reset_required", kReset},
    {"ecc_uncorrected", kReset},
    {"cache_uncorrected", kReset},
    {"compute_uncorrected", kReset},
    {"non_compute_uncorrected", kReset},
    {"ras_uncorrected", kReset},
    {"reset_failed", kReset},
    {"xid_79", kReboot},
    {"xid_151", kReboot},
    {"off_the_bus", kReboot},
    {"pcie_fatal", kReboot},
    {"wedged", kReboot},
    {"reboot_required", kReboot},
    {"bus_reset_required", kReboot},
    {"system_reboot_required", kReboot},
});

constexpr auto kIrreparableCodes = std::to_array<std::string_view>({
    "repeat_offender", "row_remap_failed", "sram_threshold", "memory_unrepairable", "memory_failed",
    "bad_page_limit",
    "xid_54",  // A power cable is not connected.
});

bool IsFault(const HealthReason& finding) {
  return finding.severity >= Health::kFailed && !IsRepairFinding(finding.code);
}

const HealthReason* WorstOf(const Gpu& gpu, bool counts_tests) {
  const HealthReason* worst = nullptr;
  for (const HealthReason& finding : gpu.reasons) {
    if (!IsFault(finding) || (!counts_tests && finding.code.starts_with(kDiagFindingPrefix)))
      continue;
    if (!worst || finding.severity > worst->severity) worst = &finding;
  }
  return worst;
}

Remedy RemedyForFault(std::string_view code, Vendor vendor) {
  // A DRM card is also reported as off the bus when somebody unbinds its driver on purpose.
  if (code == "off_the_bus" && TraitsOf(vendor).uses_drm) return kNone;
  const auto* rule = std::ranges::find(kRules, code, &RemedyRule::code);
  if (rule != kRules.end()) return rule->remedy;
  return code.starts_with("xid_") ? kReset : kNone;
}

bool HasLinkTo(const Gpu& from, const Gpu& to) {
  return std::ranges::count(from.sample.topology.links, to.identity.pci_address,
                            &Link::remote_pci_address) > 0;
}

}  // namespace

const HealthReason* WorstFault(const Gpu& gpu) { return WorstOf(gpu, true); }

const HealthReason* WorstFaultBesidesTests(const Gpu& gpu) { return WorstOf(gpu, false); }

const HealthReason* FindIrreparableFault(const Gpu& gpu) {
  const auto found = std::ranges::find_if(gpu.reasons, [](const HealthReason& finding) {
    return IsFault(finding) && std::ranges::count(kIrreparableCodes, finding.code) > 0;
  });
  return found == gpu.reasons.end() ? nullptr : &*found;
}

Remedy RemedyFor(const Gpu& gpu) {
  Remedy remedy = kNone;
  for (const HealthReason& finding : gpu.reasons) {
    if (IsFault(finding)) remedy = std::max(remedy, RemedyForFault(finding.code, gpu.vendor));
  }
  return remedy;
}

std::vector<const Gpu*> GpusResetWith(const Gpu& gpu, const Node& node) {
  std::vector<const Gpu*> group{&gpu};
  if (!TraitsOf(gpu.vendor).resets_linked_gpus) return group;
  // A GPU that gives no readings shows no links, so the links are followed in both directions.
  for (std::size_t next = 0; next < group.size(); ++next) {
    for (const Gpu& other : node.gpus) {
      if ((HasLinkTo(*group[next], other) || HasLinkTo(other, *group[next])) &&
          std::ranges::count(group, &other) == 0)
        group.push_back(&other);
    }
  }
  return group;
}

}  // namespace gpuward::agent
