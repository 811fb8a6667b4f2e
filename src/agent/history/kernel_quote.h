// Takes the names and IDs of processes out of the kernel's messages, so that the messages can leave
// the node. This does no I/O.
#pragma once

#include <string>

#include "model/event.h"

namespace gpuward::agent {

/// Returns the event's detail without what it says about a process. Returns an empty string if the
/// event does not quote the kernel.
std::string KernelQuoteOf(const Event& event);

}  // namespace gpuward::agent
