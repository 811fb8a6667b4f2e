// The sections of the config file.
#pragma once

#include <string>

#include "base/formats/yaml.h"
#include "config/config.h"

namespace gpuward::config {

inline constexpr int kFileVersion = 1;

template <typename Enum>
Result<Enum> ReadWord(const Yaml& value) {
  return static_cast<Enum>(TRY(value.OneOf(kWords<Enum>)));
}

template <typename Enum>
Result<std::vector<Enum>> ReadWords(const Yaml& list) {
  std::vector<Enum> values;
  for (const std::size_t word : TRY(list.SomeOf(kWords<Enum>)))
    values.push_back(static_cast<Enum>(word));
  return values;
}

/// A list of selectors.
Result<std::vector<SelectorRule>> ReadRules(const Yaml& list, bool whole_gpus_only);

/// Refuses a version or a top-level key that this release does not know.
Result<> CheckTopLevel(const Yaml& file);

/// The file's policy with the matching entries of `nodes` applied in order, each replacing the
/// lists that it gives. Entries for other nodes are checked too, since a fleet shares one file.
Result<Policy> PolicyFor(const Yaml& file, const std::string& node_name);

}  // namespace gpuward::config
