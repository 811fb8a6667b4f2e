// Implements `nvidia-smi topo`, which shows how the GPUs are connected to each other and to CPUs.

#include "compat/interconnect.h"
#include "compat/smi/cell_text.h"
#include "compat/smi/commands/commands.h"
#include "compat/smi/commands/flags.h"
#include "compat/smi/commands/network_adapters.h"

namespace gpuward::compat::smi {
namespace {

using nvml::TopologyLevel;
using Entries = std::span<const ListingEntry>;

constexpr const char* kHelp = R"(nvidia-smi topo OPTION...

Shows how the GPUs are connected to each other and to the CPUs.

    -m,  --matrix                     Show the connection between each pair of GPUs and
                                      RDMA adapters.
    -mp, --matrix_pci                 Show the same matrix without NVLinks.
    -p,  --gpu_path                   Show the PCIe path between the two GPUs of -i.
    -n,  --nearest_gpus=LEVEL         List the GPUs that are at most this far from the GPU of -i:
                                        0  on the same board        3  behind one host bridge
                                        1  behind one PCIe switch   4  in one NUMA node
                                        2  behind PCIe switches     5  anywhere
    -c,  --cpu=CPU                    List the GPUs that are near this CPU.
    -C,  --get-numa-id-of-nearby-cpu  Show the NUMA node of the CPUs nearest to the GPU of -i.
    -M,  --get-numa-id-of-nearby-mem  Show the NUMA node of the memory nearest to the GPU of -i.
    -i,  --id=IDS                     Select GPUs by index, UUID, PCI address or serial number.
)";

constexpr auto kFlags = std::to_array<FlagSpec>({
    {"-m,--matrix"},
    {"-mp,--matrix_pci"},
    {"-p,--gpu_path"},
    {"-n,--nearest_gpus", FlagSpec::kValue},
    {"-c,--cpu", FlagSpec::kValue},
    {"-C,--get-numa-id-of-nearby-cpu"},
    {"-M,--get-numa-id-of-nearby-mem"},
    {"-p2p,--p2pstatus,-gnid,--gpu-numa-id,-nvme", FlagSpec::kRefused, "gpuward topology"},
});

constexpr std::string_view kPcieLegend = R"(
Legend:

  X    = Self
  SYS  = Connection traversing PCIe as well as the SMP interconnect between NUMA nodes (e.g., QPI/UPI)
  NODE = Connection traversing PCIe as well as the interconnect between PCIe Host Bridges within a NUMA node
  PHB  = Connection traversing PCIe as well as a PCIe Host Bridge (typically the CPU)
  PXB  = Connection traversing multiple PCIe bridges (without traversing the PCIe Host Bridge)
  PIX  = Connection traversing at most a single PCIe bridge
)";
constexpr std::string_view kLinkLegend =
    "  NV#  = Connection traversing a bonded set of # NVLinks\n";

struct LevelText {
  TopologyLevel level;
  const char* label;
  const char* phrase;
};

/// The rows are in the order of the values of -n.
constexpr auto kLevels = std::to_array<LevelText>({
    {TopologyLevel::kInternal, "PIX", "a single PCIe switch on a dual GPU board"},
    {TopologyLevel::kSingle, "PIX", "a single PCIe switch"},
    {TopologyLevel::kMultiple, "PXB", "multiple PCIe switches"},
    {TopologyLevel::kHostBridge, "PHB", "a PCIe host bridge"},
    {TopologyLevel::kNode, "NODE", "an on-CPU interconnect link between PCIe host bridges"},
    {TopologyLevel::kSystem, "SYS", "an SMP interconnect link between NUMA nodes"},
});

const LevelText& TextOf(TopologyLevel level) {
  return *std::ranges::find(kLevels, level, &LevelText::level);
}

const char* LabelOf(std::optional<TopologyLevel> level) {
  return level ? TextOf(*level).label : "N/A";
}

const char* DistanceLabel(const PcieLocation& a, const PcieLocation& b) {
  return LabelOf(LevelOf(DistanceBetween(a, b)));
}

std::string NumaNodeText(const gpuward_device& gpu) {
  const auto node = NearestNumaNodeOf(gpu);
  return node ? std::to_string(*node) : "N/A";
}

std::string MatrixCell(const gpuward_device& a, const gpuward_device& b, bool with_links) {
  if (&a == &b) return " X ";
  if (const unsigned links = with_links ? LinksBetween(a, b) : 0) return fmt::format("NV{}", links);
  return LabelOf(PcieLevelBetween(a, b));
}

/// Returns a row's cells for the adapters. `own` is the row's adapter, if the row is for one.
std::string AdapterCells(const PcieLocation& from, std::span<const NetworkAdapter> adapters,
                         const NetworkAdapter* own = nullptr) {
  std::string cells;
  for (const NetworkAdapter& adapter : adapters)
    cells += fmt::format("{}\t", &adapter == own ? " X " : DistanceLabel(from, adapter.location));
  return cells;
}

/// The real tool underlines the header even when its output is not a terminal.
std::string Matrix(Entries shown, bool with_links) {
  const std::vector<NetworkAdapter> adapters = ListNetworkAdapters();
  std::string header = "\t\x1b[4m";
  std::string rows;
  std::vector<PcieLocation> locations;
  for (const auto& [gpu, index] : shown) {
    header += fmt::format("GPU{}\t", index);
    rows += fmt::format("GPU{}\t", index);
    for (const ListingEntry& peer : shown)
      rows += MatrixCell(*gpu, *peer.device, with_links) + '\t';
    rows += AdapterCells(locations.emplace_back(PcieLocationOf(gpu->pci_address)), adapters);
    rows += fmt::format("{}\t{}\t\tN/A\n", PrintableText(NearestCpusOf(*gpu)).value_or("N/A"),
                        NumaNodeText(*gpu));
  }
  std::string names;
  for (int number = 0; const NetworkAdapter& adapter : adapters) {
    const std::string label = fmt::format("NIC{}", number++);
    header += label + '\t';
    rows += label + '\t';
    for (const PcieLocation& gpu : locations)
      rows += fmt::format("{}\t", DistanceLabel(adapter.location, gpu));
    rows += AdapterCells(adapter.location, adapters, &adapter) + "\t\t\t\n";
    names += fmt::format("  {}: {}\n", label, PrintableText(adapter.name.c_str()).value_or(""));
  }
  return fmt::format("{}CPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m\n{}{}{}{}", header, rows,
                     kPcieLegend, with_links ? kLinkLegend : "",
                     names.empty() ? "" : "\nNIC Legend:\n\n" + names + '\n');
}

Failure NotKnown(std::string_view what) {
  return Fail(fmt::format("the agent does not know {}", what),
              "run `gpuward topology` to see what it knows");
}

Result<TopologyLevel> KnownLevel(const ListingEntry& a, const ListingEntry& b) {
  if (const auto level = PcieLevelBetween(*a.device, *b.device)) return *level;
  return NotKnown(fmt::format("the PCIe path between GPUs {} and {}", a.index, b.index));
}

void AppendIndex(std::string& list, const ListingEntry& entry) {
  list += fmt::format("{}{}", list.empty() ? "" : ", ", entry.index);
}

Result<std::string> NearestGpus(const ListingEntry& from, Entries all, const LevelText& limit) {
  std::string list;
  for (const ListingEntry& peer : all) {
    if (peer.device != from.device && TRY(KnownLevel(from, peer)) <= limit.level)
      AppendIndex(list, peer);
  }
  return fmt::format("Device {} is connected by way of {} to device(s): {}\n", from.index,
                     limit.phrase, list.empty() ? "None" : list);
}

Result<std::string> GpusNearCpu(Entries shown, unsigned cpu) {
  std::string list;
  for (const ListingEntry& entry : shown) {
    if (*NearestCpusOf(*entry.device) == '\0')
      return NotKnown(fmt::format("the CPUs that are near GPU {}", entry.index));
    if (IsNearCpu(*entry.device, cpu)) AppendIndex(list, entry);
  }
  return fmt::format("The GPUs that have an affinity with CPU {} are: {}\n", cpu,
                     list.empty() ? "None" : list);
}

/// What one command line asks for.
struct TopologyQuery {
  bool matrix;
  bool pcie_matrix;
  bool path;
  bool cpu_node;
  bool memory_node;
  std::optional<unsigned> level;
  std::optional<unsigned> cpu;

  Result<std::string> Answer(const DeviceListing& listing, Entries shown) const {
    if (shown.empty()) return "";
    const ListingEntry& first = shown.front();
    std::string text;
    if (matrix) text += Matrix(shown, true);
    if (pcie_matrix) text += Matrix(shown, false);
    if (path) {
      text += fmt::format("Device {} is connected to device {} by way of {}.\n", first.index,
                          shown.back().index, TextOf(TRY(KnownLevel(first, shown.back()))).phrase);
    }
    if (level) text += TRY(NearestGpus(first, listing.Entries(), kLevels[*level]));
    if (cpu) text += TRY(GpusNearCpu(shown, *cpu));
    const std::string node = NumaNodeText(*first.device);
    if (cpu_node) text += fmt::format("NUMA IDs of closest CPU: {}\n", node);
    if (memory_node) text += fmt::format("NUMA IDs of closest memory: {}\n", node);
    return text;
  }
};

Result<> CheckQuery(const TopologyQuery& query, const std::vector<std::string>& ids) {
  const bool is_about_one = query.level || query.cpu_node || query.memory_node;
  if (!is_about_one && !query.matrix && !query.pcie_matrix && !query.path && !query.cpu)
    return BadInput("topo needs a flag that says what to show, such as -m");
  if (query.level >= kLevels.size())
    return BadInput(fmt::format("-n takes a level from 0 to 5, not {}", *query.level));
  if (is_about_one && ids.size() != 1) return BadInput("-n, -C and -M need one GPU, as in -i 0");
  if (query.path && (ids.size() != 2 || ids[0] == ids[1]))
    return BadInput("-p needs two GPUs, as in -i 0,1");
  return {};
}

}  // namespace

Result<Request> ParseTopo(std::span<char* const> arguments) {
  const Flags flags = TRY(Flags::Parse("topo", kFlags, arguments));
  if (arguments.empty() || flags.Has("-h")) return Request{.help = kHelp};
  const TopologyQuery query{.matrix = flags.Has("-m"),
                            .pcie_matrix = flags.Has("-mp"),
                            .path = flags.Has("-p"),
                            .cpu_node = flags.Has("-C"),
                            .memory_node = flags.Has("-M"),
                            .level = TRY(flags.Number("-n", 0)),
                            .cpu = TRY(flags.Number("-c", 0))};
  Request request{.ids = flags.List("-i")};
  TRY(CheckQuery(query, request.ids));
  request.format = [query](const DeviceListing& listing, Entries shown) {
    const Result<std::string> text = query.Answer(listing, shown);
    return text ? Output{*text} : Output{"", SmiStatus::kNotSupported, text.error()};
  };
  return request;
}

}  // namespace gpuward::compat::smi
