// Groups the like entries of a fleet's audit log, so that one command to many nodes takes one row.
// Nothing here does I/O.
#pragma once

#include <string>
#include <vector>

#include "control/command.h"

namespace gpuward {

/// Entries that differ only in their nodes, times and IDs.
struct AuditGroup {
  Receipt newest;
  std::vector<std::string> details;  ///< The lines of `DescribeOutcome`, which the entries share.
  WallTime oldest_time;
  std::vector<std::string> nodes;  ///< There is one for each entry, so a name can be repeated.
  bool has_one_id = true;
};

/// Collects one page of groups from entries that are offered newest first.
class AuditGrouper {
 public:
  /// If `merges` is false, each entry is a group of its own.
  AuditGrouper(std::size_t max_groups, bool merges) : max_groups_(max_groups), merges_(merges) {}

  /// Adds the entry to a like group, if that is the last group or is of the same command. Otherwise
  /// the entry starts a group. Returns false, and adds nothing, if the page has no room for that.
  bool Add(Receipt receipt);

  std::vector<AuditGroup> Finish() && { return std::move(groups_); }

 private:
  std::size_t max_groups_;
  bool merges_;
  std::vector<AuditGroup> groups_;
};

}  // namespace gpuward
