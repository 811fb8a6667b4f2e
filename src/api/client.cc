#include "api/client.h"

#include "base/formats/json.h"
#include "base/text/strings.h"
#include "net/http/message.h"

namespace gpuward::api {
namespace {

constexpr std::chrono::seconds kTimeout{2};

}  // namespace

std::string QueryOf(const QueryParameters& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters)
    query += (query.empty() ? "" : "&") + net::QueryParameter(name, value);
  return query;
}

Error ErrorFromProblem(const net::ClientResponse& reply) {
  const DocumentValue problem = ParseJson(reply.body, "the answer").value_or(DocumentValue());
  const DocumentValue* detail = problem.Find("detail");
  const DocumentValue* code = problem.Find("code");
  if (detail == nullptr || code == nullptr)
    return {ErrorCode::kRefused, fmt::format("the request was refused with status {}: {:.200}",
                                             reply.status, Trim(reply.body))};
  const bool bad_input = reply.status == 400 || reply.status == 431;
  return {ParseEnum<ErrorCode>(code->text).value_or(ErrorCode::kRefused), detail->text, "",
          bad_input ? ExitStatus::kBadInput : ExitStatus::kFailed};
}

Result<std::string> CallAgent(const std::string& socket, std::string_view method,
                              std::string_view route, const QueryParameters& parameters,
                              std::chrono::milliseconds timeout) {
  const std::string target = fmt::format("{}?{}", route, QueryOf(parameters));
  Result<net::ClientResponse> reply =
      net::SendToUnixSocket(socket, method, target, kRecordsType, timeout);
  if (!reply && reply.error().system_code == EAGAIN) {
    return Fail(method == "GET" ? "the agent does not answer"
                                : "the agent does not answer, but may yet carry out the request",
                "check whether the agent's process is stopped, or its disk hangs");
  }
  if (!reply) return Failure(reply.error());
  if (reply->status != 200) return Failure(ErrorFromProblem(*reply));
  return std::move(reply->body);
}

Result<std::string> FetchSnapshot(const std::string& socket) {
  return CallAgent(socket, "GET", kSnapshotRoute, {}, kTimeout);
}

Result<> AskAgentToExit(const std::string& socket) {
  TRY(CallAgent(socket, "POST", kExitRoute, {}, kTimeout));
  return {};
}

}  // namespace gpuward::api
