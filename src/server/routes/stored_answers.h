// Answers questions about one node's past from the server's records, in the form in which the node
// itself would answer. These functions block on the database.
#pragma once

#include <optional>

#include "api/request_parameters.h"
#include "server/nodes/registry.h"
#include "wire/records/records.h"

namespace gpuward::server {

using StoredAnswer = Result<wire::UsageReply> (*)(store::SqlConnection& sql, const NodeEntry& node,
                                                  const api::RequestParameters& parameters);

Result<wire::UsageReply> StoredEvents(store::SqlConnection& sql, const NodeEntry& node,
                                      const api::RequestParameters& parameters);
/// The server has only each day's summary, so the period is widened to whole UTC days.
Result<wire::UsageReply> StoredStats(store::SqlConnection& sql, const NodeEntry& node,
                                     const api::RequestParameters& parameters);

/// Returns `answer`'s reply with its `as_of`. Returns nothing if the node has never sent records,
/// because an empty answer would then wrongly say that nothing happened.
Result<std::optional<wire::UsageReply>> AnswerFromRecords(store::SqlConnection& sql,
                                                          const NodeEntry& node,
                                                          const api::RequestParameters& parameters,
                                                          StoredAnswer answer);

struct StoredDiagRuns {
  std::vector<DiagReport> runs;  ///< The oldest comes first.
  WallTime as_of;                ///< When the node last sent any records.
};

/// The server has only the runs that have ended. Returns nothing if the node has never sent
/// records, or if the parameter `id` names a run that the server does not have.
Result<std::optional<StoredDiagRuns>> DiagRunsFromRecords(store::SqlConnection& sql,
                                                          const NodeEntry& node,
                                                          const api::RequestParameters& parameters);

}  // namespace gpuward::server
