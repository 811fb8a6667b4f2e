#include "cli/render/repairs.h"

#include <algorithm>

#include "base/time/timestamp.h"
#include "cli/render/table.h"
#include "model/repair_text.h"

namespace gpuward::cli {
namespace {

TextStyle StyleOf(const Repair& repair) {
  if (repair.step == RepairStep::kRepaired) return TextStyle::kGreen;
  if (repair.step == RepairStep::kFailed) return TextStyle::kRed;
  return repair.HasEnded() ? TextStyle::kNone : TextStyle::kYellow;
}

}  // namespace

std::string NameOfRepairedGpu(const ListedRepair& listed, bool with_node) {
  const Repair& repair = listed.repair;
  return (with_node ? listed.node + ", " : "") +
         (repair.index ? fmt::format("GPU {}", *repair.index) : repair.uuid);
}

std::string DescribeRepairStep(const ListedRepair& listed, bool with_node) {
  const std::string details = DetailsOf(listed);
  return fmt::format("{}: {}{}{}", NameOfRepairedGpu(listed, with_node),
                     EnumName(listed.repair.step), details.empty() ? "" : ": ", details);
}

std::string ShowRepairs(std::span<const ListedRepair> repairs, bool with_node,
                        const Terminal& terminal) {
  if (repairs.empty()) return "None.\n";
  TextTable table({{"NODE", false, 0, 0, true},
                   {"GPU", true},
                   {"STEP"},
                   {"SINCE", false, 1},
                   {"REMEDY"},
                   {"BY", false, 2},
                   {"ID", false, 4},
                   {"CAUSE", false, 3, 24, true}});
  std::string notes;
  for (const ListedRepair& listed : repairs) {
    const Repair& repair = listed.repair;
    table.Add({{with_node ? listed.node : ""},
               {repair.index ? std::to_string(*repair.index) : repair.uuid},
               {std::string(EnumName(repair.step)), StyleOf(repair)},
               {FormatLocalTime(repair.step_since)},
               {std::string(EnumName(repair.remedy))},
               {repair.automatic ? "automatic" : "operator"},
               {repair.id},
               {repair.cause}});
    const std::string details = DetailsOf(listed);
    if (details.empty() && repair.action.empty()) continue;
    notes += terminal.Wrap(fmt::format("{}: {}", NameOfRepairedGpu(listed, with_node), details),
                           TextStyle::kDim);
    if (!repair.action.empty()) notes += terminal.Wrap("  " + repair.action, TextStyle::kNone, 4);
  }
  const bool simulated = std::ranges::any_of(repairs, &ListedRepair::simulated);
  return (simulated ? terminal.Wrap("SIMULATED", TextStyle::kBold) : "") + table.Render(terminal) +
         notes;
}

}  // namespace gpuward::cli
