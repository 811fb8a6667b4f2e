#include "batch/scheduler_job.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "batch/slurm/job.h"
#include "batch/torque/job.h"

namespace gpuward::batch {

Result<SchedulerJob> ReadSchedulerJob(const HookOptions& options) {
  SchedulerJob job =
      TRY(options.arguments.empty() ? ReadSlurmJob() : ReadTorqueJob(options.arguments));
  for (std::string* text :
       {&job.name, &job.labels.cluster, &job.labels.account, &job.labels.partition})
    text->resize(TruncateToBytes(*text, kMaxJobTextBytes).size());
  return job;
}

bool MayHaveGpus(const SchedulerJob& job, const HookOptions& options) {
  return job.kind == JobKind::kSlurm ? !SlurmGpuList().empty()
                                     : Exists(TorqueGpuFile(job, options));
}

Result<JobDevices> DevicesOfJob(const SchedulerJob& job, const HookOptions& options,
                                const Node& node, const std::string& proc_root) {
  return job.kind == JobKind::kSlurm ? SlurmJobDevices(options, node, proc_root)
                                     : TorqueJobDevices(TorqueGpuFile(job, options), node);
}

std::vector<std::string> SharedDevices(const SchedulerJob& job, const HookOptions& options,
                                       const Node& node, std::vector<std::string> devices) {
  if (job.kind == JobKind::kSlurm)
    return SlurmJobSharesGpus() ? devices : std::vector<std::string>();
  const std::set<std::string> of_others = DevicesOfOtherTorqueJobs(job, options, node);
  std::erase_if(devices, [&](const std::string& uuid) { return !of_others.contains(uuid); });
  return devices;
}

std::string ComputeModeFor(const SchedulerJob& job, const HookOptions& options) {
  constexpr std::size_t kResourcesArgument = 4;
  if (!options.job_chooses_mode) return options.compute_mode;
  // A Slurm job asks in its comment, and a TORQUE job in its list of resources.
  const bool slurm = job.kind == JobKind::kSlurm;
  std::string request = slurm ? GetEnvironmentVariable("SLURM_JOB_COMMENT").value_or("") : "";
  if (options.arguments.size() > kResourcesArgument)
    request = options.arguments[kResourcesArgument];
  std::ranges::replace_if(request, [](char c) { return c == ',' || c == '+' || c == ' '; }, ':');
  const std::string prefix = slurm ? "gpu_mode=" : "";
  for (const std::string_view word : Split(request, ':')) {
    for (const char* name : {"exclusive_process", "exclusive_thread", "exclusive"}) {
      if (word == prefix + name) return std::string(EnumName(ComputeMode::kExclusiveProcess));
    }
    if (word == prefix + "default" || word == prefix + "shared")
      return std::string(EnumName(ComputeMode::kDefault));
  }
  return options.compute_mode;
}

}  // namespace gpuward::batch
