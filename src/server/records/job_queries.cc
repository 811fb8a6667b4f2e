// The functions of job_records.h that read the database.

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text/strings.h"
#include "server/records/job_records.h"
#include "wire/records/records.h"
#include "wire/records/shared_records.h"

namespace gpuward::server {
namespace {

using store::SqlRow;

constexpr std::size_t kMaxMatchesOfId = 1000;
// For more nodes than this, looking through the fleet's best jobs is quicker than a query for each
// node. That is given up after so many jobs.
constexpr std::size_t kMaxNodesAskedFirst = 200;
constexpr std::size_t kMaxCandidates = 20'000;

/// A query of the table `jobs` that has only the conditions that are needed, so that the database
/// can choose the index that fits them.
class JobSelect {
 public:
  explicit JobSelect(const JobQuery& query) : order_(query.order) {
    if (query.id) Where("name = ?{0}", IndexedText(*query.id));
    if (query.run) Where("run = ?{0}", *query.run);
    if (const auto uid = ParseInteger(query.user.value_or("")); uid && *uid != kNoUid) {
      Where("uid = ?{0}", *uid);
    } else if (query.user) {
      Where("user_name = ?{0}", IndexedText(*query.user));
    }
    if (query.account) Where("account = ?{0}", IndexedText(*query.account));
    if (query.pod_namespace) Where("namespace = ?{0}", IndexedText(*query.pod_namespace));
    if (query.from != WallTime()) Where("last >= ?{0}", Milliseconds(query.from));
    if (query.to != WallTime::max()) Where("start < ?{0}", Milliseconds(query.to));
  }

  /// `condition` is a constant, in which ?{0} stands for the value. A text must outlive this
  /// object.
  void Where(std::string_view condition, store::SqlValue value) {
    values_.push_back(value);
    conditions_ += " AND " + fmt::format(fmt::runtime(condition), values_.size());
  }

  /// Calls `each` with the rank and the ID of each job, highest first.
  Result<> Run(store::SqlConnection& sql, std::size_t offset, std::size_t limit,
               const std::function<void(std::int64_t rank, std::int64_t id)>& each) const {
    constexpr std::array kRankColumns{"start", "gpu_ms", "idle_ms", "energy_mj"};
    std::vector<store::SqlValue> values = values_;
    values.insert(values.end(),
                  {static_cast<std::int64_t>(limit), static_cast<std::int64_t>(offset)});
    return sql.RunWithList(fmt::format("SELECT {0}, id FROM jobs WHERE 1 = 1{1} ORDER BY {0} DESC, "
                                       "id DESC LIMIT ?{2} OFFSET ?{3}",
                                       kRankColumns.at(std::to_underlying(order_)), conditions_,
                                       values.size() - 1, values.size()),
                           values,
                           [&](const SqlRow& row) { each(row.Integer(0), row.Integer(1)); });
  }

 private:
  JobOrder order_;
  std::string conditions_;
  std::vector<store::SqlValue> values_;
};

using JobIds = std::vector<std::int64_t>;

/// Looks for the first `wanted` jobs of the nodes among the fleet's best jobs. Returns nothing if
/// it gives up.
Result<std::optional<JobIds>> FindAmongBestJobs(store::SqlConnection& sql, const JobQuery& query,
                                                const NodeNames::value_type& nodes,
                                                std::size_t wanted) {
  JobIds candidates;
  TRY(JobSelect(query).Run(sql, 0, kMaxCandidates,
                           [&](std::int64_t, std::int64_t id) { candidates.push_back(id); }));
  JobIds ids;
  for (const std::int64_t id : candidates) {
    bool is_selected = false;
    TRY(sql.Run("SELECT node FROM job_parts WHERE job = ?1", {id}, [&](const SqlRow& row) {
      is_selected = is_selected || nodes.contains(row.Bytes(0));
    }));
    if (is_selected) ids.push_back(id);
    if (ids.size() == wanted) return ids;
  }
  if (candidates.size() < kMaxCandidates) return ids;
  return std::nullopt;
}

/// The best jobs of the nodes together are among the best jobs of each node.
Result<JobIds> FindNodeByNode(store::SqlConnection& sql, const JobQuery& query,
                              const NodeNames::value_type& nodes, std::size_t wanted) {
  std::set<std::pair<std::int64_t, std::int64_t>, std::greater<>> ranked;
  for (const std::string& node : nodes) {
    JobSelect select(query);
    select.Where("id IN (SELECT job FROM job_parts WHERE node = ?{0})", node);
    TRY(select.Run(sql, 0, wanted, [&](std::int64_t rank, std::int64_t id) {
      ranked.emplace(rank, id);
      if (ranked.size() > wanted) ranked.erase(std::prev(ranked.end()));
    }));
  }
  const auto ids = ranked | std::views::values;
  return JobIds(ids.begin(), ids.end());
}

/// Returns the IDs of the rows of `jobs` that the query selects, in the query's order.
Result<JobIds> SelectJobs(store::SqlConnection& sql, const JobQuery& query,
                          const NodeNames& nodes) {
  JobIds ids;
  if (!nodes) {
    TRY(JobSelect(query).Run(sql, query.offset, query.limit,
                             [&](std::int64_t, std::int64_t id) { ids.push_back(id); }));
    return ids;
  }
  const std::size_t wanted = query.offset + query.limit;
  std::optional<JobIds> found;
  if (query.id || nodes->size() > kMaxNodesAskedFirst)
    found = TRY(FindAmongBestJobs(sql, query, *nodes, wanted));
  ids = found ? *std::move(found) : TRY(FindNodeByNode(sql, query, *nodes, wanted));
  ids.erase(ids.begin(),
            ids.begin() + static_cast<std::ptrdiff_t>(std::min(query.offset, ids.size())));
  return ids;
}

/// `row` starts with the columns `running` and `node`. See also `InterruptRunningJobs`.
JobState StateOf(JobState sent, const SqlRow& row, const HasLeftFleet& has_left) {
  const bool is_cut_off =
      sent == JobState::kRunning && (row.Integer(0) == 0 || has_left(row.Bytes(1)));
  return is_cut_off ? JobState::kInterrupted : sent;
}

Failure DamagedJob() {
  return Fail(ErrorCode::kStoreUnreadable, "a job's record in the database is damaged");
}

/// Returns nothing if the job has been deleted since it was selected.
Result<std::optional<JobOverview>> ReadOverview(store::SqlConnection& sql, std::int64_t id,
                                                const HasLeftFleet& has_left) {
  std::optional<JobOverview> whole;
  bool intact = true;
  TRY(sql.Run("SELECT running, node, overview FROM job_parts WHERE job = ?1 ORDER BY node", {id},
              [&](const SqlRow& row) {
                std::optional<JobOverview> part = wire::DecodeJobOverview(row.Bytes(2));
                intact = intact && part;
                if (!part) return;
                part->state = StateOf(part->state, row, has_left);
                if (whole) whole->Add(*part);
                if (!whole) whole = std::move(part);
              }));
  if (!intact) return DamagedJob();
  return whole;
}

Result<std::vector<JobPart>> ReadParts(store::SqlConnection& sql, std::int64_t id,
                                       const HasLeftFleet& has_left) {
  std::vector<JobPart> parts;
  bool intact = true;
  TRY(sql.Run("SELECT running, node, record FROM job_parts WHERE job = ?1 ORDER BY node", {id},
              [&](const SqlRow& row) {
                std::optional<Job> job = wire::DecodeRecord<Job>(row.Bytes(2));
                intact = intact && job;
                if (!job) return;
                job->state = StateOf(job->state, row, has_left);
                parts.push_back({std::string(row.Bytes(1)), *std::move(job)});
              }));
  if (!intact) return DamagedJob();
  return parts;
}

}  // namespace

Result<std::vector<JobOverview>> ListJobs(store::SqlConnection& sql, const JobQuery& query,
                                          const NodeNames& nodes, const HasLeftFleet& has_left) {
  std::vector<JobOverview> jobs;
  for (const std::int64_t id : TRY(SelectJobs(sql, query, nodes))) {
    if (std::optional<JobOverview> job = TRY(ReadOverview(sql, id, has_left)))
      jobs.push_back(*std::move(job));
  }
  return jobs;
}

Result<std::optional<FleetJob>> FindJob(store::SqlConnection& sql, const JobQuery& query,
                                        const NodeNames& nodes, const HasLeftFleet& has_left) {
  JobQuery all_matches = query;
  all_matches.limit = kMaxMatchesOfId;
  const std::vector<std::int64_t> ids = TRY(SelectJobs(sql, all_matches, nodes));
  std::optional<FleetJob> found;
  std::int64_t found_id = 0;
  for (const std::int64_t id : ids) {
    std::optional<JobOverview> overview = TRY(ReadOverview(sql, id, has_left));
    const bool is_scheduled = overview && overview->kind != JobKind::kManual;
    if (overview && (!found || is_scheduled)) {
      found = {.overview = *std::move(overview), .other_matches = static_cast<int>(ids.size()) - 1};
      found_id = id;
    }
    if (is_scheduled) break;
  }
  if (found) found->parts = TRY(ReadParts(sql, found_id, has_left));
  return found;
}

}  // namespace gpuward::server
