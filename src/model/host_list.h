// Node names, and lists of node names in the syntax of Slurm and pdsh.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward {

/// A node name has at most 253 lower-case letters, digits, dots, dashes and underscores, and starts
/// with a letter or a digit. The word "all" is reserved.
bool IsNodeName(std::string_view name);

/// Returns the part of the name before its first dot.
inline std::string_view ShortHostName(std::string_view name) {
  return name.substr(0, name.find('.'));
}

/// A set of node names and shell-style patterns (globs), with its numeric ranges expanded.
class HostList {
 public:
  static constexpr std::size_t kMaxNames = 100'000;

  /// Parses a list such as "gpu[01-16,20],rack[1-2]-n[1-4] login*", or "all". It ignores case.
  static Result<HostList> Parse(std::string_view text);

  /// Returns the names that are not globs, in the order written and without duplicates.
  const std::vector<std::string>& Names() const { return names_; }
  const std::vector<std::string>& Globs() const { return globs_; }

  /// Whether the name is in the list or matches one of its globs.
  bool Has(const std::string& name) const;
  /// Whether the list has either the node's full name or its `ShortHostName`.
  bool Covers(const std::string& node) const {
    return Has(node) || Has(std::string(ShortHostName(node)));
  }

 private:
  std::vector<std::string> names_;
  std::set<std::string> known_;
  std::vector<std::string> globs_;
};

}  // namespace gpuward
