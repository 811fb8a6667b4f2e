// Reads the config file's sections, and has the helpers that the readers of all sections share.
#pragma once

#include <string>

#include "base/formats/yaml.h"
#include "config/config.h"

namespace gpuward::config {

inline constexpr int kFileVersion = 1;

template <typename Enum>
Result<Enum> ReadWord(const DocumentValue& value) {
  return static_cast<Enum>(TRY(value.OneOf(kEnumNames<Enum>)));
}

template <typename Enum>
Result<std::vector<Enum>> ReadWords(const DocumentValue& list) {
  std::vector<Enum> values;
  for (const std::size_t word : TRY(list.ListOf(kEnumNames<Enum>)))
    values.push_back(static_cast<Enum>(word));
  return values;
}

/// Reads a list of selectors. With `whole_gpus_only`, a selector of a partition is an error.
Result<std::vector<SelectorRule>> ReadRules(const DocumentValue& list, bool whole_gpus_only);

/// Refuses a version or a top-level key that this release does not know.
Result<> CheckTopLevel(const DocumentValue& file);

/// Returns the file's policy after applying, in order, the entries of `nodes` that match this node.
/// A list in an entry replaces the earlier list. The entries for other nodes are checked too, since
/// a fleet shares one file.
Result<NodePolicy> PolicyFor(const DocumentValue& file, const std::string& node_name);

/// Parses the value, and adds its file and line to any error.
template <typename T>
Result<T> ParseValue(const DocumentValue& value, Result<T> (*parse)(std::string_view)) {
  Result<T> parsed = parse(TRY(value.Text()));
  if (!parsed) return value.Reject(parsed.error().message, parsed.error().hint);
  return parsed;
}

}  // namespace gpuward::config
