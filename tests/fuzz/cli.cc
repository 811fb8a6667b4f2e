// The targets of src/cli and src/compat.

#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cli/batch/slurm_files.h"
#include "cli/batch/ticket.h"
#include "cli/fleet/nodes_file.h"
#include "cli/top/history_document.h"
#include "compat/dcgmi/arguments.h"
#include "compat/dcgmi/entities.h"
#include "compat/dcgmi/group_file.h"
#include "compat/smi/fields.h"
#include "compat/smi/options.h"
#include "model/host_list.h"
#include "model/selector.h"
#include "target.h"

namespace gpuward::fuzz {
namespace {

using namespace std::literals;
using namespace compat;

bool SlurmHosts(std::string_view input) {
  const auto names = cli::ExpandHostList(input);
  if (!Accepted(names)) return false;
  REQUIRE(names->size() <= 100'000);
  if (names->empty()) return false;
  REQUIRE(cli::ExpandHostList(names->back()) == std::vector{names->back()});
  return true;
}

// gres.conf, slurm.conf and a file that they may include, with a form feed between.
bool GresFiles(std::string_view input) {
  std::string confined(input);
  std::ranges::replace(confined, '/', '_');  // So that no other file can be included.
  std::vector<std::string_view> texts = Split(confined, '\f');
  texts.resize(3);
  const std::string path = Put("slurm/gres.conf", texts[0]);
  Put("slurm/more", texts[2]);
  const auto gres = cli::ReadGresFile(path, Put("slurm/slurm.conf", texts[1]), "gpu01");
  if (!AcceptedFile(gres, path)) return false;
  REQUIRE(gres->auto_detect != "off" && gres->auto_detect == Lower(gres->auto_detect));
  // slurm.conf only chooses among the GPUs, and orders them.
  const auto all = cli::ReadGresFile(path, Put("slurm/slurm.conf", ""), "gpu01");
  REQUIRE(!all || gres->gpus.size() <= all->gpus.size() || Lower(texts[0]).contains("slurm"));
  return !gres->gpus.empty();
}

bool TorqueGpuFile(std::string_view input) {
  const auto indices = cli::TorqueIndices(input, "gpu01.example.org");
  if (!Accepted(indices)) return false;
  for (const int index : *indices) REQUIRE(index >= 0 && index <= kLargestIndex);
  return !indices->empty();
}

// The values of Slurm's variables, a line each.
bool HookVariables(std::string_view input) {
  constexpr std::array kNames{"SLURM_JOB_UID", "SLURM_JOB_GID", "SLURM_JOB_COMMENT",
                              "SLURM_JOB_ID"};
  std::vector<std::string_view> values = Split(input, '\n');
  values.resize(kNames.size());
  if (!ParseUnsigned(values[1])) return false;  // It would ask the machine's users.
  for (std::size_t i = 0; i < values.size(); ++i)
    setenv(kNames[i], std::string(values[i]).c_str(), 1);
  cli::BatchOptions options;
  options.job_chooses_mode = true;
  const auto ticket = cli::ReadTicket(options);
  if (!Accepted(ticket)) return false;
  // The report is written as this user, so no number may wrap round to root's.
  REQUIRE(values[0].contains('\0') || ParseUnsigned(values[0]) == ticket->user.uid);
  REQUIRE(ParseUnsigned(values[1]) == ticket->user.gid);
  const std::string mode = cli::ModeFor(*ticket, options);
  REQUIRE(mode.empty() || values[2].contains("gpu_mode="));
  REQUIRE(mode.empty() || mode == "default" || mode == "exclusive_process");
  return !mode.empty();
}

bool TorqueNodes(std::string_view input) {
  const std::string path = Put("nodes", input);
  const auto nodes = cli::fleet::ReadNodesFile(path);
  if (!AcceptedFile(nodes, path)) return false;
  std::set<std::string_view> names;
  for (const Declaration& node : *nodes) {
    REQUIRE(IsNodeName(node.node) && names.insert(node.node).second);
    REQUIRE(node.gpus >= 0 && node.gpus <= 256 && node.processors >= 0);
  }
  return true;
}

bool HistoryDocument(std::string_view input) {
  const auto tracks = cli::top::ParseHistory(input);
  if (!Accepted(tracks)) return false;
  for (const auto& [uuid, points] : *tracks) {
    for (const cli::top::Point& point : points) REQUIRE(point.start < point.end);
  }
  return !tracks->empty();
}

/// A command line with an argument on each line.
struct Argv {
  explicit Argv(std::string_view input) {
    for (const std::string_view line : Split(input, '\n')) words.emplace_back(line);
    for (std::string& word : words) pointers.push_back(word.data());
  }

  std::vector<std::string> words;
  std::vector<char*> pointers;
};

bool SmiArguments(std::string_view input) {
  const Argv argv(input);
  const auto options = smi::ParseOptions(argv.pointers);
  if (!Accepted(options)) return false;
  REQUIRE(options->loop.value_or(1ms) >= 1ms);
  const bool queries =
      options->mode == smi::Mode::kQueryGpus || options->mode == smi::Mode::kQueryApps;
  REQUIRE(queries != options->fields.empty());

  gpuward_device device{};
  device.pci_address = "0000:1a:00.0";
  for (const std::string& id : options->ids)
    REQUIRE(!HasPciAddress(device, id.c_str()) || Lower(id).contains("1a:"));

  const auto query = smi::Query::For(*options);
  if (!Accepted(query)) return false;
  REQUIRE(!queries || Split(query->Header(), ',').size() == options->fields.size());
  return true;
}

/// Has getopt forget the last command line, as it is in a new process.
void ResetGetopt() {
  Argv empty("dcgmi");
  optind = 0;
  REQUIRE(getopt(1, empty.pointers.data(), "+") == -1);
}

bool DcgmiArguments(std::string_view input) {
  constexpr auto kFlags = std::to_array<dcgmi::Flag>(
      {{'l', "list"}, {'c', "count", "N"}, {'g', "group", "ID"}, {0, "default"}});
  Argv argv(fmt::format("dmon\n{}", input));
  ResetGetopt();
  const auto arguments = dcgmi::Arguments::Parse(argv.pointers, kFlags, "");
  if (!Accepted(arguments)) return false;
  const Result<int> count = arguments->Integer("count", 1, 1);
  REQUIRE(!Accepted(count) || *count >= 1);
  REQUIRE(input.contains(arguments->Text("group")));
  return Accepted(arguments->OneOf({"list", "default"}));
}

bool DcgmiEntities(std::string_view input) {
  const auto uuids = dcgmi::ParseEntities(SampleNode(), input);
  if (!Accepted(uuids)) return false;
  const std::vector<dcgmi::Entity> entities = dcgmi::Resolve(SampleNode(), *uuids);
  REQUIRE(!entities.empty() && entities.size() == uuids->size());
  for (const dcgmi::Entity& entity : entities) REQUIRE(entity.gpu != nullptr);
  REQUIRE(dcgmi::ParseEntities(SampleNode(), Join(*uuids, ",")) == *uuids);
  return true;
}

bool DcgmiGroups(std::string_view input) {
  Put(geteuid() == 0 ? "dcgmi/groups.json" : fmt::format("gpuward-dcgmi-{}/groups.json", geteuid()),
      input);
  const Result<dcgmi::Groups> groups = dcgmi::ReadGroups(Scratch());
  if (!Accepted(groups)) return false;
  REQUIRE(groups->by_id.contains(dcgmi::kAllGpus));
  REQUIRE(groups->by_id.rbegin()->first < groups->next_id);
  REQUIRE(dcgmi::ChangeGroups(Scratch(), [](dcgmi::Groups&) { return Result<>(); }));
  const Result<dcgmi::Groups> again = dcgmi::ReadGroups(Scratch());
  REQUIRE(again && again->next_id == groups->next_id &&
          again->by_id.size() == groups->by_id.size());
  return true;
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
      {"smi_arguments",
       SmiArguments,
       {"--query-gpu=index, clocks_throttle_reasons.active\n--format=csv,nounits\n-lms\n50",
        "--query-compute-apps\npid\n--id=0,1A:00.0\n-l", "-L"},
       {"-q", "-L\n-h", "--format=csv"}},
      {"dcgmi_arguments",
       DcgmiArguments,
       {"-lc5\n--group=2\n--host\nlocalhost:5555", "--def"},
       {"-l\n-l", "-c", "--\n-l"}},
      {"dcgmi_entities",
       DcgmiEntities,
       {"0,gpu:1,{2-3},i:7", "1/*,GPU-01111111,MIG-bbbbbbbb", "*/{1,2}"},
       {"4", "{0"}},
      {"dcgmi_groups",
       DcgmiGroups,
       {R"({"version":1,"next_id":3,"groups":[{"id":2,"name":"a","members":["b"],"watches":["pcie"]}]})"},
       {R"({"version":1,"next_id":2,"groups":[{"id":2}]})"}},
  };
}

}  // namespace gpuward::fuzz
