// Where the commands get their snapshot: from the running agent, or from one started on demand.
#pragma once

#include <optional>
#include <string>

#include "api/client.h"
#include "base/error.h"
#include "config/config.h"
#include "model/node.h"
#include "wire/records/records.h"

namespace gpuward::cli {

/// Whether an agent on demand will do.
enum class Need { kAnyAgent, kRealAgent };

class NodeSource {
 public:
  /// A broken config file is an error only once an agent has to be started with it.
  static Result<NodeSource> Open(const config::Flags& flags, Need need = Need::kAnyAgent);

  /// The latest snapshot, less all that is too old by now. It also keeps an on-demand agent alive.
  Result<Node> Read();

  /// Of the agent that gave the last snapshot, or before that of the first that is there.
  std::string Directory() const;

  Result<wire::UsageReply> Ask(std::string_view route, const api::Parameters& parameters) const;
  /// Likewise, for a change.
  Result<wire::UsageReply> Tell(std::string_view route, const api::Parameters& parameters) const;

  /// For an answer of another kind.
  Result<std::string> Call(std::string_view method, std::string_view route,
                           const api::Parameters& parameters,
                           std::chrono::nanoseconds timeout) const;

  /// How long `Ask` and `Tell` wait for the answer.
  void SetPatience(std::chrono::seconds timeout) { timeout_ = timeout; }

  /// Has the agent read the GPUs now, and gives that snapshot, or after a second the latest.
  Result<Node> ReadAfresh();

  /// A warning for each flag that the agent behind `node` was not started with.
  std::vector<std::string> Overruled(const Node& node) const;

  const config::Config& Settings() const { return config_; }
  const std::optional<Error>& ConfigError() const { return config_error_; }

 private:
  /// None if the directory has no agent, or one that would answer for other settings than ours.
  std::optional<Node> Consult(const std::string& directory);
  bool Suits(const Node& node) const;
  Result<std::optional<Node>> StartOnDemand();
  Result<> SpawnAgent(config::Flags flags, const std::string& directory);

  Need need_ = Need::kAnyAgent;
  std::chrono::seconds timeout_{10};
  std::string directory_;
  std::vector<pid_t> spawned_;
  config::Flags flags_;
  config::Config config_;
  std::optional<Error> config_error_;
};

}  // namespace gpuward::cli
