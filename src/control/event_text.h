// Writes the parts of an event's text that depend on its reader, or on the node's present GPUs.
// These functions do no I/O.
#pragma once

#include <string>

#include "model/event.h"
#include "model/node.h"

namespace gpuward {

/// Returns the name that the event's GPU has on `node` now. That is its UUID if it has no index,
/// because the index that it had at the time may belong to another card by now.
std::string CurrentSubjectOf(const Event& event, const Node& node);

/// Returns the detail for a reader who may see no user's name. A cleared finding keeps its reason,
/// with "an operator" or "a repair" in place of a name. Any other detail quotes the kernel, and is
/// left out.
std::string AnonymousDetailOf(const Event& event);

}  // namespace gpuward
