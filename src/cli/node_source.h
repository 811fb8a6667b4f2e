// Where the commands get their snapshot: from the running agent, or from one started on demand.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "config/config.h"
#include "model/node.h"

namespace gpuward::cli {

class NodeSource {
 public:
  /// A broken config file is an error only once an agent has to be started with it.
  static Result<NodeSource> Open(const config::Flags& flags);

  /// The latest snapshot, less all that is too old by now. It also keeps an on-demand agent alive.
  Result<Node> Read();

  /// A warning for each flag that the agent behind `node` was not started with.
  std::vector<std::string> Overruled(const Node& node) const;

  const config::Config& Settings() const { return config_; }
  const std::optional<Error>& ConfigError() const { return config_error_; }

 private:
  /// None if the directory has no agent, or one that would answer for other settings than ours.
  std::optional<Node> Consult(const std::string& directory);
  bool Suits(const Node& node) const;
  Result<std::optional<Node>> StartOnDemand();

  config::Flags flags_;
  config::Config config_;
  std::optional<Error> config_error_;
};

}  // namespace gpuward::cli
