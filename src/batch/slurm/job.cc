#include "batch/slurm/job.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "batch/slurm/devices.h"
#include "model/host_list.h"
#include "model/selector.h"

namespace gpuward::batch {
namespace {

std::string Variable(const std::string& name) { return GetEnvironmentVariable(name).value_or(""); }

std::string SlurmConfPath() {
  const std::string standard = "/etc/slurm/slurm.conf";
  return GetEnvironmentVariable("SLURM_CONF")
      .value_or(Exists(standard) ? standard : "/run/slurm/conf/slurm.conf");
}

}  // namespace

Result<SchedulerJob> ReadSlurmJob() {
  const auto uid = ParseUnsigned(Variable("SLURM_JOB_UID"));
  const auto gid = ParseUnsigned(Variable("SLURM_JOB_GID"));
  if (!GetEnvironmentVariable("SLURM_JOB_ID") || !uid || *uid >= UINT32_MAX || gid >= UINT32_MAX) {
    return BadInput("found neither Slurm's variables nor TORQUE's arguments",
                    "run this from the scheduler's hook");
  }
  User user{Variable("SLURM_JOB_USER"), static_cast<uid_t>(*uid),
            static_cast<gid_t>(gid.value_or(0))};
  if (!gid) {
    const std::optional<User> known = FindUser(user.uid);
    if (!known) return Fail(fmt::format("there is no user with UID {}", user.uid));
    user = *known;
  }
  const std::uint64_t restarts = ParseUnsigned(Variable("SLURM_JOB_RESTART_COUNT")).value_or(0);
  return SchedulerJob{
      .kind = JobKind::kSlurm,
      .id = Variable("SLURM_JOB_ID"),
      .name = Variable("SLURM_JOB_NAME"),
      .alias = Variable("SLURM_JOB_SLUID"),
      .user = user,
      .directory = Variable("SLURM_JOB_WORK_DIR"),
      .labels = {.cluster = Variable("SLURM_CLUSTER_NAME"),
                 .account = Variable("SLURM_JOB_ACCOUNT"),
                 .partition = Variable("SLURM_JOB_PARTITION"),
                 .restart_count = static_cast<int>(std::min<std::uint64_t>(restarts, INT32_MAX))}};
}

std::string SlurmGpuList() {
  // In a hook this variable has Slurm's numbers, or UUIDs in recent versions. For a job that has
  // only a shard of a GPU, SLURM_JOB_GPUS is not set.
  std::string visible = Variable("CUDA_VISIBLE_DEVICES");
  if (visible.starts_with("GPU-") || visible.starts_with("MIG-")) return visible;
  return GetEnvironmentVariable("SLURM_JOB_GPUS").value_or(visible == "NoDevFiles" ? "" : visible);
}

bool SlurmJobSharesGpus() {
  return !GetEnvironmentVariable("SLURM_JOB_GPUS") ||
         GetEnvironmentVariable("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
}

Result<JobDevices> SlurmJobDevices(const HookOptions& options, const Node& node,
                                   const std::string& proc_root) {
  const auto selectors = ParseSelectors(SlurmGpuList());
  if (!selectors) return Fail("Slurm's list of the job's GPUs: " + selectors.error().message);
  const std::string path =
      options.gres_conf.empty() ? DirectoryOf(SlurmConfPath()) + "/gres.conf" : options.gres_conf;
  std::vector<std::string> numbering;
  if (std::ranges::any_of(*selectors, &Selector::IsPositional)) {
    numbering = SlurmNumbering(TRY(ReadGresFile(path, SlurmConfPath(), SlurmNodeName(node))), node,
                               proc_root);
  }
  JobDevices devices;
  for (const Selector& selector : *selectors) {
    if (!selector.IsPositional()) devices.uuids.push_back(selector.text);
    for (int number = selector.first; selector.IsPositional() && number <= selector.last;
         ++number) {
      if (number < std::ssize(numbering) && !numbering[number].empty()) {
        devices.uuids.push_back(numbering[number]);
      } else {
        devices.warnings.push_back(
            fmt::format("cannot tell from {} which GPU Slurm's number {} is", path, number));
      }
    }
  }
  return devices;
}

std::string SlurmNodeName(const Node& node) {
  return GetEnvironmentVariable("SLURMD_NODENAME").value_or(std::string(ShortHostName(node.name)));
}

}  // namespace gpuward::batch
