// `list` and `health`, which each print one snapshot of every node.

#include <array>
#include <atomic>

#include "api/gpu_documents.h"
#include "api/health_documents.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "cli/commands/commands.h"
#include "cli/render/gpu_table.h"
#include "cli/render/health.h"
#include "cli/render/health_checks.h"
#include "cli/render/holders.h"

namespace gpuward::cli {
namespace {

/// `render` returns a node's JSON document if `json` is set, and otherwise its text. It may be
/// called on several threads at once. `separator` goes between the texts of two nodes.
Result<ExitStatus> PrintEachNode(
    NodeSource& source, bool json, std::string_view separator,
    const std::function<Result<std::string>(NodeClient&, const Node&)>& render) {
  std::vector<std::string> texts(TRY(source.SelectNodes()));
  const auto visit = [&](NodeClient& client, std::size_t position) -> Result<NodeResult> {
    const Node node = TRY(client.Read());
    NodeResult result{node.name};
    (json ? result.json : texts[position]) = TRY(render(client, node));
    return result;
  };
  const std::vector<NodeResult> results = source.ForEachNode(visit, false);
  std::erase(texts, "");
  return source.PrintResults(results, Join(texts, separator));
}

}  // namespace

Result<ExitStatus> List(NodeSource& source, const CommonOptions& common, bool all_rows) {
  Terminal terminal = Terminal::OfStdout();
  if (all_rows || source.IsFleet()) terminal.rows = SIZE_MAX;
  const auto render = [&](NodeClient& client, const Node& node) -> Result<std::string> {
    const HoldersByUuid holders = TRY(client.ReadHolders());
    if (!common.json)
      return RenderGpuList(node, terminal) + RenderHolders(node.gpus, holders, terminal);
    return source.IsFleet() ? api::GpusJson(node, node.taken_at, &holders)
                            : api::GpusJson(node, SinceBoot());
  };
  return PrintEachNode(source, common.json, "\n", render);
}

Result<ExitStatus> ShowHealth(NodeSource& source, const CommonOptions& common, bool verbose) {
  using api::NodeHealthStatus;
  std::array<std::atomic<bool>, kEnumNames<NodeHealthStatus>.size()> seen{};
  const auto render = [&](NodeClient&, const Node& node) {
    seen[static_cast<std::size_t>(api::HealthStatusOf(node))] = true;
    if (common.json) return api::HealthJson(node, verbose);
    return HealthText(node) + (verbose ? HealthChecksText(node) : "");
  };
  const ExitStatus status = TRY(PrintEachNode(source, common.json, "", render));
  if (status != ExitStatus::kDone)
    seen[static_cast<std::size_t>(NodeHealthStatus::kUnknown)] = true;
  for (const NodeHealthStatus verdict :
       {NodeHealthStatus::kCritical, NodeHealthStatus::kUnknown, NodeHealthStatus::kWarning}) {
    if (seen[static_cast<std::size_t>(verdict)]) return static_cast<ExitStatus>(verdict);
  }
  return ExitStatus::kDone;
}

}  // namespace gpuward::cli
