// Knows which nodes report each GPU's UUID, so that finding duplicates needs no pass over the whole
// fleet. Use it from one thread.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/fleet.h"

namespace gpuward::server {

/// Returns the UUIDs that no other node should report. That leaves out a GPU that is lost or does
/// not answer, which may have been moved, and a UUID that gpuward has made up.
std::vector<std::string_view> UniqueUuidsOf(const NodeSummary& summary);

class UuidIndex {
 public:
  /// Records that the node's UUIDs have changed from `before` to `after`.
  void Update(const std::string& node, std::span<const std::string_view> before,
              std::span<const std::string_view> after);

  /// Returns the nodes of each UUID that has more than one.
  const std::map<std::string, std::set<std::string>, std::less<>>& Shared() const {
    return shared_;
  }

 private:
  void Add(const std::string& node, std::string_view uuid);
  void Remove(const std::string& node, std::string_view uuid);

  // Each UUID is in exactly one of these.
  std::map<std::string, std::string, std::less<>> single_;
  std::map<std::string, std::set<std::string>, std::less<>> shared_;
};

}  // namespace gpuward::server
