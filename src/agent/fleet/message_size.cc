#include "agent/fleet/message_size.h"

#include <fmt/core.h>

#include "api/response.h"

namespace gpuward::agent {
namespace {

// The room that a message needs besides its receipt.
constexpr std::size_t kEnvelopeBytes = 1024;
constexpr std::size_t kMaxQueuedBytes = 2 * wire::kMaxAnswerBytes;

wire::NodeQueryResult ErrorResult(const wire::NodeQuery& query, const net::HttpResponse& problem) {
  return {query.request_id, problem.status, *problem.body};
}

}  // namespace

std::vector<wire::NodeQueryResult> SplitAnswer(const wire::NodeQuery& query, int status,
                                               std::string_view body, std::size_t queued) {
  if (body.size() > wire::kMaxAnswerBytes) {
    const std::string detail =
        fmt::format("the node's answer has {} bytes, and the limit is {}; ask on the node itself",
                    body.size(), wire::kMaxAnswerBytes);
    return {ErrorResult(query, api::ProblemResponse(502, "answer_too_large", detail))};
  }
  if (queued + body.size() > kMaxQueuedBytes) {
    return {ErrorResult(
        query,
        api::ProblemResponse(503, "busy", "the node is still sending earlier answers; try again"))};
  }
  const std::size_t part = wire::kAnswerPartBytes;
  std::vector<wire::NodeQueryResult> results;
  for (std::size_t at = 0; at == 0 || at < body.size(); at += part)
    results.push_back(
        {query.request_id, status, std::string(body.substr(at, part)), at + part < body.size()});
  return results;
}

Receipt ShrinkIfTooLarge(Receipt receipt) {
  if (wire::ToBytes(receipt).size() + kEnvelopeBytes <= wire::kMaxReceiptsMessageBytes)
    return receipt;
  const ChangeRecord summary{
      .action = receipt.changes.empty() ? Action() : receipt.changes.front().action,
      .outcome = receipt.outcome,
      .message =
          fmt::format("the command's {} changes are too many to send; see the node's own audit log",
                      receipt.changes.size())};
  receipt.changes = {summary};
  return receipt;
}

}  // namespace gpuward::agent
