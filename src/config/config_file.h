// The sections of the config file.
#pragma once

#include <string>

#include "base/yaml.h"
#include "config/config.h"

namespace gpuward::config {

inline constexpr int kFileVersion = 1;

/// A list of selectors.
Result<std::vector<Rule>> ReadRules(const Yaml& list, bool whole_gpus_only);

/// Refuses a version or a top-level key that this release does not know.
Result<> CheckTopLevel(const Yaml& file);

/// The file's policy with the matching entries of `nodes` applied in order, each replacing the
/// lists that it gives. Entries for other nodes are checked too, since a fleet shares one file.
Result<Policy> PolicyFor(const Yaml& file, const std::string& node_name);

}  // namespace gpuward::config
