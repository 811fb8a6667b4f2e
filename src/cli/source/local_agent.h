// The client of this node's agent. It finds the running agent, or starts a short-lived one on
// demand. Use each instance from one thread.
#pragma once

#include <optional>
#include <string>

#include "api/client.h"
#include "base/error.h"
#include "config/config.h"
#include "model/node.h"
#include "wire/records/records.h"

namespace gpuward::cli {

/// Which agents a command accepts. `kPersistent` rules out an agent that is started on demand.
enum class AgentKind { kAny, kPersistent };

class LocalAgent {
 public:
  /// This contacts no agent yet. A broken config file is an error only if an agent has to be
  /// started with it.
  static Result<LocalAgent> Open(const config::FlagValues& flags, AgentKind kind = AgentKind::kAny);

  /// Returns the latest snapshot, without the readings that have expired. Each call also keeps an
  /// on-demand agent alive.
  Result<Node> Read();

  /// Returns the runtime directory of the agent that supplied the last snapshot. Before the first
  /// read, it returns the first directory in which an agent listens.
  std::string Directory() const;

  Result<wire::UsageReply> Get(std::string_view route,
                               const api::QueryParameters& parameters) const;
  Result<wire::UsageReply> Post(std::string_view route,
                                const api::QueryParameters& parameters) const;

  /// Returns the body undecoded, for a route that does not answer with a `UsageReply`.
  Result<std::string> Call(std::string_view method, std::string_view route,
                           const api::QueryParameters& parameters,
                           std::chrono::nanoseconds timeout) const;

  /// Sets how long `Get` and `Post` wait for an answer.
  void SetTimeout(std::chrono::seconds timeout) { timeout_ = timeout; }

  /// Asks the agent for a new round, and returns its snapshot. If that takes over a second, it
  /// returns the latest snapshot instead.
  Result<Node> ReadNewRound();

  /// Returns a warning for each flag that has no effect, because the agent that made `node` runs
  /// with another value.
  std::vector<std::string> IgnoredFlags(const Node& node) const;

  const config::Config& Settings() const { return config_; }
  const std::optional<Error>& ConfigError() const { return config_error_; }

 private:
  /// Returns nothing if the directory has no agent, or only an agent with other settings than ours.
  std::optional<Node> ReadFrom(const std::string& directory);
  bool IsAcceptable(const Node& node) const;
  Result<std::optional<Node>> StartOnDemand();
  Result<> SpawnAgent(config::FlagValues flags, const std::string& directory);

  AgentKind kind_ = AgentKind::kAny;
  std::chrono::seconds timeout_{10};
  std::string directory_;
  std::vector<pid_t> spawned_;
  config::FlagValues flags_;
  config::Config config_;
  std::optional<Error> config_error_;
};

}  // namespace gpuward::cli
