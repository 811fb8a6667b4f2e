#include "cli/source/local_source.h"

#include <algorithm>
#include <thread>

#include "api/commands.h"
#include "api/record_requests.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/render/terminal.h"
#include "cli/source/gpu_selection.h"

namespace gpuward::cli {
namespace {

/// How long the agent may take to read or write its audit log.
constexpr std::chrono::seconds kAuditTimeout{10};
constexpr std::chrono::milliseconds kPollPeriod{200};
constexpr std::size_t kMaxEventsPerReply = 1000;

class LocalSource : public NodeSource, public NodeClient {
 public:
  explicit LocalSource(const CommonOptions& common) : common_(common) {}

  bool IsFleet() const override { return false; }
  Result<std::size_t> SelectNodes() override { return 1; }

  std::vector<NodeResult> ForEachNode(const Visitor& visit, bool /*quiet*/) override {
    Result<NodeResult> result = visit(*this, 0);
    return {result ? *std::move(result) : NodeResult{Name(), result.error()}};
  }

  void PollEachNode(const Poller& poll) override {
    while (poll(*this, 0)) std::this_thread::sleep_for(kPollPeriod);
  }

  Result<AuditEntries> ReadAudit(api::QueryParameters parameters) override {
    LocalAgent agent = TRY(LocalAgent::Open(common_.flags, AgentKind::kPersistent));
    Node node = TRY(agent.Read());
    const auto reply = agent.Call("GET", api::kAuditRoute, parameters, kAuditTimeout);
    return AuditEntries{TRY(api::DecodeApiReply(reply)).receipts, std::move(node)};
  }

  Result<std::string> Query(std::string_view route, api::QueryParameters parameters) override {
    LocalAgent agent = TRY(LocalAgent::Open(common_.flags, AgentKind::kPersistent));
    TRY(agent.Read());
    return agent.Call("GET", route, parameters, api::kMaxReportTime);
  }

  Result<ExitStatus> PrintResults(const std::vector<NodeResult>& results,
                                  const std::string& text) override {
    const NodeResult& result = results.front();
    TRY(Print(common_.json ? result.json : text));
    if (result.error) return Failure(*result.error);
    return ExitStatus::kDone;
  }

  std::string Name() const override { return "the agent"; }

  Result<Node> Read() override { return ReadSelected(common_); }

  Result<Node> ReadWithProcesses() override {
    CommonOptions all = common_;
    all.gpus.clear();
    return ReadSelected(all);
  }

  Result<> ReadEvents(const api::QueryParameters& period, bool follow,
                      EventCursor& cursor) override {
    if (!cursor.IsAtStart()) return ReadNewEvents(cursor);
    selection_ = TRY(GpuSelection::OpenForHistory(common_));
    Node node = TRY(selection_->Read());
    if (node.source != SnapshotOrigin::kAgent)
      Warn("warning: no agent is running, so earlier events are not known");
    Result<wire::UsageReply> reply = GetEvents(period);
    // New events can be followed even if the stored ones cannot be read.
    if (!reply && follow && !node.agent.store_error.empty() && !api::IsNotFound(reply.error()))
      reply = wire::UsageReply();
    if (!reply) return Failure(reply.error());
    if (reply->events.size() == kMaxEventsPerReply) {
      Warn(fmt::format("these are the last {} events; use --until to see earlier ones",
                       kMaxEventsPerReply));
    }
    events_since_ = node.time;
    cursor = {std::move(node), 0, std::move(reply->events), reply->warning};
    return {};
  }

  Result<NodeStats> ReadStats(const api::QueryParameters& period) override {
    GpuSelection selection = TRY(GpuSelection::OpenForHistory(common_));
    Node node = TRY(selection.Read());
    if (node.source == SnapshotOrigin::kOnDemand) {
      Warn(
          "warning: no agent is running, so there is no history; start one with `gpuward agent "
          "--background`");
    }
    return NodeStats{std::move(node),
                     TRY(selection.Agent().Get(api::kStatsRoute, selection.WithGpus(period)))};
  }

  Result<Receipt> Run(const Command& command) override {
    LocalAgent agent = TRY(LocalAgent::Open(common_.flags, AgentKind::kPersistent));
    Receipt receipt = TRY(RunOnLocalAgent(agent, command));
    // Wait for a new round, so that the user's next command shows the change.
    if (receipt.outcome == Outcome::kDone || receipt.outcome == Outcome::kPartial)
      std::ignore = agent.ReadNewRound();
    return receipt;
  }

  Result<StoredDiagRuns> ListDiagRuns(const api::QueryParameters& filters) override {
    GpuSelection selection = TRY(GpuSelection::OpenForHistory(common_, AgentKind::kPersistent));
    Node node = TRY(selection.Read());
    const auto reply =
        selection.Agent().Call("GET", api::kDiagRoute, selection.WithGpus(filters), kAuditTimeout);
    return StoredDiagRuns{std::move(node), TRY(api::DecodeApiReply(reply)).diag_reports};
  }

  Result<DiagReport> ReadDiagRun(const std::string& id) override {
    if (!polled_agent_) {
      LocalAgent agent = TRY(LocalAgent::Open(common_.flags, AgentKind::kPersistent));
      TRY(agent.Read());
      polled_agent_ = std::move(agent);
    }
    return OnlyDiagReport(api::DecodeApiReply(
        polled_agent_->Call("GET", api::kDiagRoute, {{"id", id}}, kAuditTimeout)));
  }

 private:
  Result<wire::UsageReply> GetEvents(const api::QueryParameters& parameters) {
    return selection_->Agent().Get(api::kEventsRoute, selection_->WithGpus(parameters));
  }

  Result<> ReadNewEvents(EventCursor& cursor) {
    api::QueryParameters parameters{{"after", std::to_string(cursor.last_id)}};
    if (cursor.last_id == 0) parameters.emplace_back("since", FormatTime(events_since_));
    if (Result<wire::UsageReply> reply = GetEvents(parameters)) {
      cursor.events = std::move(reply->events);
      if (!cursor.events.empty()) cursor.node = selection_->Read().value_or(cursor.node);
    } else if (cursor.node.source == SnapshotOrigin::kOnDemand) {
      cursor.node = TRY(selection_->Read());  // This starts another agent on demand.
    } else {
      return Fail(ErrorCode::kUnreachable, reply.error().message);
    }
    return {};
  }

  const CommonOptions& common_;
  std::optional<GpuSelection> selection_;  // Set by the first read of events.
  WallTime events_since_;
  std::optional<LocalAgent> polled_agent_;  // Set by the first read of a diagnostic run.
};

}  // namespace

std::unique_ptr<NodeSource> NewLocalSource(const CommonOptions& common) {
  return std::make_unique<LocalSource>(common);
}

Result<DiagReport> OnlyDiagReport(Result<wire::ApiReply> reply) {
  std::vector<DiagReport> reports = TRY(std::move(reply)).diag_reports;
  if (reports.size() != 1)
    return Fail(ErrorCode::kBadAnswer, "the answer has no report of the run");
  return std::move(reports.front());
}

Result<Receipt> RunOnLocalAgent(LocalAgent& agent, Command command) {
  const Node node = TRY(agent.Read());
  if (const auto selectors = ParseSelectors(command.gpus);
      selectors && std::ranges::count(*selectors, Selector::By::kVisible, &Selector::by) > 0) {
    std::vector<std::string> texts;
    for (const Selector& selector : TRY(ResolveSelectors(*selectors, node)))
      texts.push_back(selector.text);
    if (texts.empty()) return Fail("no GPU is visible");
    command.gpus = Join(texts, ",");
  }
  const auto reply =
      api::DecodeApiReply(agent.Call("POST", api::kCommandsRoute, api::ParametersOf(command),
                                     api::TimeoutOrDefault(command) + kAuditTimeout));
  if (reply) return reply->receipts.at(0);
  if (reply.error().exit_status == ExitStatus::kBadInput) return Failure(reply.error());
  return Receipt{node.name, command, Outcome::kUnknown,
                 Error{ErrorCode::kInterrupted, reply.error().message}};
}

}  // namespace gpuward::cli
