// The table `cards` of the agent's database, which has a row for each `CardRecord`. These functions
// block on the disk.
#pragma once

#include "agent/history/card_tracker.h"
#include "agent/history/change_log.h"

namespace gpuward::agent {

/// `has_table` is false for a database of an earlier release. A damaged record is left out, and the
/// tracker then starts another from the card's health record.
Result<StoredCards> ReadCards(store::SqlConnection& database, bool has_table);

Result<> WriteCard(store::SqlConnection& database, const CardChange& change);

/// Puts all records in a new change log. From now on they are sent without their earlier stays,
/// which were those of another node's name, or of the node whose disk was copied.
Result<> RestartCards(store::SqlConnection& database);

/// Returns the record as the server gets it, or nothing if the server need not hear of it.
Result<std::optional<std::string>> ExportCard(store::SqlConnection& database, const RecordKey& key);

}  // namespace gpuward::agent
