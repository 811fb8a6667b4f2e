// Words why a node is out of service, and what to do about it. The commands and the API's documents
// both take these sentences from here. These functions do no I/O.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/drain.h"
#include "model/gpu.h"

namespace gpuward {

struct NodeView;

// These values of `NodeView::reason` each have their own advice.
inline constexpr std::string_view kAgentStoppedReason = "its agent was stopped";
inline constexpr std::string_view kRevokedReason = "the node has been revoked";
inline constexpr std::string_view kNotJoinedReason = "it is declared, but has not joined";

struct DrainNotice {
  std::string message;  ///< Who has drained the node, and why.
  std::string action;   ///< How to put the node back in service.
};

/// Whether an operator or the scheduler has drained the node.
bool IsDrained(const DrainStatus& drain);

/// Returns text such as "drained in Slurm: bad fan", for a node that its scheduler has drained.
std::string DescribeSchedulerDrain(const DrainStatus& drain);

/// Returns nothing if the node is not drained. `node` is the name that the advice's commands use.
std::optional<DrainNotice> DrainNoticeOf(const DrainStatus& drain, std::string_view node);

/// Returns the drain as the server knows it, which it does even while the node is down.
DrainStatus DrainOf(const NodeView& node);

/// Returns the allocation's name, or "drained" for a device that only a drain keeps from new jobs.
std::string_view StateOf(Allocation allocation, const DrainStatus& drain);

/// Returns what to do about a node that is not connected, and otherwise an empty string.
std::string_view ReconnectAdviceFor(const NodeView& node);

}  // namespace gpuward
