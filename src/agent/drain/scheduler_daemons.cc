#include "agent/drain/scheduler_daemons.h"

#include "base/system/file.h"
#include "base/text/strings.h"
#include "host/procfs.h"

namespace gpuward::agent {

Scheduler FindBatchScheduler(const std::string& proc_root) {
  const std::string own_namespace = LinkTarget(proc_root + "/self/ns/pid");
  Scheduler found = Scheduler::kNone;
  ForEachEntry(proc_root, [&](std::string_view pid) {
    if (found != Scheduler::kNone || !ParseUnsigned(pid)) return;
    const std::string directory = fmt::format("{}/{}", proc_root, pid);
    const std::string name = ReadFile(directory + "/comm", 256).value_or("");
    if (name != "slurmd\n" && name != "pbs_mom\n") return;
    if (RealUid(ReadFile(directory + "/status", 65536).value_or("")) == 0U &&
        LinkTarget(directory + "/ns/pid") == own_namespace)
      found = name == "slurmd\n" ? Scheduler::kSlurm : Scheduler::kTorque;
  });
  return found;
}

}  // namespace gpuward::agent
