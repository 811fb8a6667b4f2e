#include "agent/drain/scheduler_daemons.h"

#include "base/system/file.h"
#include "base/text/strings.h"
#include "host/procfs.h"

namespace gpuward::agent {
namespace {

using DaemonVisitor = std::function<void(Scheduler, const std::string& proc_directory)>;

void ForEachDaemon(const std::string& proc_root, const DaemonVisitor& visit) {
  const std::string own_namespace = LinkTarget(proc_root + "/self/ns/pid");
  ForEachEntry(proc_root, [&](std::string_view pid) {
    if (!ParseUnsigned(pid)) return;
    const std::string directory = fmt::format("{}/{}", proc_root, pid);
    const std::string name = ReadFile(directory + "/comm", 256).value_or("");
    if (name != "slurmd\n" && name != "pbs_mom\n") return;
    if (RealUid(ReadFile(directory + "/status", 65536).value_or("")) == 0U &&
        LinkTarget(directory + "/ns/pid") == own_namespace)
      visit(name == "slurmd\n" ? Scheduler::kSlurm : Scheduler::kTorque, directory);
  });
}

}  // namespace

Scheduler FindBatchScheduler(const std::string& proc_root) {
  Scheduler found = Scheduler::kNone;
  ForEachDaemon(proc_root, [&](Scheduler scheduler, const std::string&) {
    if (found == Scheduler::kNone) found = scheduler;
  });
  return found;
}

// The daemon works in mom_priv. A child of it that is starting a job has the same name.
std::string FindTorqueJobsDirectory(const std::string& proc_root) {
  std::string found;
  ForEachDaemon(proc_root, [&](Scheduler, const std::string& directory) {
    const std::string working_directory = LinkTarget(directory + "/cwd");
    if (working_directory.ends_with("/mom_priv")) found = working_directory + "/jobs";
  });
  return found;
}

// A job has a file with this suffix from its arrival until after its epilogue.
std::optional<bool> HasTorqueJobs(const std::string& directory) {
  bool has_jobs = false;
  const int error = ForEachEntry(
      directory, [&](std::string_view name) { has_jobs = has_jobs || name.ends_with(".JB"); });
  return error == 0 ? std::optional(has_jobs) : std::nullopt;
}

}  // namespace gpuward::agent
