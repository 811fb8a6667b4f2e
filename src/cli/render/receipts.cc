#include "cli/render/receipts.h"

#include <algorithm>

#include "base/text/or_dash.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/render/table.h"
#include "cli/render/units.h"
#include "control/receipt_text.h"

namespace gpuward::cli {
namespace {

TextStyle StyleOf(Outcome outcome) {
  if (outcome == Outcome::kDone) return TextStyle::kGreen;
  if (outcome == Outcome::kUnchanged || outcome == Outcome::kPlanned) return TextStyle::kNone;
  return outcome == Outcome::kPending ? TextStyle::kYellow : TextStyle::kRed;
}

std::string IndexOf(const ChangeRecord& change) {
  return change.index ? std::to_string(*change.index) : OrDash(change.uuid);
}

std::string ShowProfiles(std::span<const Receipt> receipts, bool with_node,
                         const Terminal& terminal) {
  TextTable table({{"NODE", false, 0, 0, true},
                   {"GPU", true},
                   {"PROFILE"},
                   {"MEMORY", true},
                   {"SMS", true, 1},
                   {"FREE", true},
                   {"MAX", true}});
  for (const Receipt& receipt : receipts) {
    for (const ChangeRecord& change : receipt.changes) {
      for (const MigProfile& profile : change.profiles) {
        table.Add({{with_node ? receipt.node : ""},
                   {IndexOf(change)},
                   {profile.name},
                   {ShowBytes(profile.memory_bytes)},
                   {std::to_string(profile.multiprocessors)},
                   {std::to_string(profile.free)},
                   {std::to_string(profile.max_instances)}});
      }
    }
  }
  return table.Render(terminal);
}

}  // namespace

Result<> CheckReceipt(const Receipt& receipt, bool via_fleet) {
  if (!receipt.error) return {};
  Error error = *receipt.error;
  if (receipt.outcome == Outcome::kUnknown) {
    const std::string audit =
        fmt::format("`gpuward audit {}--id {}` shows the outcome once it is known",
                    via_fleet ? "--node " + receipt.node + " " : "", receipt.command.id);
    return Fail(
        error.code, "the outcome is unknown: " + error.message,
        receipt.changes.empty() ? audit : "`gpuward list --json` shows the GPU's current state");
  }
  if (error.code == ErrorCode::kNoAction || error.code == ErrorCode::kOutOfRange)
    error.exit_status = ExitStatus::kBadInput;
  return Failure(error);
}

std::string ShowChanges(std::span<const Receipt> receipts, bool with_node,
                        const Terminal& terminal) {
  if (std::ranges::all_of(receipts, [](const Receipt& receipt) { return receipt.changes.empty(); }))
    return {};
  const std::string banner = std::ranges::any_of(receipts, &Receipt::simulated)
                                 ? terminal.Wrap("SIMULATED", TextStyle::kBold)
                                 : "";
  if (receipts.front().command.Has(Action::kMigProfiles))
    return banner + ShowProfiles(receipts, with_node, terminal);
  TextTable table({{"NODE", false, 0, 0, true},
                   {"GPU", true, 0, 0, true},
                   {"ACTION"},
                   {"BEFORE", false, 0, 12, true},
                   {"WANTED", false, 0, 12, true},
                   {"AFTER", false, 0, 12, true},
                   {"OUTCOME"}});
  std::vector<std::string> notes;
  for (const Receipt& receipt : receipts) {
    for (const ChangeRecord& change : receipt.changes) {
      table.Add({{with_node ? receipt.node : ""},
                 {IndexOf(change)},
                 {std::string(EnumName(change.action))},
                 {OrDash(change.before)},
                 {OrDash(change.wanted)},
                 {OrDash(change.after)},
                 {std::string(EnumName(change.outcome)), StyleOf(change.outcome)}});
      const bool names_gpu =
          change.outcome == Outcome::kFailed || change.outcome == Outcome::kUnknown;
      const std::string note = fmt::format(
          "{}{}{}: {}", names_gpu && with_node ? receipt.node + ", " : "",
          names_gpu ? DisplayName(change) + ", " : "", EnumName(change.action), change.message);
      const bool repeats_error = names_gpu && receipt.changes.size() == 1;
      if (!change.message.empty() && !repeats_error && std::ranges::count(notes, note) == 0)
        notes.push_back(note);
    }
  }
  std::string text = banner + table.Render(terminal);
  for (const std::string& note : notes) text += terminal.Wrap(note, TextStyle::kDim);
  return text;
}

std::string ShowAudit(std::span<const Receipt> receipts, bool with_node, const Terminal& terminal) {
  std::string text;
  for (const Receipt& receipt : receipts) {
    const Command& command = receipt.command;
    text +=
        terminal.Wrap(fmt::format("{}  {}{}  {}  {}  [{}]", FormatLocalTime(command.time),
                                  with_node ? OrDash(receipt.node) + "  " : "", command.who,
                                  DescribeRequest(command), EnumName(receipt.outcome), command.id),
                      StyleOf(receipt.outcome));
    for (const std::string& line : DescribeOutcome(receipt))
      text += terminal.Wrap("  " + line, TextStyle::kDim, 4);
  }
  return receipts.empty() ? "None.\n" : text;
}

}  // namespace gpuward::cli
