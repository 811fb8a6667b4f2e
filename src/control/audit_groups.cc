#include "control/audit_groups.h"

#include <algorithm>
#include <tuple>

#include "control/receipt_text.h"

namespace gpuward {
namespace {

auto SharedFields(const Receipt& receipt) {
  const Command& command = receipt.command;
  return std::tie(receipt.outcome, receipt.simulated, command.who, command.from, command.gpus,
                  command.instructions, command.force, command.dry_run, command.job,
                  command.diag_tests, command.diag_duration, command.skip_breaker);
}

}  // namespace

bool AuditGrouper::Add(Receipt receipt) {
  std::vector<std::string> details = DescribeOutcome(receipt);
  const Command& command = receipt.command;
  const auto takes_entry = [&](const AuditGroup& group) {
    const bool is_same_command = group.has_one_id && group.newest.command.id == command.id;
    return (is_same_command || &group == &groups_.back()) &&
           SharedFields(group.newest) == SharedFields(receipt) && group.details == details;
  };
  const auto group = merges_ ? std::ranges::find_if(groups_, takes_entry) : groups_.end();
  if (group != groups_.end()) {
    group->oldest_time = command.time;
    group->nodes.push_back(receipt.node);
    group->has_one_id = group->has_one_id && group->newest.command.id == command.id;
    return true;
  }
  if (groups_.size() == max_groups_) return false;
  const WallTime time = command.time;
  std::vector nodes{receipt.node};
  groups_.push_back({std::move(receipt), std::move(details), time, std::move(nodes)});
  return true;
}

}  // namespace gpuward
