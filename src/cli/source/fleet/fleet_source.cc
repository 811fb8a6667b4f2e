#include "cli/source/fleet/fleet_source.h"

#include "api/record_requests.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "cli/render/report.h"
#include "cli/source/fleet/fan_out.h"
#include "cli/source/local_source.h"
#include "config/fleet_access.h"
#include "wire/records/records.h"
#include "wire/snapshot/codec.h"

namespace gpuward::cli {
namespace {

Result<Node> DecodeNode(const Result<std::string>& answer) {
  auto node = wire::Decode(TRY(answer));
  if (!node) return Fail(ErrorCode::kBadAnswer, node.error().message);
  ConvertToLocalClock(*node, SinceBoot());
  return *std::move(node);
}

class FleetNodeClient : public NodeClient {
 public:
  FleetNodeClient(api::FleetClient& client, const std::string& name, const CommonOptions& common)
      : client_(client), name_(name), common_(common) {}

  std::string Name() const override { return name_; }

  Result<Node> Read() override { return ReadFleetNode(client_, name_, WithGpus({})); }

  Result<Node> ReadWithProcesses() override {
    return DecodeNode(client_.Call("GET", api::NodeRoute(name_, "processes"), {}));
  }

  Result<HoldersByUuid> ReadHolders() override {
    const wire::ApiReply reply = TRY(client_.Ask("GET", api::NodeRoute(name_, ""), {}));
    if (reply.nodes.size() != 1) return Fail(ErrorCode::kBadAnswer, "the answer is damaged");
    return HoldersIn(reply.nodes.front().summary);
  }

  Result<> ReadEvents(const api::QueryParameters& period, bool /*follow*/,
                      EventCursor& cursor) override {
    const api::QueryParameters after{{"after", std::to_string(cursor.last_id)}};
    wire::UsageReply reply = TRY(ReadPast("events", cursor.last_id > 0 ? after : period));
    if (cursor.IsAtStart() || !reply.events.empty()) cursor.node = TRY(ReadLastReport());
    cursor.events = std::move(reply.events);
    cursor.store_error = reply.warning;
    cursor.as_of = reply.as_of;
    return {};
  }

  Result<NodeStats> ReadStats(const api::QueryParameters& period) override {
    wire::UsageReply reply = TRY(ReadPast("stats", period));
    return NodeStats{TRY(ReadLastReport()), std::move(reply)};
  }

  Result<Receipt> Run(const Command& command) override { return client_.Run(name_, command); }

  Result<StoredDiagRuns> ListDiagRuns(const api::QueryParameters& filters) override {
    wire::ApiReply reply = TRY(AskForDiagRuns(WithGpus(filters)));
    return StoredDiagRuns{TRY(ReadLastReport()), std::move(reply.diag_reports)};
  }

  Result<DiagReport> ReadDiagRun(const std::string& id) override {
    return OnlyDiagReport(AskForDiagRuns({{"id", id}}));
  }

 private:
  /// The reply lists the node only if the server has answered from its own records.
  Result<wire::ApiReply> AskForDiagRuns(const api::QueryParameters& parameters) {
    wire::ApiReply reply = TRY(client_.Ask("GET", api::NodeRoute(name_, "diag"), parameters));
    if (const auto as_of = reply.nodes.empty() ? std::nullopt : reply.nodes.front().reported_at)
      Warn(DescribeStoredAnswer(name_, *as_of));
    return reply;
  }

  Result<wire::UsageReply> ReadPast(std::string_view resource,
                                    const api::QueryParameters& parameters) {
    auto reply = wire::DecodeRecord<wire::UsageReply>(
        TRY(client_.Call("GET", api::NodeRoute(name_, resource), WithGpus(parameters))));
    if (!reply) return Fail(ErrorCode::kBadAnswer, "the answer is damaged");
    return *std::move(reply);
  }

  /// Returns the node's name and its GPUs' identities, which the server has even if the node is
  /// down.
  Result<Node> ReadLastReport() {
    const std::vector<NodeView> found =
        TRY(client_.Ask("GET", api::NodeRoute(name_, ""), {})).nodes;
    if (found.size() != 1) return Fail(ErrorCode::kBadAnswer, "the answer is damaged");
    const NodeSummary& summary = found.front().summary;
    Node node{.name = found.front().name,
              .simulation = summary.simulated ? "simulated" : "",
              .time = std::chrono::system_clock::now()};
    for (const GpuSummary& gpu : summary.gpus) node.gpus.push_back(gpu.AsGpu());
    return node;
  }

  api::QueryParameters WithGpus(api::QueryParameters parameters) const {
    for (const std::string& gpu : common_.gpus) parameters.emplace_back("gpu", gpu);
    return parameters;
  }

  api::FleetClient& client_;
  const std::string& name_;
  const CommonOptions& common_;
};

class FleetSource : public NodeSource {
 public:
  FleetSource(api::FleetClient& client, const CommonOptions& common)
      : client_(client), common_(common) {}

  bool IsFleet() const override { return true; }

  Result<std::size_t> SelectNodes() override {
    names_ = TRY(ResolveHostLists(client_, common_.nodes));
    return names_.size();
  }

  std::vector<NodeResult> ForEachNode(const Visitor& visit, bool quiet) override {
    return FanOut(client_, names_, quiet, [&](api::FleetClient& client, std::size_t position) {
      FleetNodeClient node(client, names_[position], common_);
      return visit(node, position);
    });
  }

  void PollEachNode(const Poller& poll) override {
    PollInTurn(client_, names_.size(), [&](api::FleetClient& client, std::size_t position) {
      FleetNodeClient node(client, names_[position], common_);
      return poll(node, position);
    });
  }

  Result<AuditEntries> ReadAudit(api::QueryParameters parameters) override {
    parameters.emplace_back("node", Join(common_.nodes, ","));
    return AuditEntries{TRY(client_.Ask("GET", api::kAuditRoute, parameters)).receipts};
  }

  Result<std::string> Query(std::string_view route, api::QueryParameters parameters) override {
    TRY(ParseHostLists(common_.nodes));
    parameters.emplace_back("node", Join(common_.nodes, ","));
    return client_.Call("GET", route, parameters, api::kMaxReportTime);
  }

  Result<ExitStatus> PrintResults(const std::vector<NodeResult>& results,
                                  const std::string& text) override {
    return PrintFleetResults(results, common_.json, text);
  }

 private:
  api::FleetClient& client_;
  const CommonOptions& common_;
  std::vector<std::string> names_;
};

}  // namespace

Result<api::FleetClient> OpenFleetClient(const CommonOptions& common) {
  const config::FleetAccess access = TRY(config::FindFleetAccess(TRY(config::Load(common.flags))));
  return api::FleetClient::Open(access.servers, access.token, access.authorities);
}

Result<Node> ReadFleetNode(api::FleetClient& client, const std::string& name,
                           const api::QueryParameters& parameters) {
  return DecodeNode(client.Call("GET", api::NodeRoute(name, "gpus"), parameters));
}

std::unique_ptr<NodeSource> NewFleetSource(api::FleetClient& client, const CommonOptions& common) {
  return std::make_unique<FleetSource>(client, common);
}

}  // namespace gpuward::cli
