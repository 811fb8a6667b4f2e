// What stands in for DCGM's host engine: the agent's snapshot, its socket and the user's groups.
// Nothing else in the front opens anything, so the off switch is here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/client.h"
#include "compat/dcgmi/arguments.h"
#include "compat/dcgmi/group_file.h"
#include "usage/job.h"

namespace gpuward::compat::dcgmi {

class Host {
 public:
  /// With GPUWARD_CLIENT_DISABLE it has no GPU, every group and job exists and is empty, and no
  /// change is kept. So scripts run to their end.
  static Result<Host> Open();

  bool IsOff() const { return directories_.empty(); }

  /// Fails if no agent runs. One that has only gone silent gives a node without readings.
  Result<Node> Read();

  /// The UUIDs in a list of entities.
  Result<std::vector<std::string>> Entities(const Node& node, std::string_view list) const;

  Result<Groups> AllGroups(const Node& node) const;

  /// If there is none, the error is "<attempt>. Return: The Group is not found.".
  Result<Group> FindGroup(const Node& node, int id, std::string_view attempt) const;

  Result<> Change(const std::function<Result<>(Groups&)>& change) const;

  /// Likewise for one group, which has to exist.
  Result<> ChangeGroup(int id, std::string_view attempt,
                       const std::function<Result<>(Groups&, Group&)>& change) const;

  /// Of the agent that `Read` found.
  Result<std::vector<Job>> Ask(std::string_view method, std::string_view route,
                               const api::Parameters& parameters) const;

 private:
  std::optional<Node> Look();

  std::vector<std::string> directories_;
  std::string found_in_;
  bool has_read_ = false;
};

/// The group that a flag names. All GPUs if it is not given.
Result<int> GroupId(const Arguments& arguments, std::string_view flag);

/// The UUIDs of --entity-id, or else of the group that `group_flag` names.
Result<std::vector<std::string>> Chosen(const Host& host, const Node& node,
                                        const Arguments& arguments, std::string_view group_flag);

}  // namespace gpuward::compat::dcgmi
