// Replaces DCGM's daemon, the host engine, with the agent's snapshot, the agent's socket and the
// user's group file. The dcgmi front does all of its input through this class, so
// GPUWARD_CLIENT_DISABLE is handled here. The class is not thread-safe.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/client.h"
#include "compat/dcgmi/arguments.h"
#include "compat/dcgmi/entities.h"
#include "compat/dcgmi/group_file.h"
#include "usage/job.h"

namespace gpuward::compat::dcgmi {

class HostEngine {
 public:
  /// Creates the engine. If GPUWARD_CLIENT_DISABLE is set, the engine is disabled: the node has no
  /// GPU, every group and job exists and is empty, and changes are discarded. Scripts can then run
  /// to their end.
  static Result<HostEngine> Open();

  bool IsDisabled() const { return directories_.empty(); }

  /// Reads the agent's newest snapshot, and fails if no agent is running. If the agent has stopped
  /// reporting, the node has no readings. The first call waits for an agent that is starting.
  Result<Node> ReadNode();

  /// Parses a list of entities into UUIDs.
  Result<std::vector<std::string>> Entities(const Node& node, std::string_view list) const;

  Result<GroupSet> AllGroups(const Node& node) const;

  /// Returns a group. If the group does not exist, the error is "<attempt>. Return: The Group is
  /// not found.", so `attempt` is a sentence, without its full stop, that says what failed.
  Result<EntityGroup> FindGroup(const Node& node, int id, std::string_view attempt) const;

  /// Applies `change` to the stored groups, under the file's lock.
  Result<> UpdateGroups(const std::function<Result<>(GroupSet&)>& change) const;

  /// Applies `change` to one stored group. Fails like `FindGroup` if the group does not exist.
  Result<> UpdateGroup(int id, std::string_view attempt,
                       const std::function<Result<>(GroupSet&, EntityGroup&)>& change) const;

  /// Sends a request about jobs to the agent that `ReadNode` found, and returns the jobs in the
  /// reply.
  Result<std::vector<Job>> RequestJobs(std::string_view method, std::string_view route,
                                       const api::QueryParameters& parameters) const;

 private:
  std::optional<Node> FindSnapshot();

  std::vector<std::string> directories_;
  std::string agent_directory_;
  bool has_read_ = false;
};

/// Returns the ID of the group that a flag names, or `kAllGpus` if the flag is not given.
Result<int> GroupId(const ParsedFlags& arguments, std::string_view flag);

/// Returns the UUIDs that --entity-id lists, or else the members of the group that `group_flag`
/// names.
Result<std::vector<std::string>> SelectedUuids(const HostEngine& engine, const Node& node,
                                               const ParsedFlags& arguments,
                                               std::string_view group_flag);

}  // namespace gpuward::compat::dcgmi
