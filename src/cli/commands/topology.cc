#include "model/topology.h"

#include <algorithm>
#include <set>

#include "api/gpu_documents.h"
#include "cli/commands/commands.h"
#include "cli/render/gpu_table.h"
#include "cli/render/table.h"
#include "cli/source/gpu_selection.h"

namespace gpuward::cli {
namespace {

struct Legend {
  std::string_view code;  // The PCIe codes follow `nvidia-smi topo -m`.
  std::string_view meaning;
};

constexpr std::array<Legend, kEnumNames<PcieDistance>.size()> kPcieLegend{{
    {"?", "not known"},
    {"BRD", "on the same board"},
    {"PIX", "through one PCIe switch"},
    {"PXB", "through several PCIe switches"},
    {"PHB", "through a CPU's PCIe host bridge"},
    {"NODE", "between host bridges of one NUMA node"},
    {"SYS", "between NUMA nodes"},
}};

/// Each vendor's links between GPUs, in the order of `Vendor`.
constexpr auto kLinkLegend = std::to_array<Legend>({
    {"NV", "NVLinks, direct or through NVSwitch"},
    {"XG", "XGMI links"},
    {"XL", "Xe Links"},
});
static_assert(kLinkLegend.size() == kEnumNames<Vendor>.size());

const Legend& LinksOf(Vendor vendor) { return kLinkLegend[static_cast<std::size_t>(vendor)]; }

/// Returns the matrix of the numbers of GPU links if `links` is set, and otherwise of PCIe paths.
/// It adds each kind of PCIe path that it shows to `used`.
std::string Matrix(const Node& node, const Terminal& terminal, bool links,
                   std::set<PcieDistance>& used) {
  std::vector<TableColumn> columns{{links ? "LINKS" : "PCIE"}};
  for (const Gpu& gpu : node.gpus) columns.push_back({ShowIndex(gpu)});
  if (!links)
    columns.insert(columns.end(), {{"NUMA", false, 1}, {"CPUS", false, 2}, {"ADDRESS", false, 3}});
  TextTable table(columns);
  for (const Gpu& gpu : node.gpus) {
    std::vector<TableCell> row{{"GPU " + ShowIndex(gpu)}};
    for (const Gpu& peer : node.gpus) {
      const GpuConnection connection = ConnectionBetween(gpu, peer);
      if (&peer == &gpu) {
        row.push_back({"X", TextStyle::kDim});
      } else if (links) {
        row.push_back({connection.links > 0
                           ? fmt::format("{}{}", LinksOf(gpu.vendor).code, connection.links)
                           : "-"});
      } else {
        used.insert(connection.pcie);
        row.push_back({std::string(kPcieLegend[static_cast<std::size_t>(connection.pcie)].code)});
      }
    }
    const GpuTopology& topology = gpu.sample.topology;
    row.insert(row.end(), {{topology.numa_node ? std::to_string(*topology.numa_node) : "-"},
                           {topology.cpus.empty() ? "-" : topology.cpus},
                           {gpu.identity.pci_address}});
    table.Add(std::move(row));
  }
  return table.Render(terminal);
}

}  // namespace

Result<ExitStatus> Topology(const CommonOptions& common) {
  const Node node = TRY(ReadSelected(common));
  if (common.json) return Print(api::TopologyJson(node));
  Terminal terminal = Terminal::OfStdout();
  if (node.gpus.empty()) return Print(RenderGpuList(node, terminal));

  std::string text = NodeHeading(node, terminal);
  // A matrix with dropped columns would mislead, so long lines wrap instead.
  constexpr std::size_t kColumnWidth = 7;
  terminal.columns = std::max(terminal.columns, kColumnWidth * (node.gpus.size() + 1));
  std::set<PcieDistance> used;
  text += Matrix(node, terminal, false, used);
  std::set<Vendor> linked;
  for (const Gpu& gpu : node.gpus) {
    if (!gpu.sample.topology.links.empty()) linked.insert(gpu.vendor);
  }
  if (!linked.empty()) text += "\n" + Matrix(node, terminal, true, used);

  if (!linked.empty() || !used.empty()) text += '\n';
  for (const PcieDistance distance : used) {
    const Legend& legend = kPcieLegend[static_cast<std::size_t>(distance)];
    text += fmt::format("{:<6}{}\n", legend.code, legend.meaning);
  }
  for (const Vendor vendor : linked)
    text += fmt::format("{}n   n {}\n", LinksOf(vendor).code, LinksOf(vendor).meaning);
  return Print(text);
}

}  // namespace gpuward::cli
