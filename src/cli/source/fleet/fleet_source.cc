#include <algorithm>
#include <atomic>
#include <map>

#include "api/commands.h"
#include "api/health_shapes.h"
#include "api/shapes.h"
#include "base/text/strings.h"
#include "cli/render/receipts.h"
#include "cli/source/fleet/fan_out.h"
#include "cli/render/gpu_table.h"
#include "cli/render/health.h"
#include "cli/commands/period.h"
#include "cli/render/report.h"
#include "wire/snapshot/codec.h"

namespace gpuward::cli::fleet {
namespace {

constexpr std::chrono::seconds kFollowPause{1};

api::Parameters WithGpus(const FleetCall& call, api::Parameters parameters = {}) {
  for (const std::string& gpu : call.invocation.gpus) parameters.emplace_back("gpu", gpu);
  return parameters;
}

Result<Node> ReadNode(FleetClient& client, const std::string& name, const api::Parameters& gpus) {
  auto node = wire::Decode(TRY(client.Call("GET", api::RouteOf(name, "gpus"), gpus)));
  if (!node) return Fail(ErrorCode::kBadAnswer, node.error().message);
  MoveToClock(*node, SinceBoot());
  return *std::move(node);
}

/// `show` gives a node's JSON or its text, and is called as soon as the node has been read.
Result<ExitStatus> ShowEach(FleetClient& client, const FleetCall& call, std::string_view between,
                            const std::function<std::string(const Node&)>& show) {
  const std::vector<std::string> names = TRY(NodesIn(client, call.invocation.nodes));
  std::vector<Part> parts =
      FanOut(client, names, false, [&](FleetClient& own, std::size_t i) -> Result<Part> {
        const Node node = TRY(ReadNode(own, names[i], WithGpus(call)));
        return Part{node.name, {}, show(node)};
      });
  std::string text;
  for (Part& part : parts) {
    if (!call.invocation.json && !part.error)
      text += std::string(text.empty() ? "" : between) + std::exchange(part.json, {});
  }
  return Report(parts, call.invocation.json, text);
}

/// One node's events so far, and those that have yet to be shown.
struct Feed {
  Result<Part> Fetch(FleetClient& client, const FleetCall& call, const std::string& name,
                     api::Parameters parameters) {
    const bool first = node.name.empty();
    if (last > 0) parameters = {{"after", std::to_string(last)}};
    auto records = wire::DecodeRecord<wire::UsageReply>(
        TRY(client.Call("GET", api::RouteOf(name, "events"), WithGpus(call, parameters))));
    if (!records) return Fail(ErrorCode::kBadAnswer, "the answer is damaged");
    if (first || !records->events.empty()) {
      node = TRY(ReadNode(client, name, {}));  // The events may be of a card that has left it.
      for (Gpu& gpu : node.gpus) gpu.sample = {};
    }
    fresh = std::move(records->events);
    if (!fresh.empty()) last = fresh.back().id;
    store_error = records->warning;
    return Part{
        node.name, {}, call.invocation.json ? api::EventsJson(node, fresh, records->warning) : ""};
  }

  Node node;
  std::int64_t last = 0;
  std::vector<Event> fresh;
  std::string store_error;  // Why the node could not read all of its stored events.
  bool lost = false;
};

/// In the order of time, each with its node.
std::string TakeFresh(std::vector<Feed>& feeds, bool json) {
  const Terminal terminal = Terminal::OfStdout();
  std::multimap<WallTime, std::string> lines;
  for (Feed& feed : feeds) {
    for (const Event& event : std::exchange(feed.fresh, {}))
      lines.emplace(event.reason.since,
                    json ? api::EventJson(feed.node, event)
                         : feed.node.name + "  " + ShowEvent(feed.node, event, terminal));
  }
  std::string text;
  for (const auto& [time, line] : lines) text += line;
  return text;
}

}  // namespace

Result<ExitStatus> List(FleetClient& client, const FleetCall& call) {
  Terminal terminal = Terminal::OfStdout();
  terminal.rows = SIZE_MAX;
  return ShowEach(client, call, "\n", [&](const Node& node) {
    return call.invocation.json ? api::GpusJson(node, node.taken_at) : Screen(node, terminal);
  });
}

Result<ExitStatus> ShowHealth(FleetClient& client, const FleetCall& call) {
  using api::Verdict;
  std::array<std::atomic<bool>, kWords<Verdict>.size()> seen{};
  const ExitStatus status = TRY(ShowEach(client, call, "", [&](const Node& node) {
    seen[static_cast<std::size_t>(api::VerdictOn(node))] = true;
    return call.invocation.json ? api::HealthJson(node) : HealthText(node);
  }));
  if (status != ExitStatus::kDone) seen[static_cast<std::size_t>(Verdict::kUnknown)] = true;
  for (const Verdict verdict : {Verdict::kCritical, Verdict::kUnknown, Verdict::kWarning}) {
    if (seen[static_cast<std::size_t>(verdict)]) return static_cast<ExitStatus>(verdict);
  }
  return ExitStatus::kDone;
}

Result<ExitStatus> Events(FleetClient& client, const FleetCall& call) {
  api::Parameters parameters = TRY(ParametersOf(call.period));
  if (call.follow && call.period.since.empty()) parameters.emplace_back("limit", "10");
  const std::vector<std::string> names = TRY(NodesIn(client, call.invocation.nodes));
  std::vector<Feed> feeds(names.size());
  const auto fetch = [&] {
    return FanOut(client, names, call.follow, [&](FleetClient& own, std::size_t i) {
      return feeds[i].Fetch(own, call, names[i], parameters);
    });
  };
  if (!call.follow) {
    const std::vector<Part> parts = fetch();
    const std::string text = TakeFresh(feeds, false);
    const bool failed =
        std::ranges::any_of(parts, [](const Part& p) { return p.error.has_value(); });
    ExitStatus status =
        TRY(Report(parts, call.invocation.json, text.empty() && !failed ? "None.\n" : text));
    for (const Feed& feed : feeds) {
      if (feed.store_error.empty()) continue;
      Warn(fmt::format("{}: its stored events cannot be read: {}", feed.node.name,
                       feed.store_error));
      status = ExitStatus::kFailed;
    }
    return status;
  }
  do {
    for (Feed* feed = feeds.data(); const Part& part : fetch()) {
      if (!std::exchange(feed++->lost, part.error.has_value()) && part.error)
        Warn(fmt::format("waiting for {}: {}", part.node, part.error->message));
    }
    TRY(Print(TakeFresh(feeds, call.invocation.json)));
  } while (PauseWhileRead(kFollowPause));
  return ExitStatus::kDone;
}

Result<ExitStatus> Audit(FleetClient& client, const FleetCall& call) {
  api::Parameters parameters = TRY(AuditParameters(call.period, call.given));
  parameters.emplace_back("node", Join(call.invocation.nodes, ","));
  std::vector<Receipt> receipts = TRY(client.Ask("GET", api::kAuditRoute, parameters)).receipts;
  TRY(NarrowAudit(call.invocation, receipts));
  std::map<std::string, std::vector<Receipt>> by_node;
  for (const Receipt& receipt : receipts) by_node[receipt.node].push_back(receipt);
  std::vector<Part> parts;
  parts.reserve(by_node.size());
  for (const auto& [node, its] : by_node) parts.push_back({node, {}, api::AuditJson(node, its)});
  return Report(parts, call.invocation.json, ShowAudit(receipts, true, Terminal::OfStdout()));
}

Result<ExitStatus> Control(FleetClient& client, const FleetCall& call) {
  const Command command = TRY(CommandFor(call.invocation, call.control));
  const std::vector<std::string> names = TRY(NodesIn(client, call.invocation.nodes));
  std::vector<Receipt> receipts(names.size(), {.command = command});
  const std::vector<Part> parts =
      FanOut(client, names, false, [&](FleetClient& own, std::size_t i) -> Result<Part> {
        const Receipt& receipt = receipts[i] = TRY(own.Run(names[i], command));
        Part part{receipt.node, {}, api::ReceiptJson(receipt)};
        if (Result<ExitStatus> status = StatusOf(receipt); !status) {
          if (receipt.outcome == Outcome::kUnknown && receipt.changes.empty())
            status.error().hint =
                fmt::format("`gpuward audit --node {} --id {}` shows it once the node has reported",
                            receipt.node, command.id);
          part.error = status.error();
        }
        return part;
      });
  return Report(parts, call.invocation.json, ShowChanges(receipts, true, Terminal::OfStdout()));
}

}  // namespace gpuward::cli::fleet
