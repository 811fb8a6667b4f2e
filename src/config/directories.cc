#include "config/directories.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/system/file.h"
#include "base/system/process.h"

namespace gpuward::config {
namespace {

constexpr const char* kSystemRuntime = "/run/gpuward";

bool IsRoot() { return geteuid() == 0; }

std::string OwnRuntime() {
  if (IsRoot() && access(Exists(kSystemRuntime) ? kSystemRuntime : "/run", W_OK) == 0) {
    return kSystemRuntime;
  }
  // After su, the variable still names the first user's directory.
  const auto session = GetEnvironmentVariable("XDG_RUNTIME_DIR");
  if (session && IsOwnDirectory(*session + "/.")) return *session + "/gpuward";
  return fmt::format("{}/gpuward-{}",
                     AbsolutePath(GetEnvironmentVariable("TMPDIR").value_or("/tmp")), geteuid());
}

// An agent that is started in a batch job sees only that job's GPUs, and ends with it.
std::string WithinJob(const std::string& directory) {
  std::string job = GetEnvironmentVariable("SLURM_JOB_ID")
                        .value_or(GetEnvironmentVariable("PBS_JOBID").value_or(""));
  std::ranges::replace(job, '/', '_');
  return job.empty() ? directory : fmt::format("{}/job-{}", directory, job);
}

}  // namespace

std::vector<std::string> RuntimeDirectories(const Config& config) {
  if (!config.runtime_dir.empty()) return {config.runtime_dir};
  std::vector<std::string> directories{kSystemRuntime};
  if (const std::string own = OwnRuntime(); own != kSystemRuntime && IsOwnDirectory(own)) {
    directories.push_back(own);
    if (const std::string job = WithinJob(own); job != own) directories.push_back(job);
  }
  return directories;
}

Result<std::string> PrepareRuntimeDirectory(const Config& config) {
  const bool given = !config.runtime_dir.empty();
  std::string directory = given ? config.runtime_dir : OwnRuntime();
  const bool shared = given || directory == kSystemRuntime;
  if (const Result<> made = MakeDirectories(directory, shared ? 0755 : 0700); !made) {
    return Fail(made.error().message, "name a directory that you can write with --runtime-dir");
  }
  if (!shared && !IsOwnDirectory(directory)) {
    return Fail(directory + " is not a directory that only you can write",
                "remove it, or name another directory with --runtime-dir");
  }
  if (!shared) TRY(MakeDirectories(directory = WithinJob(directory), 0700));
  return directory;
}

Result<Fd> TryStartLock(const std::string& runtime_dir) {
  Fd file = TRY(Open(runtime_dir + "/start.lock", O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
  return flock(file.Get(), LOCK_EX | LOCK_NB) == 0 ? std::move(file) : Fd();
}

std::string StartedJobFile(const std::string& runtime_dir, std::string_view kind, std::string id) {
  std::ranges::replace(id, '/', '_');
  return fmt::format("{}{}/{}-{}{}", runtime_dir, kStartedJobsDirectory, kind, id,
                     kStartedJobSuffix);
}

std::string EndedJobFile(const std::string& runtime_dir, std::string_view kind, std::string id) {
  std::ranges::replace(id, '/', '_');
  return fmt::format("{}{}/{}-{}", runtime_dir, kEndedJobsDirectory, kind, id);
}

std::string StateDirectory(const Config& config) {
  if (!config.state_dir.empty()) return config.state_dir;
  const auto home = GetEnvironmentVariable("HOME");
  const auto state = GetEnvironmentVariable("XDG_STATE_HOME");
  if (IsRoot() || (!home && !state)) return kSystemState;
  // Each node has its own directory, because a cluster's nodes share their home directories.
  std::string node = config.node_name;
  std::ranges::replace(node, '/', '_');
  return fmt::format("{}/gpuward/{}", state ? *state : *home + "/.local/state", node);
}

}  // namespace gpuward::config
