// Words the state of a fleet's node, for the commands and the web page alike.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/fleet.h"

namespace gpuward {

/// Whether an operator has drained the node, or its scheduler had when the node last reported. The
/// node may also be down.
bool IsDrained(const NodeView& node);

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
