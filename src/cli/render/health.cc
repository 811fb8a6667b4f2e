#include "cli/render/health.h"

#include <algorithm>

#include "api/health_documents.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/render/gpu_table.h"

namespace gpuward::cli {
namespace {

std::string Headline(const Node& node, api::NodeHealthStatus verdict) {
  std::vector<std::string> parts;
  for (const Health health : kAllValues<Health>) {
    if (const auto count = std::ranges::count(node.gpus, health, &Gpu::health); count > 0)
      parts.insert(parts.begin(), fmt::format("{} {}", count, EnumName(health)));
  }
  const HealthReason* own = WorstFinding(node.findings);
  std::string_view of_node;
  if (own)
    of_node =
        own->severity == Health::kWarning ? "; the node has a warning" : "; the node has failed";
  return fmt::format("{}: {} GPU{} on {}{}{}{}{}", Upper(EnumName(verdict)), node.gpus.size(),
                     node.gpus.size() == 1 ? "" : "s", node.name, parts.empty() ? "" : ": ",
                     Join(parts, ", "), of_node, node.simulation.empty() ? "" : " (simulated)");
}

std::string Findings(std::string_view subject, std::span<const HealthReason> findings,
                     const Terminal& terminal) {
  std::string text;
  for (const HealthReason& reason : findings) {
    const bool notice = reason.severity == Health::kOk;
    text += terminal.Wrap(fmt::format("{}  {}  {}, since {} [{}]", subject,
                                      notice ? "notice" : EnumName(reason.severity), reason.message,
                                      FormatLocalTime(reason.since), reason.code),
                          notice ? TextStyle::kNone : StyleOf(reason.severity));
    text += terminal.Wrap("  " + reason.action, TextStyle::kDim);
  }
  return text;
}

}  // namespace

std::string HealthText(const Node& node) {
  const Terminal terminal = Terminal::OfStdout();
  std::string text = terminal.Wrap(Headline(node, api::HealthStatusOf(node)), TextStyle::kBold);
  text += Findings("Node", node.findings, terminal);
  for (const Gpu& gpu : node.gpus) {
    text += Findings(DisplayName(gpu), gpu.reasons, terminal);
    text += Findings(DisplayName(gpu), gpu.notices, terminal);
  }
  text += DrainNote(node, terminal);
  for (const DriverStatus& driver : BadDriversWithoutFinding(node))
    text += terminal.Wrap("The " + DescribeDriver(driver), TextStyle::kYellow);
  if (!node.agent.store_error.empty())
    text += terminal.Wrap("Nothing is being stored: " + node.agent.store_error, TextStyle::kYellow);
  if (node.source == SnapshotOrigin::kOnDemand) {
    text += terminal.Wrap("No agent is running, so earlier errors and missing GPUs are not known.",
                          TextStyle::kDim);
  } else if (!node.agent.kernel_log_error.empty() && !node.gpus.empty()) {
    text += terminal.Wrap(
        "Errors that only the kernel log reports will be missed: " + node.agent.kernel_log_error,
        TextStyle::kDim);
  }
  return text;
}

}  // namespace gpuward::cli
