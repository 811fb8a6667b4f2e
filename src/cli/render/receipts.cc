#include "cli/render/receipts.h"

#include <algorithm>

#include "api/commands.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/commands/period.h"
#include "cli/render/report.h"
#include "cli/source/gpu_selection.h"
#include "cli/render/table.h"
#include "cli/render/units.h"

namespace gpuward::cli {
namespace {

constexpr std::chrono::seconds kTimeToRecord{10};

Tint TintOf(Outcome outcome) {
  if (outcome == Outcome::kDone) return Tint::kGreen;
  if (outcome == Outcome::kUnchanged || outcome == Outcome::kPlanned) return Tint::kNone;
  return outcome == Outcome::kPending ? Tint::kYellow : Tint::kRed;
}

std::string OrDash(const std::string& text) { return text.empty() ? "-" : text; }

std::string IndexOf(const Change& change) {
  return change.index ? std::to_string(*change.index) : OrDash(change.uuid);
}

std::string ShowProfiles(std::span<const Receipt> receipts, bool with_node,
                         const Terminal& terminal) {
  Table table({{"NODE", false, 0, 0, true},
               {"GPU", true},
               {"PROFILE"},
               {"MEMORY", true},
               {"SMS", true, 1},
               {"FREE", true},
               {"MOST", true}});
  for (const Receipt& receipt : receipts) {
    for (const Change& change : receipt.changes) {
      for (const MigProfile& profile : change.profiles) {
        table.Add({{with_node ? receipt.node : ""},
                   {IndexOf(change)},
                   {profile.name},
                   {ShowBytes(profile.memory_bytes)},
                   {std::to_string(profile.multiprocessors)},
                   {std::to_string(profile.free)},
                   {std::to_string(profile.most)}});
      }
    }
  }
  return table.Render(terminal);
}

/// "700W -> 300W".
std::string Transition(const Change& change) {
  if (change.before.empty() && change.wanted.empty() && change.after.empty()) return "";
  if (change.outcome != Outcome::kDone && change.outcome != Outcome::kUnchanged)
    return fmt::format(" was {}, wanted {}", OrDash(change.before), OrDash(change.wanted));
  return fmt::format(" {} -> {}", OrDash(change.before),
                     OrDash(change.after.empty() ? change.wanted : change.after));
}

}  // namespace

Result<Command> CommandFor(const Invocation& invocation, const ControlOptions& options) {
  Command command{.id = RandomHex(8),
                  .gpus = Join(invocation.gpus, ","),
                  .instructions = options.instructions,
                  .force = options.force,
                  .dry_run = options.dry_run};
  if (options.timeout.empty()) return command;
  command.timeout = TRY(ParseDuration(options.timeout));
  if (command.timeout.count() == 0) return BadInput("--timeout: it takes 1s to 10m");
  return command;
}

Result<Receipt> RunHere(NodeSource& agent, Command command) {
  const Node node = TRY(agent.Read());
  if (const auto selectors = ParseSelectors(command.gpus);
      selectors && std::ranges::count(*selectors, Selector::By::kVisible, &Selector::by) > 0) {
    std::vector<std::string> texts;
    for (const Selector& selector : TRY(Resolve(*selectors, node))) texts.push_back(selector.text);
    if (texts.empty()) return Fail("no GPU is visible");
    command.gpus = Join(texts, ",");
  }
  const auto answers =
      api::DecodeApiReply(agent.Call("POST", api::kCommandsRoute, api::ParametersOf(command),
                                     api::LongestTime(command) + kTimeToRecord));
  if (answers) return answers->receipts.at(0);
  if (answers.error().exit_status == ExitStatus::kBadInput) return Failure(answers.error());
  return Receipt{node.name, command, Outcome::kUnknown,
                 Error{ErrorCode::kInterrupted, answers.error().message}};
}

Result<ExitStatus> StatusOf(const Receipt& receipt) {
  if (!receipt.error) return ExitStatus::kDone;
  Error why = *receipt.error;
  if (receipt.outcome == Outcome::kUnknown) {
    return Fail(
        why.code, "the outcome is unknown: " + why.message,
        receipt.changes.empty()
            ? fmt::format("`gpuward audit --id {}` shows what is learnt of it", receipt.command.id)
            : "`gpuward list --json` shows how the GPU is now");
  }
  if (why.code == ErrorCode::kNoAction || why.code == ErrorCode::kOutOfRange)
    why.exit_status = ExitStatus::kBadInput;
  return Failure(why);
}

std::string ShowChanges(std::span<const Receipt> receipts, bool with_node,
                        const Terminal& terminal) {
  if (std::ranges::all_of(receipts, [](const Receipt& receipt) { return receipt.changes.empty(); }))
    return {};
  const std::string banner = std::ranges::any_of(receipts, &Receipt::simulated)
                                 ? terminal.Wrap("SIMULATED", Tint::kBold)
                                 : "";
  if (receipts.front().command.Has(Action::kMigProfiles))
    return banner + ShowProfiles(receipts, with_node, terminal);
  Table table({{"NODE", false, 0, 0, true},
               {"GPU", true, 0, 0, true},
               {"ACTION"},
               {"BEFORE", false, 0, 12, true},
               {"WANTED", false, 0, 12, true},
               {"AFTER", false, 0, 12, true},
               {"OUTCOME"}});
  std::vector<std::string> notes;
  for (const Receipt& receipt : receipts) {
    for (const Change& change : receipt.changes) {
      table.Add({{with_node ? receipt.node : ""},
                 {IndexOf(change)},
                 {std::string(Word(change.action))},
                 {OrDash(change.before)},
                 {OrDash(change.wanted)},
                 {OrDash(change.after)},
                 {std::string(Word(change.outcome)), TintOf(change.outcome)}});
      const bool own = change.outcome == Outcome::kFailed || change.outcome == Outcome::kUnknown;
      const std::string note =
          fmt::format("{}{}{}: {}", own && with_node ? receipt.node + ", " : "",
                      own ? DisplayName(change) + ", " : "", Word(change.action), change.message);
      const bool in_error = own && receipt.changes.size() == 1;
      if (!change.message.empty() && !in_error && std::ranges::count(notes, note) == 0)
        notes.push_back(note);
    }
  }
  std::string text = banner + table.Render(terminal);
  for (const std::string& note : notes) text += terminal.Wrap(note, Tint::kDim);
  return text;
}

Result<api::Parameters> AuditParameters(const Period& period, const Given& given) {
  api::Parameters parameters = TRY(ParametersOf(period));
  parameters.insert(parameters.end(), given.begin(), given.end());
  return parameters;
}

Result<> NarrowAudit(const Invocation& invocation, std::vector<Receipt>& receipts) {
  if (invocation.gpus.empty()) return {};
  const auto selectors = ParseSelectors(Join(invocation.gpus, ","));
  const auto is_kept = [](const Selector& s) {
    return s.by == Selector::By::kUuid || (s.IsPositional() && !s.vendor);
  };
  if (!selectors || !std::ranges::all_of(*selectors, is_kept))
    return BadInput("--gpu: the audit log knows GPUs by their index and UUID alone");
  const auto is_meant = [&](const Change& change) {
    const Gpu gpu{.index = change.index, .identity = {change.uuid}};
    return std::ranges::any_of(*selectors,
                               [&](const Selector& selector) { return Matches(selector, gpu); });
  };
  std::erase_if(receipts, [&](const Receipt& receipt) {
    return std::ranges::none_of(receipt.changes, is_meant);
  });
  return {};
}

std::string ShowAudit(std::span<const Receipt> receipts, bool with_node, const Terminal& terminal) {
  std::string text;
  for (const Receipt& receipt : receipts) {
    const Command& command = receipt.command;
    const std::string what =
        Summarise(command.instructions) + (command.gpus.empty() ? "" : " on " + command.gpus) +
        (command.force ? ", forced" : "") + (command.dry_run ? ", dry run" : "");
    text += terminal.Wrap(fmt::format("{}  {}{}  {}  {}  [{}]", FormatLocalTime(command.time),
                                      with_node ? OrDash(receipt.node) + "  " : "", command.who,
                                      what, Word(receipt.outcome), command.id),
                          TintOf(receipt.outcome));
    for (const Change& change : receipt.changes) {
      text += terminal.Wrap(fmt::format("  {}: {}{}, {}", DisplayName(change), Word(change.action),
                                        Transition(change), Word(change.outcome)),
                            Tint::kDim, 4);
    }
    if (receipt.error)
      text += terminal.Wrap(
          fmt::format("  {}: {}", Word(CodeOf(receipt.error)), receipt.error->message), Tint::kDim,
          4);
  }
  return receipts.empty() ? "None.\n" : text;
}

Result<ExitStatus> Control(const Invocation& invocation, const ControlOptions& options) {
  NodeSource agent = TRY(NodeSource::Open(invocation.flags, Need::kRealAgent));
  const Receipt receipt = TRY(RunHere(agent, TRY(CommandFor(invocation, options))));
  // So that the next command shows it.
  if (receipt.outcome == Outcome::kDone || receipt.outcome == Outcome::kPartial)
    std::ignore = agent.ReadAfresh();
  TRY(Print(invocation.json ? api::ReceiptJson(receipt)
                            : ShowChanges({&receipt, 1}, false, Terminal::OfStdout())));
  return StatusOf(receipt);
}

Result<ExitStatus> Audit(const Invocation& invocation, const Period& period, const Given& given) {
  NodeSource agent = TRY(NodeSource::Open(invocation.flags, Need::kRealAgent));
  const Node node = TRY(agent.Read());
  std::vector<Receipt> receipts =
      TRY(api::DecodeApiReply(agent.Call("GET", api::kAuditRoute,
                                         TRY(AuditParameters(period, given)), kTimeToRecord)))
          .receipts;
  TRY(NarrowAudit(invocation, receipts));
  const Terminal terminal = Terminal::OfStdout();
  return Print(invocation.json
                   ? api::AuditJson(node.name, receipts)
                   : Title(node, "audit log", terminal) + ShowAudit(receipts, false, terminal));
}

}  // namespace gpuward::cli
