#include <algorithm>
#include <map>

#include "api/commands.h"
#include "base/text/strings.h"
#include "cli/commands/commands.h"
#include "cli/commands/period.h"
#include "cli/render/receipts.h"
#include "cli/render/report.h"
#include "model/recorded_gpus.h"

namespace gpuward::cli {
namespace {

/// Removes the receipts that concern none of the GPUs that `--gpu` selects.
Result<> FilterByGpu(const CommonOptions& common, std::vector<Receipt>& receipts) {
  if (common.gpus.empty()) return {};
  const auto filter = RecordedGpuFilter::Parse(Join(common.gpus, ","));
  if (!filter) return BadInput("--gpu: the audit log identifies GPUs only by index and UUID");
  const auto is_selected = [&](const ChangeRecord& change) {
    return filter->Admits(change.index, change.uuid);
  };
  std::erase_if(receipts, [&](const Receipt& receipt) {
    return std::ranges::none_of(receipt.changes, is_selected);
  });
  return {};
}

}  // namespace

Result<ExitStatus> Audit(NodeSource& source, const CommonOptions& common,
                         const PeriodOptions& period, const ForwardedParameters& filters) {
  api::QueryParameters parameters = TRY(ParametersOf(period));
  parameters.insert(parameters.end(), filters.begin(), filters.end());
  auto [receipts, node] = TRY(source.ReadAudit(std::move(parameters)));
  TRY(FilterByGpu(common, receipts));

  std::map<std::string, std::vector<Receipt>> by_node;
  if (node) by_node[node->name] = {};
  for (const Receipt& receipt : receipts)
    by_node[node ? node->name : receipt.node].push_back(receipt);
  std::vector<NodeResult> results;
  results.reserve(by_node.size());
  for (const auto& [name, entries] : by_node)
    results.push_back({name, {}, api::AuditJson(name, entries)});
  const Terminal terminal = Terminal::OfStdout();
  return source.PrintResults(results, (node ? ReportTitle(*node, "audit log", terminal) : "") +
                                          ShowAudit(receipts, source.IsFleet(), terminal));
}

}  // namespace gpuward::cli
