#include "agent/node_records.h"

#include <unistd.h>

#include <algorithm>

#include "agent/jobs/job_notes.h"
#include "config/directories.h"

namespace gpuward::agent {

NodeRecords::NodeRecords(net::EventLoop& loop, const Machine& machine, const std::string& database,
                         const std::string& runtime_dir, const net::Task& publish_soon)
    : persistent_(!database.empty()),
      store_worker_(loop, database, publish_soon),
      stored_(store_worker_.Load()),
      last_id_(stored_.last_id),
      monitor_(std::move(stored_.health), machine.BootId(), stored_.gpus_in_history),
      cards_(stored_.cards),
      accounting_(JobTracker(std::move(stored_.jobs), machine.BootId(),
                             [&](const Job& job) { return NotedEnd(runtime_dir, job); }),
                  stored_.rounds, machine.BootId()),
      feed_(loop),
      writer_(store_worker_, monitor_, cards_, accounting_, feed_, persistent_, publish_soon) {
  if (!persistent_) return;
  for (const CardRecord& card : std::exchange(stored_.cards, {}).records)
    monitor_.SetFaultsElsewhere(card.identity.uuid, card.elsewhere);
  // The job tracker has read the epilogs' notes. They can be removed once its jobs are saved.
  const std::string ended = runtime_dir + config::kEndedJobsDirectory;
  writer_.AfterNextSave([this, ended, files = ListDirectory(ended)] {
    if (!store_worker_.StoreError().empty()) return;
    for (const std::string& file : files) unlink(fmt::format("{}/{}", ended, file).c_str());
  });
}

void NodeRecords::Configure(const config::NodePolicy& policy) {
  monitor_.Configure(policy.health);
  if (persistent_) feed_.SetCommand(policy.health.on_change);
  writer_.SetMaxBytes(policy.history_bytes);
}

std::int64_t NodeRecords::NextId(WallTime now) {
  return last_id_ = std::max<std::int64_t>(last_id_ + 1,
                                           now.time_since_epoch() / std::chrono::milliseconds(1));
}

}  // namespace gpuward::agent
