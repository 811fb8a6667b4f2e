// Reads what a restore has to know about the backup and about its target. The tables are read from
// temporary copies, which have been migrated, so that either side may be of an older release.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/backup/restore_plan.h"
#include "server/backup/table_source.h"

namespace gpuward::server::backup {

struct RecordComparison {
  std::int64_t jobs_in_backup = 0;
  std::int64_t jobs_in_target = 0;
  std::set<std::string> nodes_ahead =
      {};  ///< The target has records of these that the backup lacks.
};

struct Comparison {
  TargetFacts target = {};
  std::optional<RecordComparison> records = {};  ///< Empty if the target's records are damaged.
  /// The target's receipts of those commands whose outcome the backup does not have.
  std::vector<Receipt> outcomes = {};
  std::set<std::string> damage = {};  ///< The messages about any damage that the target has.
};

Result<FleetMembers> ReadMembers(FleetStore& fleet);

/// `backup_fleet` is the temporary copy of the backup's `FleetSchema`. Damage in the target only
/// leaves parts of the result empty. Any other failure to read the target is an error, because a
/// passing fault must not bring revoked tokens back.
Result<Comparison> Compare(FleetSource& backup, FleetStore& backup_fleet, FleetSource& target);

}  // namespace gpuward::server::backup
