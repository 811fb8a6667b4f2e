// Doing one thing on many nodes at once, and telling what came of it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/commands/fleet/commands.h"

namespace gpuward::cli::fleet {

/// What came of one node.
struct Part {
  std::string node;
  std::optional<Error> error = {};
  std::string json = {};  ///< Its document. With an error, the receipt if there is one.
};

/// The names in host lists, and the nodes that their globs match. It fails if the server cannot be
/// reached or refuses the token, which spares saying that once for each node.
Result<std::vector<std::string>> NodesIn(FleetClient& client,
                                         const std::vector<std::string>& lists);

/// Calls `each` with each node's position, on several threads. It shows a progress line on a
/// terminal, unless it is `quiet`.
std::vector<Part> FanOut(FleetClient& client, const std::vector<std::string>& nodes, bool quiet,
                         const std::function<Result<Part>(FleetClient&, std::size_t)>& each);

/// Prints `text`, or with `json` the parts as {"nodes": […], "errors": […]}. Errors also go to
/// stderr.
Result<ExitStatus> Report(const std::vector<Part>& parts, bool json, const std::string& text);

}  // namespace gpuward::cli::fleet
