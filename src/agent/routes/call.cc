#include "agent/routes/call.h"

#include <unistd.h>

#include <algorithm>

#include "api/client.h"
#include "api/shapes.h"
#include "base/moment.h"
#include "base/text.h"

namespace gpuward::agent {

std::unexpected<net::Response> Refusal(int status, std::string_view code, std::string_view detail) {
  return std::unexpected(api::Problem(status, code, detail));
}

void Viewer::Redact(Event& event) const {
  if (Sees(event.process ? event.process->uid : std::nullopt)) return;
  event.process.reset();
  if (event.kind == EventKind::kXid || !uid) event.detail.clear();
}

void Viewer::Redact(Summary& summary) const {
  for (Event& fault : summary.faults) Redact(fault);
}

net::Response Viewer::Present(const snapshot::Records& records,
                              const std::function<std::string()>& json) const {
  if (!takes_records) return api::JsonResponse(json());
  return {.content_type = api::kRecordsType,
          .body = std::make_shared<std::string>(snapshot::Encode(records))};
}

Outcome<Call> Call::Parse(const net::Request& request, const RouteContext& context,
                          std::string_view allowed) {
  const net::Peer& peer = request.peer;
  const bool privileged = peer.uid == 0U || peer.uid == geteuid();
  const bool open = peer.local && context.config.policy.privacy == config::Privacy::kAll;
  Call call{
      request,
      context,
      {peer.uid, privileged, privileged || open, peer.uid && request.accept == api::kRecordsType}};
  if (allowed.empty()) return call;

  auto parameters = net::ParseQuery(request.query);
  if (!parameters) return Refusal(400, "malformed_query", "the query has a bad % escape");
  const auto names = Split(allowed, ' ');
  for (const auto& [name, value] : *parameters) {
    if (std::ranges::count(names, name) == 0) {
      return Refusal(400, "unknown_parameter",
                     fmt::format("{}: only {} {} known", Quoted(name), Join(names, ", "),
                                 names.size() == 1 ? "is" : "are"));
    }
  }
  call.parameters = *std::move(parameters);
  return call;
}

std::optional<std::string> Call::Text(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const auto& [given, value] : parameters) {
    if (given == name) values.emplace_back(value);
  }
  return values.empty() ? std::nullopt : std::optional(Join(values, ","));
}

Outcome<std::optional<std::int64_t>> Call::Integer(std::string_view name, std::int64_t least,
                                                   std::int64_t most) const {
  const std::optional<std::string> text = Text(name);
  const auto number = text ? ParseInteger(*text) : std::nullopt;
  if (text && (!number || *number < least || *number > most)) {
    return Refusal(
        400, "bad_parameter",
        fmt::format("{}: {} is not a number from {} to {}", name, Quoted(*text), least, most));
  }
  return number;
}

Outcome<std::pair<WallTime, WallTime>> Call::Span(std::optional<std::chrono::seconds> usual) const {
  const WallTime now = std::chrono::system_clock::now();
  const auto time = [&](std::string_view name, WallTime otherwise) -> Outcome<WallTime> {
    const std::optional<std::string> text = Text(name);
    const Result<WallTime> parsed = text ? ParseMoment(*text, now) : otherwise;
    if (!parsed)
      return Refusal(400, "bad_time", fmt::format("{}: {}", name, OneLine(parsed.error())));
    return *parsed;
  };
  // Without a usual span there is no end either, which finds what a clock that was ahead has left.
  const WallTime until = TRY(time("until", usual ? now : WallTime::max()));
  const WallTime since =
      TRY(time("since", usual ? std::max(until - *usual, WallTime()) : WallTime()));
  if (since >= until) {
    return Refusal(400, "bad_time",
                   fmt::format("the start, {}, is not before the end, {}", FormatTime(since),
                               FormatTime(until)));
  }
  return std::pair(since, until);
}

Outcome<std::vector<Selector>> Call::Selectors() const {
  const std::optional<std::string> text = Text("gpu");
  const auto selectors = ParseSelectors(text.value_or("all"));
  if (!selectors) return Refusal(400, "bad_selector", selectors.error());
  const auto matched = CheckEachMatches(*selectors, context.node.gpus);
  if (text && !matched) return Refusal(404, "unknown_gpu", matched.error());
  return *selectors;
}

Outcome<std::vector<std::string>> Call::NamedGpus() const {
  std::vector<std::string> uuids;
  if (!Text("gpu")) return uuids;
  const Node node = TRY(SelectedNode());
  for (const Gpu& gpu : node.gpus) uuids.push_back(gpu.identity.uuid);
  return uuids;
}

Outcome<Node> Call::SelectedNode() const {
  Node node = context.node;
  if (!viewer.sees_all) NarrowProcesses(node, viewer.uid);
  if (Text("gpu")) node.gpus = Narrow(std::move(node.gpus), TRY(Selectors()));
  return node;
}

Outcome<void> Call::NeedRealAgent(std::string_view what) const {
  if (context.node.source == Source::kAgent) return {};
  return Refusal(
      409, "needs_agent",
      fmt::format("{} a running agent; start one with `gpuward agent --background`", what));
}

Outcome<> Call::FromArchive(std::function<net::Response(Ledger&)> work) const {
  Archive& archive = context.recorder.TheArchive();
  if (archive.IsBusy())
    return Refusal(503, "busy", "too many requests wait for the disk; try again");
  return net::Response{
      .later = [&archive, work = std::move(work)](std::shared_ptr<net::Exchange> exchange) {
        ReplyFromArchive(archive, std::move(exchange), work);
      }};
}

void ReplyFromArchive(Archive& archive, std::shared_ptr<net::Exchange> exchange,
                      std::function<net::Response(Ledger&)> work) {
  const auto response = std::make_shared<net::Response>();
  archive.Post([response, work = std::move(work)](Ledger& ledger) { *response = work(ledger); },
               [response, exchange = std::move(exchange)] { exchange->Reply(*response); });
}

}  // namespace gpuward::agent
