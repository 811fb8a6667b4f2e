#include "model/node_text.h"

#include <fmt/core.h>

namespace gpuward {

bool IsDrained(const NodeView& node) {
  const SchedulerState state = node.summary.drain.state;
  return node.drained || state == SchedulerState::kDrainedByGpuward ||
         state == SchedulerState::kDrainedByOthers;
}

std::string StateText(const NodeView& node) {
  const bool also_drained = IsDrained(node) && node.state != NodeState::kDrained;
  return fmt::format("{}{}", EnumName(node.state), also_drained ? ", drained" : "");
}

std::vector<std::string> NotesOn(const NodeView& node) {
  std::vector<std::string> notes{node.reason, node.problem};
  if (!node.refused_hosts.empty()) notes.emplace_back("another host has its enrolment");
  if (!node.duplicate_uuids.empty())
    notes.push_back("shares a GPU's UUID with " + node.duplicate_uuids.front().other_node);
  std::erase(notes, "");
  return notes;
}

}  // namespace gpuward
