#include "batch/scheduler_job.h"

#include <algorithm>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/text_file.h"
#include "batch/slurm/devices.h"
#include "cli/render/terminal.h"
#include "model/host_list.h"
#include "model/selector.h"

namespace gpuward::cli {
namespace {

std::string Variable(const std::string& name) { return Environment(name).value_or(""); }

std::string ShortName(std::string_view host) { return Lower(ShortHostName(host)); }

/// In a hook it has Slurm's own numbers, or in recent versions UUIDs. Only it is set for a shard.
std::string SlurmGpus() {
  std::string visible = Variable("CUDA_VISIBLE_DEVICES");
  if (visible.starts_with("GPU-") || visible.starts_with("MIG-")) return visible;
  return Environment("SLURM_JOB_GPUS").value_or(visible == "NoDevFiles" ? "" : visible);
}

std::string SlurmConf() {
  const std::string usual = "/etc/slurm/slurm.conf";
  return Environment("SLURM_CONF").value_or(Exists(usual) ? usual : "/run/slurm/conf/slurm.conf");
}

std::string GpuFile(const Ticket& ticket, const BatchOptions& options) {
  return fmt::format("{}/aux/{}gpu", PbsHome(options), ticket.id);
}

Result<std::vector<std::string>> SlurmDevices(const BatchOptions& options, const Node& node,
                                              const std::string& proc_root) {
  const std::string gpus = SlurmGpus();
  const auto selectors = ParseSelectors(gpus);
  if (!selectors) return Fail("Slurm's list of the job's GPUs: " + selectors.error().message);
  const std::string path =
      options.gres_conf.empty() ? DirectoryOf(SlurmConf()) + "/gres.conf" : options.gres_conf;
  std::vector<std::string> numbering;
  if (std::ranges::any_of(*selectors, &Selector::IsPositional))
    numbering =
        SlurmNumbering(TRY(ReadGresFile(path, SlurmConf(), SlurmNodeName(node))), node, proc_root);
  std::vector<std::string> uuids;
  for (const Selector& selector : *selectors) {
    if (!selector.IsPositional()) uuids.push_back(selector.text);
    for (int number = selector.first; selector.IsPositional() && number <= selector.last;
         ++number) {
      if (number < std::ssize(numbering) && !numbering[number].empty()) {
        uuids.push_back(numbering[number]);
      } else {
        Warn(fmt::format("cannot tell from {} which GPU Slurm's number {} is", path, number));
      }
    }
  }
  return uuids;
}

// TORQUE numbers GPUs in the order in which its node reports them, which is NVML's.
Result<std::vector<std::string>> TorqueDevices(const std::string& path, const Node& node) {
  const std::string text = TRY(ReadTextFile(path));
  std::vector<int> indices = TRY(TorqueIndices(text, node.name));
  if (indices.empty()) indices = TRY(TorqueIndices(text, HostName()));
  std::vector<std::string> uuids;
  for (const int index : indices) {
    const auto gpu = std::ranges::find_if(
        node.gpus, [&](const Gpu& g) { return g.vendor == Vendor::kNvidia && g.ordinal == index; });
    if (gpu == node.gpus.end()) {
      Warn(fmt::format("{} names GPU {}, which is not among this node's", path, index));
    } else {
      uuids.push_back(gpu->identity.uuid);
    }
  }
  return uuids;
}

}  // namespace

Result<Ticket> ReadTicket(const BatchOptions& options) {
  if (const std::vector<std::string>& words = options.arguments; !words.empty()) {
    if (words.size() < 4 || words[0].contains('/'))
      return BadInput("these are not TORQUE's arguments",
                      "pass on \"$@\" from its prologue or epilogue");
    const std::optional<User> user = FindUser(words[1]);
    if (!user) return Fail("there is no user " + Quoted(words[1]));
    return Ticket{JobKind::kTorque, words[0], words[3], "", *user, user->home};
  }
  const auto uid = ParseUnsigned(Variable("SLURM_JOB_UID"));
  const auto gid = ParseUnsigned(Variable("SLURM_JOB_GID"));
  if (!Environment("SLURM_JOB_ID") || !uid || *uid >= UINT32_MAX || gid >= UINT32_MAX) {
    return BadInput("neither Slurm's variables nor TORQUE's arguments are here",
                    "run this from the scheduler's hook");
  }
  User user{Variable("SLURM_JOB_USER"), static_cast<uid_t>(*uid),
            static_cast<gid_t>(gid.value_or(0))};
  if (!gid) {
    const std::optional<User> known = FindUser(user.uid);
    if (!known) return Fail(fmt::format("there is no user with UID {}", user.uid));
    user = *known;
  }
  return Ticket{JobKind::kSlurm,
                Variable("SLURM_JOB_ID"),
                Variable("SLURM_JOB_NAME"),
                Variable("SLURM_JOB_SLUID"),
                user,
                Variable("SLURM_JOB_WORK_DIR")};
}

bool MayHaveGpus(const Ticket& ticket, const BatchOptions& options) {
  return ticket.kind == JobKind::kSlurm ? !SlurmGpus().empty() : Exists(GpuFile(ticket, options));
}

Result<std::vector<std::string>> DevicesOfJob(const Ticket& ticket, const BatchOptions& options,
                                              const Node& node, const std::string& proc_root) {
  return ticket.kind == JobKind::kSlurm ? SlurmDevices(options, node, proc_root)
                                        : TorqueDevices(GpuFile(ticket, options), node);
}

Result<std::vector<int>> TorqueIndices(std::string_view text, std::string_view host) {
  std::vector<int> indices;
  for (const std::string_view line : Split(text, '\n')) {
    if (Trim(line).empty()) continue;
    const std::size_t mark = line.rfind("-gpu");  // A host's name may have one too.
    const auto index =
        mark == std::string_view::npos ? std::nullopt : ParseUnsigned(line.substr(mark + 4));
    if (!index || *index > kLargestIndex)
      return Fail(Quoted(line) + " in the job's GPU file is not HOST-gpuINDEX");
    if (ShortName(Trim(line.substr(0, mark))) == ShortName(host))
      indices.push_back(static_cast<int>(*index));
  }
  return indices;
}

std::string ModeFor(const Ticket& ticket, const BatchOptions& options) {
  constexpr std::size_t kResources = 4;
  if (!options.job_chooses_mode) return options.compute_mode;
  const bool slurm = ticket.kind == JobKind::kSlurm;
  std::string request = slurm ? Variable("SLURM_JOB_COMMENT") : "";
  if (options.arguments.size() > kResources) request = options.arguments[kResources];
  std::ranges::replace_if(request, [](char c) { return c == ',' || c == '+' || c == ' '; }, ':');
  const std::string prefix = slurm ? "gpu_mode=" : "";
  for (const std::string_view word : Split(request, ':')) {
    for (const char* name : {"exclusive_process", "exclusive_thread", "exclusive"}) {
      if (word == prefix + name) return std::string(Word(ComputeMode::kExclusiveProcess));
    }
    if (word == prefix + "default" || word == prefix + "shared")
      return std::string(Word(ComputeMode::kDefault));
  }
  return options.compute_mode;
}

std::string PbsHome(const BatchOptions& options) {
  return options.pbs_home.empty() ? Environment("PBS_HOME").value_or("/var/spool/torque")
                                  : options.pbs_home;
}

std::string SlurmNodeName(const Node& node) {
  return Environment("SLURMD_NODENAME").value_or(std::string(ShortHostName(node.name)));
}

}  // namespace gpuward::cli
