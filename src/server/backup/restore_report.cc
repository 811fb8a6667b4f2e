#include "server/backup/restore_report.h"

#include "base/text/unicode.h"

namespace gpuward::server::backup {
namespace {

constexpr std::size_t kLineWidth = 100;

std::string_view Heading(Effect effect) {
  using enum Effect;
  switch (effect) {
    case kTokenStaysRevoked:
      return "Tokens revoked or used up since the backup, which stay invalid";
    case kTokenUnrevoked:
      return "Tokens revoked since the backup, which come back";
    case kTokenLost:
      return "Tokens that are not in the backup, and stop working";
    case kTokenExpires:
      return "Tokens that the restore expires";
    case kTokenKept:
      return "Tokens that are valid after the restore";
    case kNodeStaysRevoked:
      return "Nodes revoked since the backup, which stay revoked";
    case kNodeUnrevoked:
      return "Nodes revoked since the backup, which can connect again";
    case kNodeKeepsNewKey:
      return "Nodes that joined again since the backup, which keep their new key";
    case kNodeUnremoved:
      return "Nodes removed since the backup, which come back";
    case kNodeLost:
      return "Nodes whose enrolment is not in the backup, which must join again";
    case kNodeUndrained:
      return "Nodes that are drained now, and go back into service";
    case kNodeDrainedAgain:
      return "Nodes that are in service now, and are drained again";
    case kDeclarationUndone:
      return "Nodes whose declaration is undone";
  }
  return {};
}

std::string ListNames(std::string_view heading, const std::set<std::string>& names) {
  if (names.empty()) return "";
  std::string text = fmt::format("{} ({}):\n", heading, names.size());
  std::string line = " ";
  for (const std::string& name : names) {
    if (line.size() > 1 && line.size() + name.size() >= kLineWidth)
      text += std::exchange(line, " ") + '\n';
    line += ' ' + Printable(name);
  }
  return text + line + '\n';
}

std::string DescribeTarget(TargetState state) {
  const auto cannot_know = [](std::string_view why) {
    return fmt::format(
        "{}, so the restore cannot know what has happened since the backup.\n"
        "A node that was revoked, removed or replaced since then can connect with its old key: "
        "revoke it again.\n"
        "A node that has joined since then must join again. Later drains and audit entries are "
        "lost.\n"
        "A token that the restore keeps is valid even if it was revoked since then.\n",
        why);
  };
  switch (state) {
    case TargetState::kEmpty:
      return cannot_know("The database is empty");
    case TargetState::kDamaged:
      return cannot_know("The database's tokens and nodes cannot be read");
    case TargetState::kOtherFleet:
      return "All that the database holds is lost.\n" + cannot_know("It holds another fleet");
    case TargetState::kBehind:
      return cannot_know("The database lacks changes that the backup has");
    case TargetState::kUpToDate:
      break;
  }
  return "";
}

std::string DescribeRecords(const RestorePlan& plan, const RecordComparison& records) {
  std::string text = fmt::format("Jobs: {} in the backup, {} in the database.\n",
                                 records.jobs_in_backup, records.jobs_in_target);
  std::set<std::string> shut_out;
  for (const std::string& name : records.nodes_ahead) {
    const auto node = plan.members.nodes.find(name);
    if (plan.target == TargetState::kOtherFleet || node == plan.members.nodes.end() ||
        node->second.spec.key.empty())
      shut_out.insert(name);
  }
  if (const std::size_t resending = records.nodes_ahead.size() - shut_out.size(); resending > 0)
    text += fmt::format("Nodes with newer records than the backup's, which are dropped: {}.\n",
                        resending);
  return text + ListNames("Nodes whose newer records are lost unless they join again", shut_out);
}

}  // namespace

std::string DescribeRestore(const RestorePlan& plan, const Comparison& comparison) {
  std::string text;
  for (const std::string& damage : comparison.damage)
    text += fmt::format("Warning: {}.\n", Printable(damage));
  text += DescribeTarget(plan.target);
  if (!text.empty()) text += '\n';
  for (const auto& [effect, names] : plan.effects) text += ListNames(Heading(effect), names);
  text += "The token admin is replaced.\n";
  if (const auto& audit = comparison.target.audit) {
    text += fmt::format("Audit entries that are lost: {}.\n", audit->only_in_target);
  } else if (comparison.target.members) {
    text += "The restore cannot know how many audit entries are lost.\n";
  }
  text += comparison.records ? DescribeRecords(plan, *comparison.records)
                             : "The restore cannot know which records are lost.\n";
  return text + "When a node connects, it sends again the newer records that it still holds.\n";
}

}  // namespace gpuward::server::backup
