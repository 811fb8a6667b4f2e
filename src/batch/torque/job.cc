#include "batch/torque/job.h"

#include <algorithm>

#include "base/formats/text_file.h"
#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "model/host_list.h"
#include "model/selector.h"

namespace gpuward::batch {

Result<SchedulerJob> ReadTorqueJob(const std::vector<std::string>& arguments) {
  if (arguments.size() < 4 || arguments[0].contains('/')) {
    return BadInput("these are not TORQUE's arguments",
                    "pass on \"$@\" from its prologue or epilogue");
  }
  const std::optional<User> user = FindUser(arguments[1]);
  if (!user) return Fail("there is no user " + Quoted(arguments[1]));
  // These are the positions among a prologue's arguments. An epilogue has others there.
  constexpr std::size_t kQueue = 5;
  constexpr std::size_t kAccount = 6;
  JobLabels labels;
  if (arguments.size() > kQueue) labels.partition = arguments[kQueue];
  if (arguments.size() > kAccount) labels.account = arguments[kAccount];
  return SchedulerJob{JobKind::kTorque, arguments[0], arguments[3], "", *user, user->home, labels};
}

std::string PbsHome(const HookOptions& options) {
  return options.pbs_home.empty() ? GetEnvironmentVariable("PBS_HOME").value_or("/var/spool/torque")
                                  : options.pbs_home;
}

std::string TorqueGpuFile(const SchedulerJob& job, const HookOptions& options) {
  return fmt::format("{}/aux/{}gpu", PbsHome(options), job.id);
}

Result<std::vector<int>> TorqueIndices(std::string_view text, std::string_view host) {
  std::vector<int> indices;
  for (const std::string_view line : Split(text, '\n')) {
    if (Trim(line).empty()) continue;
    const std::size_t mark = line.rfind("-gpu");  // The host's name may contain "-gpu" too.
    const auto index =
        mark == std::string_view::npos ? std::nullopt : ParseUnsigned(line.substr(mark + 4));
    if (!index || *index > kMaxGpuIndex)
      return Fail(Quoted(line) + " in the job's GPU file is not HOST-gpuINDEX");
    if (Lower(ShortHostName(Trim(line.substr(0, mark)))) == Lower(ShortHostName(host)))
      indices.push_back(static_cast<int>(*index));
  }
  return indices;
}

Result<JobDevices> TorqueJobDevices(const std::string& gpu_file, const Node& node) {
  const std::string text = TRY(ReadTextFile(gpu_file));
  std::vector<int> indices = TRY(TorqueIndices(text, node.name));
  if (indices.empty()) indices = TRY(TorqueIndices(text, HostName()));
  JobDevices devices;
  for (const int index : indices) {
    // TORQUE numbers GPUs in the order in which its node reports them, which is NVML's order.
    const auto gpu = std::ranges::find_if(node.gpus, [&](const Gpu& g) {
      return TraitsOf(g.vendor).uses_nvml && g.ordinal == index;
    });
    if (gpu == node.gpus.end()) {
      devices.warnings.push_back(
          fmt::format("{} names GPU {}, which this node does not have", gpu_file, index));
    } else {
      devices.uuids.push_back(gpu->identity.uuid);
    }
  }
  return devices;
}

std::set<std::string> DevicesOfOtherTorqueJobs(const SchedulerJob& job, const HookOptions& options,
                                               const Node& node) {
  const std::string directory = DirectoryOf(TorqueGpuFile(job, options));
  std::set<std::string> uuids;
  for (const std::string& name : ListDirectory(directory)) {
    if (!name.ends_with("gpu") || name == job.id + "gpu") continue;
    if (const auto devices = TorqueJobDevices(fmt::format("{}/{}", directory, name), node))
      uuids.insert(devices->uuids.begin(), devices->uuids.end());
  }
  return uuids;
}

}  // namespace gpuward::batch
