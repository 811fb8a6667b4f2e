// Fits a node's answers and receipts into the server's limits on size. These are pure functions.
#pragma once

#include <string_view>
#include <vector>

#include "wire/fleet/messages.h"

namespace gpuward::agent {

/// Splits the answer to a query into the parts to send, in order. Returns one error response
/// instead if the answer is too large, or if `queued`, the unsent bytes of earlier answers, is too
/// high.
std::vector<wire::NodeQueryResult> SplitAnswer(const wire::NodeQuery& query, int status,
                                               std::string_view body, std::size_t queued);

/// Replaces the receipt's list of changes with a summary, if the whole receipt is so large that the
/// server would disconnect the node.
Receipt ShrinkIfTooLarge(Receipt receipt);

}  // namespace gpuward::agent
