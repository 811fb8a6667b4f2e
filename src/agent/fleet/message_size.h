// Fits what a node has to say into the sizes that its server takes.
#pragma once

#include <string_view>
#include <vector>

#include "wire/fleet/messages.h"

namespace gpuward::agent {

/// The answer to a query, as the results to send in order. An answer that is too large, or that
/// would bring the `queued` bytes of earlier ones over their limit, becomes an error that says so.
std::vector<wire::NodeQueryResult> ResultsFor(const wire::NodeQuery& query, int status,
                                              std::string_view body, std::size_t queued);

/// The receipt, without its list of changes if a server would drop the link for its size.
Receipt FitForLink(Receipt receipt);

}  // namespace gpuward::agent
