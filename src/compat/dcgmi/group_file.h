// Stores one user's dcgmi groups, health watches and policies in a file, so that they last from a
// job's prolog to its epilog. A file lock makes changes from several processes safe.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "compat/dcgmi/policy_conditions.h"
#include "model/catalogue/dcgm_health.h"

namespace gpuward::compat::dcgmi {

/// The IDs of the two built-in groups, which always exist, as in DCGM. The file does not store
/// their members.
inline constexpr int kAllGpus = 0;
inline constexpr int kAllSwitches = 1;

/// A named set of GPUs and MIG instances, with the systems whose health is watched on them.
struct EntityGroup {
  std::string name;
  std::vector<std::string> members = {};  ///< UUIDs, which renumbering does not change.
  std::set<HealthSystem> watches = {};
};

/// All the groups of one user.
struct GroupSet {
  /// IDs are never reused, because a late epilog may still refer to a deleted group.
  int next_id = kAllSwitches + 1;
  std::map<int, EntityGroup> by_id = {{kAllGpus, {"DCGM_ALL_SUPPORTED_GPUS"}},
                                      {kAllSwitches, {"DCGM_ALL_SUPPORTED_NVSWITCHES"}}};
  /// The key is a GPU's UUID. As in DCGM, a policy outlasts the group through which it was set.
  std::map<std::string, PolicyConditions> policies = {};
};

/// Reads the user's groups. Returns only the built-in groups if there is no file. It creates
/// nothing on disk.
Result<GroupSet> ReadGroups(const std::string& runtime_dir);

/// Reads the groups, calls `change` and writes the result, all under a lock. Writes nothing if
/// `change` fails.
Result<> ChangeGroups(const std::string& runtime_dir,
                      const std::function<Result<>(GroupSet&)>& change);

}  // namespace gpuward::compat::dcgmi
