#include "cli/render/health.h"

#include <algorithm>

#include "api/health_shapes.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/render/receipts.h"
#include "cli/render/gpu_table.h"
#include "cli/render/report.h"
#include "cli/source/gpu_selection.h"

namespace gpuward::cli {
namespace {

/// The first line, which is all that Nagios shows.
std::string Headline(const Node& node, api::Verdict verdict) {
  std::vector<std::string> parts;
  for (const Health health : kAll<Health>) {
    if (const auto count = std::ranges::count(node.gpus, health, &Gpu::health); count > 0)
      parts.insert(parts.begin(), fmt::format("{} {}", count, Word(health)));
  }
  return fmt::format("{}: {} GPU{} on {}{}{}{}", Upper(Word(verdict)), node.gpus.size(),
                     node.gpus.size() == 1 ? "" : "s", node.name, parts.empty() ? "" : ": ",
                     Join(parts, ", "), node.simulation.empty() ? "" : " (simulated)");
}

std::string Findings(const Gpu& gpu, const Terminal& terminal) {
  std::string text;
  for (const std::vector<HealthReason>* list : {&gpu.reasons, &gpu.notices}) {
    for (const HealthReason& reason : *list) {
      const bool notice = reason.severity == Health::kOk;
      text += terminal.Wrap(fmt::format("{}  {}  {}, since {} [{}]", DisplayName(gpu),
                                        notice ? "notice" : Word(reason.severity), reason.message,
                                        FormatLocalTime(reason.since), reason.code),
                            notice ? Tint::kNone : TintOf(reason.severity));
      text += terminal.Wrap("  " + reason.action, Tint::kDim);
    }
  }
  return text;
}

}  // namespace

std::string HealthText(const Node& node) {
  const Terminal terminal = Terminal::OfStdout();
  std::string text = terminal.Wrap(Headline(node, api::VerdictOn(node)), Tint::kBold);
  for (const Gpu& gpu : node.gpus) text += Findings(gpu, terminal);
  for (const DriverStatus& driver : node.drivers) {
    if (driver.state != DriverState::kOk)
      text += terminal.Wrap(fmt::format("The {} driver is {}: {}", Word(driver.vendor),
                                        Word(driver.state), driver.message),
                            Tint::kYellow);
  }
  if (!node.agent.store_error.empty())
    text += terminal.Wrap("Nothing is being stored: " + node.agent.store_error, Tint::kYellow);
  if (node.source == Source::kOnDemand) {
    text += terminal.Wrap("No agent is running, so earlier Xids and missing GPUs are not known.",
                          Tint::kDim);
  } else if (!node.agent.kernel_log_error.empty()) {
    text += terminal.Wrap(
        "Xids come from NVML alone, which misses some: " + node.agent.kernel_log_error, Tint::kDim);
  }
  return text;
}

Result<ExitStatus> ShowHealth(const Invocation& invocation) {
  const Node node = TRY(ReadSelected(invocation));
  TRY(Print(invocation.json ? api::HealthJson(node) : HealthText(node)));
  return static_cast<ExitStatus>(api::VerdictOn(node));
}

Result<ExitStatus> DecideOnHealth(const Invocation& invocation, const ControlOptions& options) {
  NodeSource agent = TRY(NodeSource::Open(invocation.flags, Need::kRealAgent));
  const Receipt receipt = TRY(RunHere(agent, TRY(CommandFor(invocation, options))));
  TRY(StatusOf(receipt));
  if (receipt.outcome == Outcome::kUnchanged) Warn("there is nothing to accept: no GPU is missing");
  const Node node = TRY(agent.ReadAfresh());
  return Acknowledge(invocation.json ? api::HealthJson(node) : HealthText(node),
                     {.warning = node.agent.store_error});
}

}  // namespace gpuward::cli
