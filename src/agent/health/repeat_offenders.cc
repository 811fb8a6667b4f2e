#include "agent/health/repeat_offenders.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "model/peers.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// Faults on different GPUs that begin this close together have a common cause.
constexpr auto kSameMoment = 30s;
constexpr std::size_t kMaxFaultsInMessage = 10;
// A new start can be a little ahead, because it follows the faults that other nodes have dated.
constexpr auto kMaxClockDifference = 10min;

/// How far a fatal finding shows that the card itself is faulty.
enum class Blame : std::uint8_t {
  kCard,         ///< It counts, unless all of the driver's GPUs fail together.
  kCardIfAlone,  ///< A fault of another GPU or of a switch can cause it too.
  kNone,
};
using enum Blame;

struct BlameRule {
  std::string_view code;
  Blame blame;
  /// The reading that raises the finding. While it has no value, the finding's absence proves
  /// nothing.
  std::optional<Metric> metric = {};
};

// A fatal finding that stays after its cause has gone is `kCard` unless it is listed here. A
// finding that lasts only as long as its cause counts only if it is listed. `vanished` is not,
// because a card also vanishes when it is removed on purpose, or when its driver is upgraded.
constexpr auto kRules = std::to_array<BlameRule>({
    {"off_the_bus", kCard},
    {kNotInDriverCode, kCard},
    {"wedged", kCard, Metric::kWedged},
    {"memory_failed", kCard, Metric::kMemoryHealth},
    {"row_remap_failed", kCard, Metric::kRowRemapFailed},
    {"sram_threshold", kCard, Metric::kSramThresholdExceeded},
    {"memory_unrepairable", kCard, Metric::kMemoryUnrepairable},
    {"reset_required", kCardIfAlone, Metric::kRecoveryAction},
    {"reboot_required", kCardIfAlone, Metric::kRecoveryAction},
    {"bus_reset_required", kCardIfAlone, Metric::kRecoveryAction},
    {"system_reboot_required", kCardIfAlone, Metric::kRecoveryAction},
    {"pcie_fatal", kCardIfAlone},  // The error may be on a bridge above several GPUs.
    {"xid_154", kCardIfAlone},     // The driver asks for a recovery.
    {"wedged_at_start", kNone},    // The usual cause is that a firmware file is not installed.
    {"xid_54", kNone},             // A power cable is not connected.
    // These are errors of an NVLink, which has two ends.
    {"xid_74", kCardIfAlone},
    {"xid_144", kCardIfAlone},
    {"xid_145", kCardIfAlone},
    {"xid_146", kCardIfAlone},
    {"xid_147", kCardIfAlone},
    {"xid_148", kCardIfAlone},
    {"xid_149", kCardIfAlone},
    {"xid_150", kCardIfAlone},
    {"xid_155", kCardIfAlone},
});

const BlameRule* FindRule(std::string_view code) {
  const auto* rule = std::ranges::find(kRules, code, &BlameRule::code);
  return rule == kRules.end() ? nullptr : rule;
}

Blame BlameOf(std::string_view code) {
  const BlameRule* rule = FindRule(code);
  return rule ? rule->blame : kCard;
}

bool IsDoubtful(const Node& node, const Gpu& gpu, std::string_view code) {
  // A DRM card is also reported as off the bus when somebody unbinds its driver.
  if (code == "off_the_bus") return TraitsOf(gpu.vendor).uses_drm;
  // If no card of the model has started, the driver's installation is the likelier cause.
  return code == kNotInDriverCode && PeersOf(gpu, node.gpus).empty();
}

/// Returns the GPU's findings that may be the card's fault. A finding has a time only if it is one
/// occurrence of an error, such as an Xid.
std::vector<FatalFault> CurrentFaults(const Node& node, const Gpu& gpu,
                                      const GpuHealthRecord& record) {
  std::vector<FatalFault> faults;
  for (const HealthReason& reason : gpu.reasons) {
    if (reason.severity < Health::kFailed || BlameOf(reason.code) == kNone) continue;
    const bool is_held =
        std::ranges::any_of(record.boot.held_findings, [&](const HeldFinding& held) {
          return held.reason.code == reason.code && !held.clears_at;
        });
    if (is_held || (FindRule(reason.code) && !IsDoubtful(node, gpu, reason.code)))
      faults.push_back({is_held ? reason.since : WallTime(), reason.code});
  }
  return faults;
}

bool HasRecovered(const Gpu& gpu, const FatalFault& fault, std::span<const FatalFault> current) {
  const auto same = std::ranges::find(current, fault.code, &FatalFault::code);
  // An error with another time has happened after a reset, a reboot or `health clear`.
  if (same != current.end()) return same->time != WallTime() && same->time != fault.time;
  const BlameRule* rule = FindRule(fault.code);
  if (!rule || !rule->metric) return true;
  const Reading& reading = gpu.sample.readings[*rule->metric];
  return reading || IsAbsent(reading, Missing::kNotSupported);
}

std::vector<FatalFault> CountingFaultsOf(const GpuHealthRecord& record,
                                         const CardFaults& elsewhere) {
  std::vector<FatalFault> faults = record.fatal_faults;
  faults.insert(faults.end(), elsewhere.faults.begin(), elsewhere.faults.end());
  return CountingFaults(std::move(faults), std::max(record.new_start_at, elsewhere.new_start_at));
}

/// Returns whether an old record of the kernel log reports a fault that has been counted already,
/// for example from NVML's events while the log could not be read.
bool IsReplayed(const FatalFault& fault, const GpuHealthRecord& record, WallTime now) {
  if (record.fatal_faults.empty()) return false;
  // A last fault in the future means only that the clock has been set back.
  const WallTime last = record.fatal_faults.back().time;
  return fault.time <= last && last < now;
}

void Count(const FatalFault& fault, GpuHealthRecord& record, const CardFaults& elsewhere,
           WallTime now) {
  std::vector<FatalFault>& faults = record.fatal_faults;
  // If the clock has been set back, the new start would excuse every fault until it had caught up.
  if (record.new_start_at > now + kMaxClockDifference) {
    faults.clear();
    record.new_start_at = fault.time - 1s;
  }
  if (faults.size() >= kMaxFatalFaults) {
    // The faults that have made the card a repeat offender stay.
    std::vector<FatalFault> decisive = CountingFaultsOf(record, elsewhere);
    decisive.resize(std::min(decisive.size(), kFaultsOfRepeatOffender));
    const auto oldest = std::ranges::find_if(
        faults, [&](const FatalFault& old) { return std::ranges::count(decisive, old) == 0; });
    faults.erase(oldest == faults.end() ? faults.begin() : oldest);
  }
  faults.push_back(fault);
}

bool HasOwnFault(const GpuHealthRecord* record) {
  return std::ranges::any_of(record->ongoing_faults,
                             [](const FatalFault& fault) { return BlameOf(fault.code) == kCard; });
}

/// Takes back the faults that began at about `time`, if they have a cause outside their cards.
bool DiscountCommonCause(const Node& node, Vendor vendor, WallTime time, NodeHealthRecord& stored) {
  std::vector<GpuHealthRecord*> failed;
  for (GpuHealthRecord& record : stored.gpus) {
    if (record.vendor == vendor && !record.ongoing_faults.empty() &&
        std::chrono::abs(record.ongoing_faults.front().time - time) <= kSameMoment)
      failed.push_back(&record);
  }
  const auto gpu_count = std::ranges::count_if(node.gpus, [&](const Gpu& gpu) {
    return gpu.vendor == vendor && !gpu.identity.uuid.starts_with(kUnidentifiedPrefix);
  });
  const bool all_failed = gpu_count > 1 && std::ranges::count_if(failed, HasOwnFault) >= gpu_count;
  const bool switch_failed =
      std::ranges::any_of(stored.host.held_findings, [](const HeldFinding& held) {
        return held.reason.code.starts_with("sxid") && held.reason.severity >= Health::kFailed;
      });
  bool changed = false;
  for (GpuHealthRecord* record : failed) {
    const bool excused = HasOwnFault(record) ? all_failed : failed.size() > 1 || switch_failed;
    if (excused && std::erase(record->fatal_faults, record->ongoing_faults.front()) > 0)
      changed = true;
  }
  return changed;
}

HealthReason FindingFor(std::span<const FatalFault> counting) {
  std::vector<std::string> faults;
  faults.reserve(kMaxFaultsInMessage);
  for (const FatalFault& fault : counting.last(std::min(counting.size(), kMaxFaultsInMessage)))
    faults.push_back(fmt::format("{} at {}", fault.code, FormatLocalTime(fault.time)));
  return {"repeat_offender",
          "the GPU keeps having fatal hardware faults: " + Join(faults, ", "),
          "have the GPU inspected or replaced; to put it back in service, run `gpuward health "
          "clear`",
          {},
          Health::kFailed};
}

}  // namespace

bool TrackFatalFaults(const Node& node, Gpu& gpu, GpuHealthRecord& record, NodeHealthRecord& stored,
                      const CardFaults& elsewhere) {
  // A placeholder's UUID may stand for another card the next time.
  if (gpu.identity.uuid.starts_with(kUnidentifiedPrefix)) return false;
  const std::vector<FatalFault> current = CurrentFaults(node, gpu, record);
  std::vector<FatalFault>& ongoing = record.ongoing_faults;
  const auto has_ended = [&](const FatalFault& fault) {
    return IsUp(gpu) && HasRecovered(gpu, fault, current);
  };
  bool changed = std::erase_if(ongoing, has_ended) > 0;
  bool has_grown = false;
  for (FatalFault fault : current) {
    if (fault.time == WallTime()) fault.time = node.time;
    if (std::ranges::count(ongoing, fault.code, &FatalFault::code) > 0) continue;
    if (ongoing.empty() && !IsReplayed(fault, record, node.time))
      Count(fault, record, elsewhere, node.time);
    ongoing.push_back(std::move(fault));
    has_grown = true;
  }
  // The cause may show only a little later than the fault.
  if (has_grown || (!ongoing.empty() && node.time - ongoing.front().time <= kSameMoment))
    changed = DiscountCommonCause(node, gpu.vendor, ongoing.front().time, stored) || changed;
  const std::vector<FatalFault> counting = CountingFaultsOf(record, elsewhere);
  if (MakesRepeatOffender(counting)) AddReason(gpu, FindingFor(counting));
  return changed || has_grown;
}

void GiveNewStart(GpuHealthRecord& record, const CardFaults& elsewhere, WallTime now) {
  const std::vector<FatalFault> counting = CountingFaultsOf(record, elsewhere);
  if (MakesRepeatOffender(counting)) record.new_start_at = std::max(now, counting.back().time);
}

}  // namespace gpuward::agent
