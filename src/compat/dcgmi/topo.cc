#include <algorithm>
#include <array>

#include "base/text/strings.h"
#include "compat/dcgmi/output.h"
#include "compat/dcgmi/subsystems.h"
#include "compat/dcgmi/tree_table.h"
#include "model/catalogue/dcgm_topology.h"
#include "model/topology.h"

namespace gpuward::compat::dcgmi {
namespace {

constexpr auto kFlags =
    std::to_array<FlagSpec>({{'g', "group", "GROUP"}, {0, "gpuid", "GPU"}, {'j', "json"}});

/// The order is that of `PcieDistance`.
constexpr auto kPaths = NameList(
    "Unknown", "Connected via an on-board PCIe switch", "Connected via a single PCIe switch",
    "Connected via multiple PCIe switches", "Connected via a PCIe host bridge",
    "Connected via a CPU-level link", "Connected via a CPU-level link");
static_assert(kPaths.size() == kEnumNames<PcieDistance>.size());

std::string PathText(PcieDistance distance) {
  const auto position = static_cast<std::size_t>(distance);
  return std::string(kPaths[position < kPaths.size() ? position : 0]);
}

std::string InWords(std::size_t number) {
  constexpr auto kWords =
      NameList("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine",
               "ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen",
               "eighteen", "nineteen");
  if (number < kWords.size()) return std::string(kWords[number]);
  if (number > 36) return std::to_string(number);
  const std::string tens = number < 30 ? "twenty" : "thirty";
  return number % 10 == 0 ? tens : fmt::format("{}-{}", tens, kWords[number % 10]);
}

TreeRow AffinityRow(const CpuMask& cpus) {
  constexpr std::size_t kLineWidth = 54;
  std::vector<std::string> lines(1);
  for (std::size_t cpu = 0; cpu < cpus.size(); ++cpu) {
    if (!cpus[cpu]) continue;
    const std::size_t first = cpu;
    while (cpu + 1 < cpus.size() && cpus[cpu + 1]) ++cpu;
    const std::string range =
        first == cpu ? std::to_string(cpu) : fmt::format("{} - {}", first, cpu);
    if (lines.back().size() + 2 + range.size() > kLineWidth) {
      lines.back() += ',';
      lines.push_back(range);
    } else {
      lines.back().append(lines.back().empty() ? "" : ", ").append(range);
    }
  }
  return {
      "CPU Core Affinity", cpus.none() ? kAbsent : lines.front(), {lines.begin() + 1, lines.end()}};
}

TreeRow PeerRow(const Gpu& gpu, const Gpu& peer) {
  const GpuConnection connection = ConnectionBetween(gpu, peer);
  TreeRow row{fmt::format("To GPU {}", *peer.index), PathText(connection.pcie)};
  if (connection.links == 0) return row;
  std::vector<std::string> ports;
  for (int position = 0; const Link& link : gpu.sample.topology.links) {
    // Only the ports of a GPU with NVIDIA's details have numbers of their own.
    const int port = gpu.sample.nvidia ? link.port : position++;
    if (link.to_switch ? connection.switched : link.remote_pci_address == peer.identity.pci_address)
      ports.push_back(std::to_string(port));
  }
  const std::string_view plural = ports.size() == 1 ? "" : "s";
  row.overflow.push_back(fmt::format("Connected via {} NVLINK{} (Link{}: {})",
                                     InWords(ports.size()), plural, plural, Join(ports, ", ")));
  return row;
}

std::vector<TreeRow> GpuRows(const Node& node, const Gpu& gpu) {
  std::vector<TreeRow> rows{AffinityRow(NearestCpus(gpu))};
  for (const Gpu& peer : node.gpus) {
    if (!peer.index) continue;
    WarnIfLinksAreUnknown(peer);
    if (&peer != &gpu) rows.push_back(PeerRow(gpu, peer));
  }
  return rows;
}

std::vector<TreeRow> GroupRows(const Node& node, const EntityGroup& group) {
  std::vector<const Gpu*> gpus;
  for (const ResolvedEntity& entity : ResolveEntities(node, group.members)) {
    if (entity.gpu != nullptr && std::ranges::count(gpus, entity.gpu) == 0)
      gpus.push_back(entity.gpu);
  }
  CpuMask any;
  CpuMask all = ~CpuMask();
  bool known = !gpus.empty();
  PcieDistance worst = PcieDistance::kUnknown;
  for (const Gpu* gpu : gpus) {
    const CpuMask cpus = NearestCpus(*gpu);
    any |= cpus;
    all &= cpus;
    known = known && cpus.any();
    for (const Gpu* peer : gpus) {
      if (peer != gpu) worst = std::max(worst, ConnectionBetween(*gpu, *peer).pcie);
    }
  }
  const char* optimal = any == all ? "True" : "False";
  return {AffinityRow(any),
          {"NUMA Optimal", known ? optimal : kAbsent},
          {"Worst Path", PathText(worst)}};
}

Result<ExitStatus> Run(HostEngine& engine, const ParsedFlags& arguments) {
  if (arguments.Has("gpuid")) TRY(arguments.OneOf({"gpuid", "group"}));
  const int gpu_id = TRY(arguments.Integer("gpuid", 0, 0));
  const int group_id = TRY(GroupId(arguments, "group"));
  const Node node = TRY(engine.ReadNode());
  TreeTable tree{17, 76, {"Topology Information"}};
  if (arguments.Has("gpuid")) {
    const Gpu* gpu = GpuWithId(node, gpu_id);
    if (gpu == nullptr && !engine.IsDisabled()) {
      return FailAsDcgm(DcgmStatus::kBadParameter,
                        fmt::format("unable to get topology for GPU {}. Return: Bad parameter "
                                    "passed to function.",
                                    gpu_id));
    }
    tree.header.push_back(fmt::format("GPU ID: {}", gpu_id));
    if (gpu) tree.body = GpuRows(node, *gpu);
  } else {
    const Result<EntityGroup> group =
        engine.FindGroup(node, group_id, "Unable to get group information");
    if (!group && IsDcgmError(group.error()))
      return FailAsDcgm(DcgmStatus::kGeneric, group.error().message);
    if (!group) return Failure(group.error());
    tree.header.push_back(group->name);
    tree.body = GroupRows(node, *group);
  }
  return Print(tree.Render(arguments.Has("json")));
}

}  // namespace

Subsystem TopoSubsystem() { return {"topo", "gpuward topology", kFlags, Run}; }

}  // namespace gpuward::compat::dcgmi
