#include "batch/slurm/queue.h"

#include "base/text/strings.h"

namespace gpuward::batch {

std::vector<std::string> SqueueArguments(const std::string& id) {
  return {"--all", "--noheader", "--states=RUNNING,SUSPENDED,STOPPED", "--jobs=" + id,
          "--format=%A|%i|%T|%D|%a"};
}

std::optional<QueuedJob> FindQueuedJob(std::string_view output, std::string_view id) {
  // A SLUID, which Slurm 26.05 puts in its cgroups' names, stands for only one job.
  const bool is_sluid = id.starts_with('s');
  for (const std::string_view line : Split(output, '\n')) {
    const std::vector<std::string_view> fields = Split(line, '|');
    if (fields.size() < 4 || (fields[0] != id && !is_sluid) || fields[2] == "COMPLETING") continue;
    return QueuedJob{.exact_id = std::string(fields[1]),
                     .account = std::string(fields.size() > 4 ? fields[4] : ""),
                     .is_running = fields[2] == "RUNNING",
                     .spans_nodes = fields[3] != "1" || fields[1].contains('+')};
  }
  return std::nullopt;
}

}  // namespace gpuward::batch
