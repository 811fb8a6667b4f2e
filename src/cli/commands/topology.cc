#include "model/topology.h"

#include <algorithm>
#include <set>

#include "api/shapes.h"
#include "cli/commands/commands.h"
#include "cli/render/gpu_table.h"
#include "cli/source/gpu_selection.h"
#include "cli/render/table.h"

namespace gpuward::cli {
namespace {

struct Legend {
  std::string_view code;  // As `nvidia-smi topo -m` has them.
  std::string_view meaning;
};

constexpr std::array<Legend, kWords<PcieDistance>.size()> kPcieLegend{{
    {"?", "not known"},
    {"BRD", "on the same board"},
    {"PIX", "through one PCIe switch"},
    {"PXB", "through several PCIe switches"},
    {"PHB", "through a CPU's PCIe host bridge"},
    {"NODE", "between host bridges of one NUMA node"},
    {"SYS", "between NUMA nodes"},
}};

/// By vendor.
constexpr std::array<Legend, kWords<Vendor>.size()> kLinkLegend{{
    {"NV", "NVLinks, direct or through NVSwitch"},
    {"XG", "XGMI links"},
    {"XL", "Xe Links"},
}};

const Legend& LinksOf(Vendor vendor) { return kLinkLegend[static_cast<std::size_t>(vendor)]; }

/// With `links`, a pair that has GPU links shows their number in place of its PCIe path.
std::string Matrix(const Node& node, const Terminal& terminal, bool links,
                   std::set<PcieDistance>& used) {
  std::vector<Column> columns{{links ? "LINKS" : "PCIE"}};
  for (const Gpu& gpu : node.gpus) columns.push_back({ShowIndex(gpu)});
  if (!links)
    columns.insert(columns.end(), {{"NUMA", false, 1}, {"CPUS", false, 2}, {"ADDRESS", false, 3}});
  Table table(columns);
  for (const Gpu& gpu : node.gpus) {
    std::vector<Cell> row{{"GPU " + ShowIndex(gpu)}};
    for (const Gpu& peer : node.gpus) {
      const Connection connection = ConnectionBetween(gpu, peer);
      if (&peer == &gpu) {
        row.push_back({"X", Tint::kDim});
      } else if (links) {
        row.push_back({connection.links > 0
                           ? fmt::format("{}{}", LinksOf(gpu.vendor).code, connection.links)
                           : "-"});
      } else {
        used.insert(connection.pcie);
        row.push_back({std::string(kPcieLegend[static_cast<std::size_t>(connection.pcie)].code)});
      }
    }
    const GpuTopology& wiring = gpu.sample.wiring;
    row.insert(row.end(), {{wiring.numa_node ? std::to_string(*wiring.numa_node) : "-"},
                           {wiring.cpus.empty() ? "-" : wiring.cpus},
                           {gpu.identity.pci_address}});
    table.Add(std::move(row));
  }
  return table.Render(terminal);
}

}  // namespace

Result<ExitStatus> Topology(const Invocation& invocation) {
  const Node node = TRY(ReadSelected(invocation));
  if (invocation.json) return Print(api::TopologyJson(node));
  Terminal terminal = Terminal::OfStdout();
  if (node.gpus.empty()) return Print(Screen(node, terminal));

  std::string text = Heading(node, terminal);
  // A matrix that has lost GPUs would mislead, so it is better that long lines wrap.
  constexpr std::size_t kColumnWidth = 7;
  terminal.columns = std::max(terminal.columns, kColumnWidth * (node.gpus.size() + 1));
  std::set<PcieDistance> used;
  text += Matrix(node, terminal, false, used);
  std::set<Vendor> linked;
  for (const Gpu& gpu : node.gpus) {
    if (!gpu.sample.wiring.links.empty()) linked.insert(gpu.vendor);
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
