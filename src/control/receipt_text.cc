#include "control/receipt_text.h"

#include "base/text/or_dash.h"
#include "base/text/strings.h"

namespace gpuward {
namespace {

/// Returns text such as " 700W -> 300W".
std::string Transition(const ChangeRecord& change) {
  if (change.before.empty() && change.wanted.empty() && change.after.empty()) return "";
  if (change.outcome != Outcome::kDone && change.outcome != Outcome::kUnchanged)
    return fmt::format(" was {}, wanted {}", OrDash(change.before), OrDash(change.wanted));
  return fmt::format(" {} -> {}", OrDash(change.before),
                     OrDash(change.after.empty() ? change.wanted : change.after));
}

}  // namespace

std::string DescribeRequest(const Command& command) {
  return FormatInstructions(command.instructions) +
         (command.gpus.empty() ? "" : " on " + command.gpus) + (command.force ? ", forced" : "") +
         (command.dry_run ? ", dry run" : "");
}

std::vector<std::string> DescribeOutcome(const Receipt& receipt) {
  std::vector<std::string> lines;
  lines.reserve(receipt.changes.size() + 1);
  for (const ChangeRecord& change : receipt.changes) {
    lines.push_back(fmt::format("{}: {}{}, {}", DisplayName(change), EnumName(change.action),
                                Transition(change), EnumName(change.outcome)));
  }
  const Command& command = receipt.command;
  const bool is_about_holder = command.Has(Action::kWarnIdle) || command.Has(Action::kEndJob);
  if (receipt.error) {
    // An entry that the server has shortened has a message, but may have no code.
    const std::string_view code = EnumName(receipt.error->code);
    lines.push_back(fmt::format("{}{}{}", code, code.empty() ? "" : ": ", receipt.error->message));
  } else if (is_about_holder && !receipt.changes.empty()) {
    lines.push_back(receipt.changes.front().message);
  }
  return lines;
}

}  // namespace gpuward
