// The jobs in the server's database. Each node sends its own part of a job, and the parts of one
// job are joined as they arrive. These functions block on the database.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/records/record_transaction.h"
#include "usage/job_overview.h"

namespace gpuward::server {

/// Stores a node's encoded job in place of any earlier copy. Returns false if the bytes are
/// damaged.
Result<bool> StoreJob(RecordTransaction& transaction, const std::string& node,
                      std::string_view bytes, bool simulated);

/// Marks a node's running jobs as interrupted. A node that has lost its database never ends them.
Result<> InterruptRunningJobs(RecordTransaction& transaction, const std::string& node);

/// Deletes up to `limit` of the jobs that ended before a time, oldest first. Returns their number.
Result<std::int64_t> DeleteJobs(RecordTransaction& transaction, std::int64_t before_ms,
                                std::int64_t limit);

/// The nodes on which a job must have run. No value means any node.
using NodeNames = std::optional<std::set<std::string, std::less<>>>;

/// Whether a node has been revoked or removed. Such a node never ends its running jobs, so they are
/// shown as interrupted.
using HasLeftFleet = std::function<bool(std::string_view node)>;

/// Returns each matching job with the totals of all its nodes, including those not in `nodes`.
Result<std::vector<JobOverview>> ListJobs(store::SqlConnection& sql, const JobQuery& query,
                                          const NodeNames& nodes, const HasLeftFleet& has_left);

/// Returns the newest matching job. A scheduler's job comes before any manual job.
Result<std::optional<FleetJob>> FindJob(store::SqlConnection& sql, const JobQuery& query,
                                        const NodeNames& nodes, const HasLeftFleet& has_left);

}  // namespace gpuward::server
