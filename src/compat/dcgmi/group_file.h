// One user's groups and their health watches, which last from a prolog to its epilog.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "compat/dcgmi/findings.h"

namespace gpuward::compat::dcgmi {

/// As in DCGM, these two always exist. The file holds only their watches.
inline constexpr int kAllGpus = 0;
inline constexpr int kAllSwitches = 1;

struct Group {
  std::string name;
  std::vector<std::string> members = {};  ///< UUIDs, so that no renumbering changes them.
  std::set<System> watches = {};
};

struct Groups {
  int next_id = kAllSwitches + 1;  ///< An ID is never used again: a late epilog may still hold it.
  std::map<int, Group> by_id = {{kAllGpus, {"DCGM_ALL_SUPPORTED_GPUS"}},
                                {kAllSwitches, {"DCGM_ALL_SUPPORTED_NVSWITCHES"}}};
};

/// Makes nothing on disk.
Result<Groups> ReadGroups(const std::string& runtime_dir);

/// Reads, changes and writes them under a lock. Writes nothing if `change` fails.
Result<> ChangeGroups(const std::string& runtime_dir,
                      const std::function<Result<>(Groups&)>& change);

}  // namespace gpuward::compat::dcgmi
