#include "agent/fleet/message_size.h"

#include <fmt/core.h>

#include "api/shapes.h"

namespace gpuward::agent {
namespace {

// Room for the rest of a message.
constexpr std::size_t kEnvelope = 1024;
constexpr std::size_t kMaxQueued = 2 * wire::kLargestAnswer;

wire::NodeQueryResult ResultOf(const wire::NodeQuery& query, const net::Response& problem) {
  return {query.ticket, problem.status, *problem.body};
}

}  // namespace

std::vector<wire::NodeQueryResult> ResultsFor(const wire::NodeQuery& query, int status,
                                              std::string_view body, std::size_t queued) {
  const std::size_t largest =
      query.takes_parts ? wire::kLargestAnswer : wire::kLargestLinkMessage - kEnvelope;
  if (body.size() > largest) {
    const std::string detail =
        fmt::format("the node's answer has {} bytes, and its server takes {}; {}", body.size(),
                    largest, query.takes_parts ? "ask on the node itself" : "upgrade the server");
    return {ResultOf(query, api::Problem(502, "answer_too_large", detail))};
  }
  if (queued + body.size() > kMaxQueued) {
    return {ResultOf(
        query, api::Problem(503, "busy", "earlier answers still fill the node's link; try again"))};
  }
  const std::size_t part = query.takes_parts ? wire::kAnswerPart : largest;
  std::vector<wire::NodeQueryResult> results;
  for (std::size_t at = 0; at == 0 || at < body.size(); at += part)
    results.push_back(
        {query.ticket, status, std::string(body.substr(at, part)), at + part < body.size()});
  return results;
}

Receipt FitForLink(Receipt receipt) {
  if (wire::ToBytes(receipt).size() + kEnvelope <= wire::kLargestReceiptsMessage) return receipt;
  const Change summary{
      .action = receipt.changes.empty() ? Action() : receipt.changes.front().action,
      .outcome = receipt.outcome,
      .message = fmt::format("its {} changes are too many to send; see the node's own audit log",
                             receipt.changes.size())};
  receipt.changes = {summary};
  return receipt;
}

}  // namespace gpuward::agent
