// Reads a stored record in the form in which the fleet's server gets it. This is the one place that
// decides what a record may tell the server about users and processes.
#pragma once

#include <optional>
#include <string>

#include "agent/history/change_log.h"

namespace gpuward::agent {

/// Returns nothing if the record no longer exists, is damaged, or is too large for a message.
Result<std::optional<std::string>> ExportRecord(store::SqlConnection& database,
                                                const RecordKey& key, bool with_user_names);

}  // namespace gpuward::agent
