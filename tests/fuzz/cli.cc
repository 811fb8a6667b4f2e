// The targets of src/cli and src/batch.

#include <algorithm>
#include <set>

#include "base/text/strings.h"
#include "batch/scheduler_job.h"
#include "batch/slurm/config_files.h"
#include "batch/slurm/drain.h"
#include "batch/torque/job.h"
#include "batch/torque/nodes_file.h"
#include "cli/top/history_document.h"
#include "control/drain_reason.h"
#include "model/host_list.h"
#include "model/selector.h"
#include "target.h"

namespace gpuward::fuzz {
namespace {

bool SlurmHosts(std::string_view input) {
  const auto names = batch::ExpandHostList(input);
  if (!Accepted(names)) return false;
  REQUIRE(names->size() <= 100'000);
  if (names->empty()) return false;
  REQUIRE(batch::ExpandHostList(names->back()) == std::vector{names->back()});
  return true;
}

// The input holds gres.conf, slurm.conf and a file that they may include, separated by form feeds.
bool GresFiles(std::string_view input) {
  std::string confined(input);
  std::ranges::replace(confined, '/', '_');  // This prevents including any other file.
  std::vector<std::string_view> texts = Split(confined, '\f');
  texts.resize(3);
  const std::string path = Put("slurm/gres.conf", texts[0]);
  Put("slurm/more", texts[2]);
  const auto gres = batch::ReadGresFile(path, Put("slurm/slurm.conf", texts[1]), "gpu01");
  if (!AcceptedFile(gres, path)) return false;
  REQUIRE(gres->auto_detect != "off" && gres->auto_detect == Lower(gres->auto_detect));
  // slurm.conf only chooses among the GPUs, and orders them.
  const auto all = batch::ReadGresFile(path, Put("slurm/slurm.conf", ""), "gpu01");
  REQUIRE(!all || gres->gpus.size() <= all->gpus.size() || Lower(texts[0]).contains("slurm"));
  return !gres->gpus.empty();
}

bool TorqueGpuFile(std::string_view input) {
  const auto indices = batch::TorqueIndices(input, "gpu01.example.org");
  if (!Accepted(indices)) return false;
  for (const int index : *indices) REQUIRE(index >= 0 && index <= kMaxGpuIndex);
  return !indices->empty();
}

// The input holds the values of Slurm's variables, one on each line.
bool HookVariables(std::string_view input) {
  constexpr std::array kNames{"SLURM_JOB_UID", "SLURM_JOB_GID", "SLURM_JOB_COMMENT",
                              "SLURM_JOB_ID"};
  std::vector<std::string_view> values = Split(input, '\n');
  values.resize(kNames.size());
  // Without a GID, the code would look up this machine's users.
  if (!ParseUnsigned(values[1])) return false;
  for (std::size_t i = 0; i < values.size(); ++i)
    setenv(kNames[i], std::string(values[i]).c_str(), 1);
  batch::HookOptions options;
  options.job_chooses_mode = true;
  const auto scheduled = batch::ReadSchedulerJob(options);
  if (!Accepted(scheduled)) return false;
  // The report is written as this user, so no number may wrap round to root's.
  REQUIRE(values[0].contains('\0') || ParseUnsigned(values[0]) == scheduled->user.uid);
  REQUIRE(ParseUnsigned(values[1]) == scheduled->user.gid);
  const std::string mode = batch::ComputeModeFor(*scheduled, options);
  REQUIRE(mode.empty() || values[2].contains("gpu_mode="));
  REQUIRE(mode.empty() || mode == "default" || mode == "exclusive_process");
  return !mode.empty();
}

bool TorqueNodes(std::string_view input) {
  const std::string path = Put("nodes", input);
  const auto nodes = batch::ReadNodesFile(path);
  if (!AcceptedFile(nodes, path)) return false;
  std::set<std::string_view> names;
  for (const NodeDeclaration& node : *nodes) {
    REQUIRE(IsNodeName(node.node) && names.insert(node.node).second);
    REQUIRE(node.gpus >= 0 && node.gpus <= 256 && node.processors >= 0);
  }
  return true;
}

bool HistoryDocument(std::string_view input) {
  const auto tracks = cli::top::ParseHistory(input);
  if (!Accepted(tracks)) return false;
  for (const auto& [uuid, points] : *tracks) {
    for (const cli::top::GraphPoint& point : points) REQUIRE(point.start < point.end);
  }
  return !tracks->empty();
}

// Once Slurm shows gpuward's reason, nothing is left to do. Nobody else's drain is ever ended.
bool SinfoOutput(std::string_view input) {
  Node node = SampleNode();
  node.gpus[0].reasons[0].message = input;
  const std::string ours = DrainReason(node, Health::kWarning);
  const auto needs_update = [](const std::string& sinfo, std::string_view wanted) {
    const auto state = batch::ParseSlurmNodeState(sinfo, "gpu01");
    return state && batch::NeedsUpdate(*state, wanted);
  };
  REQUIRE(needs_update("idle|none\n", ours));
  REQUIRE(!needs_update("drained|" + ours + '\n', ours));
  REQUIRE(needs_update("drained|" + ours + '\n', ""));

  REQUIRE(!needs_update(std::string(input), "") ||
          (input.contains("gpuward: ") && input.contains("drain")));
  return batch::ParseSlurmNodeState(input, "gpu01").has_value();
}

}  // namespace

Targets CliTargets() {
  return {
      {"slurm_hosts", SlurmHosts, {"gpu[01-02,7],r[1-2]n[3-4],login"}, {"a[2-1]", "a["}},
      {"gres_conf",
       GresFiles,
       {"AutoDetect=off # a\nNodeName=gpu[01-02] Name=gpu Type=a \\\n File=n[0-1]\nInclude more\n\f"
        "NodeName=DEFAULT Gres=gpu:b:1,gpu:a:no_consume:2\nNodeName=gpu01\n\f"
        "Name = gpu Type=\"b\" MultipleFiles=n2,c[1-2]\n",
        "Name=gpu File=n0 \\"},
       {"Include gres.conf\n", "Name gpu\n"}},
      {"torque_gpu_file", TorqueGpuFile, {"GPU01-gpu0\na-gpu-b-gpu1\n\n"}, {"gpu01-gpu1024"}},
      {"hook_variables",
       HookVariables,
       {"1000\n100\na,gpu_mode=exclusive b\n42"},
       {"4294967296\n0\ngpu_mode=shared\n42", "1\n4294967296\ngpu_mode=shared\n42",
        "1\n1\ngpu_mode=prohibited\n42"}},
      {"torque_nodes",
       TorqueNodes,
       {"gpu[01-02]:ts np=8 gpus = 2 \\\n fast # a\nlogin\n"},
       {"a gpus=1\na gpus=1", "a gpu=1"}},
      {"history_document",
       HistoryDocument,
       {R"({"gpus":[{"uuid":"a","partitions":[{"uuid":"b"}],"points":[{"start":"2026-12-25T04:10:00Z",)"
        R"("end":"2026-12-25T04:11:00Z","metrics":{"utilization_ratio":{"mean":0.5}}}]}]})"},
       {R"({"gpus":[{"points":[{}]}]})"}},
      {"sinfo_output",
       SinfoOutput,
       {"drained*|gpuward: a|b\nidle|none\n", "down|Not responding "},
       {"", "\ndrained|gpuward: a"}},
  };
}

}  // namespace gpuward::fuzz
