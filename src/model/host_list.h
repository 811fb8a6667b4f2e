// Nodes' names, and lists of them as Slurm and pdsh write them.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward {

/// Lower-case letters, digits, dots, dashes and underscores, starting with a letter or a digit.
bool IsNodeName(std::string_view name);

/// Up to its first dot.
inline std::string_view ShortHostName(std::string_view name) {
  return name.substr(0, name.find('.'));
}

class HostList {
 public:
  static constexpr std::size_t kMaxNames = 100'000;

  /// "gpu[01-16,20],rack[1-2]-n[1-4] login*", or "all". Case does not count.
  static Result<HostList> Parse(std::string_view text);

  /// Those that are no globs, in the order written and once each.
  const std::vector<std::string>& Names() const { return names_; }
  const std::vector<std::string>& Globs() const { return globs_; }

  bool Has(const std::string& name) const;
  /// Whether it has the node's name, or the short form of that.
  bool Covers(const std::string& node) const {
    return Has(node) || Has(std::string(ShortHostName(node)));
  }

 private:
  std::vector<std::string> names_;
  std::set<std::string> known_;
  std::vector<std::string> globs_;
};

}  // namespace gpuward
