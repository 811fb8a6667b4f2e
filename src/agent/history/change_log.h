// The list of the records that a fleet's server has yet to get, in the agent's database. Each
// change to a record moves the record's entry to a new, higher position. The server remembers the
// position that it has reached, so a node needs no memory of what was acknowledged, and a server
// that was restored from a backup gets everything after its old position again.
//
// These functions block on the disk. Call `NoteChange` in the transaction that changes the record.
#pragma once

#include <optional>
#include <string>

#include "store/connection.h"
#include "wire/fleet/messages.h"
#include "wire/records/shared_records.h"

namespace gpuward::agent {

/// Identifies a record: by its number, or else by its name.
struct RecordKey {
  wire::RecordKind kind;
  std::int64_t number = 0;
  std::string name = {};
};

/// Asks for the next records to send.
struct BatchRequest {
  std::string node;  ///< The name under which the node is enrolled.
  /// The server's position. If that is not known, the batch is empty and only asks for it.
  std::optional<std::int64_t> after = {};
  bool with_progress = false;  ///< Whether to include the running totals of jobs and of GPUs.
  bool with_user_names = false;
};

Result<> NoteChange(store::SqlConnection& database, const RecordKey& key);

/// Ties the log to the node's name in its fleet. If the name has changed, the earlier records
/// belong to the earlier name, and sending them again would count them twice. A new, empty log then
/// starts.
Result<> UseNodeName(store::SqlConnection& database, const std::string& node);

/// Returns the records that changed after the request's position, up to a limit on their size.
Result<wire::RecordBatch> ReadBatch(store::SqlConnection& database, const BatchRequest& request);

}  // namespace gpuward::agent
