// The fuzz targets for the command lines and the group file of src/compat.

#include <fcntl.h>
#include <getopt.h>
#include <unistd.h>

#include <algorithm>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "compat/dcgmi/arguments.h"
#include "compat/dcgmi/entities.h"
#include "compat/dcgmi/group_file.h"
#include "compat/dcgmi/subsystems.h"
#include "compat/smi/commands/commands.h"
#include "compat/torque/arguments.h"
#include "kube/apiserver/json.h"
#include "model/selector.h"
#include "target.h"
#include "wire/snapshot/codec.h"

namespace gpuward::fuzz {
namespace {

using namespace std::literals;
using namespace compat;

/// Makes a command line from an input that has one argument on each line.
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
  const auto request = smi::ParseRequest(argv.pointers);
  if (!Accepted(request)) return false;
  REQUIRE(request->loop.value_or(1ms) >= 1ms);
  REQUIRE(request->count != 0U);
  REQUIRE(request->help.empty() == static_cast<bool>(request->format));

  gpuward_device device{};
  device.pci_address = "0000:1a:00.0";
  for (const std::string& id : request->ids)
    REQUIRE(!HasPciAddress(device, id.c_str()) || Lower(id).contains("1a:"));
  return true;
}

/// Resets getopt to the state that it has in a new process.
void ResetGetopt() {
  Argv empty("dcgmi");
  optind = 0;
  opterr = 0;
  REQUIRE(getopt(1, empty.pointers.data(), "+") == -1);
}

bool DcgmiArguments(std::string_view input) {
  constexpr auto kFlags = std::to_array<dcgmi::FlagSpec>(
      {{'l', "list"}, {'c', "count", "N"}, {'g', "group", "ID"}, {0, "default"}});
  Argv argv(fmt::format("dmon\n{}", input));
  ResetGetopt();
  const auto arguments = dcgmi::ParsedFlags::Parse(argv.pointers, kFlags, "");
  if (!Accepted(arguments)) return false;
  const Result<int> count = arguments->Integer("count", 1, 1);
  REQUIRE(!Accepted(count) || *count >= 1);
  REQUIRE(input.contains(arguments->Text("group")));
  return Accepted(arguments->OneOf({"list", "default"}));
}

bool DcgmiEntities(std::string_view input) {
  const auto uuids = dcgmi::ParseEntities(SampleNode(), input);
  if (!Accepted(uuids)) return false;
  const std::vector<dcgmi::ResolvedEntity> entities = dcgmi::ResolveEntities(SampleNode(), *uuids);
  REQUIRE(!entities.empty() && entities.size() == uuids->size());
  for (const dcgmi::ResolvedEntity& entity : entities) REQUIRE(entity.gpu != nullptr);
  REQUIRE(dcgmi::ParseEntities(SampleNode(), Join(*uuids, ",")) == *uuids);
  return true;
}

void PutGroups(std::string_view bytes) {
  Put(geteuid() == 0 ? "dcgmi/groups.json" : fmt::format("gpuward-dcgmi-{}/groups.json", geteuid()),
      bytes);
}

bool DcgmiGroups(std::string_view input) {
  PutGroups(input);
  const Result<dcgmi::GroupSet> groups = dcgmi::ReadGroups(Scratch());
  if (!Accepted(groups)) return false;
  REQUIRE(groups->by_id.contains(dcgmi::kAllGpus));
  REQUIRE(groups->by_id.rbegin()->first < groups->next_id);
  REQUIRE(dcgmi::ChangeGroups(Scratch(), [](dcgmi::GroupSet&) { return Result<>(); }));
  const Result<dcgmi::GroupSet> again = dcgmi::ReadGroups(Scratch());
  REQUIRE(again && again->next_id == groups->next_id &&
          again->by_id.size() == groups->by_id.size());
  return true;
}

/// Returns an engine that finds the sample node and one group, but no socket.
dcgmi::HostEngine SampleEngine() {
  PutGroups(
      R"({"version":1,"next_id":3,"groups":[{"id":2,"name":"a","members":[],"watches":["pcie"]}]})");
  static const dcgmi::HostEngine engine = [] {
    Put(wire::kFullFile + 1, wire::Encode(SampleNode()));
    setenv("GPUWARD_RUNTIME_DIR", Scratch().c_str(), 1);
    setenv("GPUWARD_CONFIG", Put("empty.yaml", "").c_str(), 1);
    const Result<dcgmi::HostEngine> opened = dcgmi::HostEngine::Open();
    unsetenv("GPUWARD_RUNTIME_DIR");
    unsetenv("GPUWARD_CONFIG");
    REQUIRE(opened);
    return *opened;
  }();
  return engine;
}

/// Returns what `run` writes to stdout. Its warnings are discarded, but the sanitizers' reports
/// still appear.
std::string OutputOf(const std::function<void()>& run) {
  static FILE* const nowhere = std::fopen("/dev/null", "we");
  const std::string path = Put("stdout", "");
  const Result<Fd> file = Open(path, O_WRONLY);
  const Fd original_stdout(dup(STDOUT_FILENO));
  REQUIRE(file && dup2(file->Get(), STDOUT_FILENO) >= 0);
  FILE* const errors = std::exchange(stderr, nowhere);
  run();
  stderr = errors;
  dup2(original_stdout.Get(), STDOUT_FILENO);
  return ReadFile(path, std::size_t{1} << 24).value_or("");
}

// The first line names the subsystem.
bool DcgmiCommand(std::string_view input) {
  const std::array all{
      dcgmi::DiagSubsystem(),   dcgmi::DiscoverySubsystem(), dcgmi::DmonSubsystem(),
      dcgmi::GroupSubsystem(),  dcgmi::HealthSubsystem(),    dcgmi::StatsSubsystem(),
      dcgmi::NvlinkSubsystem(), dcgmi::PolicySubsystem(),    dcgmi::TopoSubsystem()};
  const std::string_view name = input.substr(0, input.find('\n'));
  const auto* subsystem = std::ranges::find(all, name, &dcgmi::Subsystem::name);
  // `policy --reg` never ends.
  if (subsystem == all.end() || (name == "policy" && input.contains("--r"))) return false;
  // dmon would otherwise never end.
  Argv argv(fmt::format("{}{}{}", name, name == "dmon" ? "\n-c1" : "", input.substr(name.size())));
  ResetGetopt();
  const auto arguments = dcgmi::ParsedFlags::Parse(argv.pointers, subsystem->flags, "");
  if (!Accepted(arguments)) return false;

  dcgmi::HostEngine engine = SampleEngine();
  Result<ExitStatus> status;
  const std::string output = OutputOf([&] { status = subsystem->run(engine, *arguments); });
  REQUIRE(dcgmi::ReadGroups(Scratch()));
  if (!Accepted(status)) return false;
  REQUIRE(!output.empty());
  if (arguments->Has("json") && output.starts_with('{')) {
    REQUIRE(kube::ParseJson(output));
  } else if (!arguments->Has("json")) {
    for (const std::string_view line : Split(output, '\n')) REQUIRE(Printable(line) == line);
  }
  return true;
}

// The same arguments are given to all three commands.
bool TorqueArguments(std::string_view input) {
  const auto read = [&](auto command) {
    Argv argv(fmt::format("torque\n{}", input));
    ResetGetopt();
    return command(argv.pointers);
  };
  bool accepted = false;
  for (const auto& request : {read(ParseQgpuMode), read(ParseQgpuReset)}) {
    if (!Accepted(request)) continue;
    REQUIRE(!request->host.empty() && !request->instruction.value.empty());
    if (!request->gpu) continue;
    // No argument may select a GPU by index, or select several GPUs.
    const auto selectors = ParseSelectors(*request->gpu);
    REQUIRE(!selectors ||
            (selectors->size() == 1 && (selectors->front().by == Selector::By::kUuid ||
                                        selectors->front().by == Selector::By::kPciAddress)));
    accepted = true;
  }
  const auto listing = read(ParsePbsNodes);
  if (!Accepted(listing)) return accepted;
  REQUIRE(input.contains(listing->server));
  for (const std::string& node : listing->nodes) REQUIRE(input.contains(node));
  return true;
}

}  // namespace

Targets CompatTargets() {
  return {
      {"smi_arguments",
       SmiArguments,
       {"--query-gpu=index, clocks_throttle_reasons.active\n--format=csv,nounits\n-lms\n50",
        "--query-compute-apps\npid\n--id=0,1A:00.0\n-l", "-L", "-q\n-d\necc, POWER\n-f\nlog",
        "-x\n-a\n--dtd", "dmon\n-s\npuc\n-c=2\n--gpm-metrics\n2,3", "pmon\n-o\nDT",
        "topo\n-p\n-i\n0,1", "nvlink\n-e\n-l\n3", "mig\n-lgi"},
       {"-q\n-x\n-d\nECC", "-L\n-h", "--format=csv", "dmon\n-c\n0", "mig\n-dgi"}},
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
      {"dcgmi_command",
       DcgmiCommand,
       {"discovery\n-l\n-a", "dmon\n-e\n54,155,1001\n-i\n0,1/*", "dmon\n-l", "diag\n-r\n1\n-i\n2",
        "group\n-c\nb\x1b\n-a\n0,i:7", "group\n-g\n2\n-a\n{0-1}", "group\n-l\n-j", "group\n-d\n2",
        "health\n-g\n2\n-s\npm", "health\n-g\n2\n-c\n-j", "health\n-f", "stats\n-g\ng\n-e",
        "nvlink\n-s", "topo\n-j", "policy\n--set\n0,0\n-x\n-T\n80", "policy\n--get\n-v"},
       {"dmon\n-e\n9", "group\n-d\n0", "health\n-s\ne", "diag\n-r\n5", "stats\n-s\n42", "config",
        "policy\n--set\n1,0\n-x", "dmon\n-e\n1508\n-i\ngpu_link:9:0"}},
      {"torque_arguments",
       TorqueArguments,
       {"-H\ngpu01\n-g\n0000:1A:00.0\n-m3", "-Hgpu01\n-gGPU-01111111\n-v", "-xq\n-s\na\n:fast\nb"},
       {"-Ha\n-g0\n-m0", "-Ha\n-gGPU-01111111,all\n-p", "-Ha\n-g1a:00.0\n-m4",
        "-Ha\n-g1a:00.0\n-pv"}},
  };
}

}  // namespace gpuward::fuzz
