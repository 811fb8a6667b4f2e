// Describes a node's state, why it is out of service, and what to do about it. The commands and the
// API's documents both take these sentences from here. These functions do no I/O.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

/// Says that it is not known whether the node still has jobs, and what the usual cause is.
std::string DescribeUnknownJobs(Scheduler scheduler);

/// Returns nothing if the node is not drained. `node` is the name that the advice's commands use.
std::optional<DrainNotice> DrainNoticeOf(const DrainStatus& drain, std::string_view node);

/// Returns the drain as the server knows it, which it does even while the node is down.
DrainStatus DrainOf(const NodeView& node);

/// Returns the allocation's name, or "drained" for a device that only a drain keeps from new jobs.
std::string_view StateOf(Allocation allocation, const DrainStatus& drain);

/// Returns what to do about a node that is not connected, and otherwise an empty string.
std::string_view ReconnectAdviceFor(const NodeView& node);

/// Returns the name of the node's state, or text such as "down, drained".
std::string StateText(const NodeView& node);

/// Returns why the node is not up, why it is not healthy, and what else is wrong with it. If the
/// node is not connected, the first note says why.
std::vector<std::string> NotesOn(const NodeView& node);

/// The message and the advice for a GPU that is only declared.
inline constexpr std::string_view kNeverReportedMessage =
    "the GPU is declared, but the node has never reported it";
inline constexpr std::string_view kNeverReportedAction =
    "look for the GPU on the node, or correct the count with `gpuward nodes declare`";

}  // namespace gpuward
