#include "api/client.h"

#include "base/formats/json.h"
#include "base/text/strings.h"
#include "net/http/message.h"

namespace gpuward::api {
namespace {

constexpr std::chrono::seconds kTimeout{2};

}  // namespace

std::string QueryOf(const Parameters& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters)
    query += (query.empty() ? "" : "&") + net::Parameter(name, value);
  return query;
}

Error FromProblem(const net::Reply& reply) {
  const Yaml problem = ParseJson(reply.body, "the answer").value_or(Yaml());
  const Yaml* detail = problem.Find("detail");
  const Yaml* code = problem.Find("code");
  if (detail == nullptr || code == nullptr)
    return {ErrorCode::kRefused, fmt::format("the request was refused with status {}: {:.200}",
                                             reply.status, Trim(reply.body))};
  const bool bad_input = reply.status == 400 || reply.status == 431;
  return {FromWord<ErrorCode>(code->text).value_or(ErrorCode::kRefused), detail->text, "",
          bad_input ? ExitStatus::kBadInput : ExitStatus::kFailed};
}

Result<std::string> Ask(const std::string& socket, std::string_view method, std::string_view route,
                        const Parameters& parameters, std::chrono::milliseconds timeout) {
  const std::string target = fmt::format("{}?{}", route, QueryOf(parameters));
  Result<net::Reply> reply = net::AskUnixSocket(socket, method, target, kRecordsType, timeout);
  if (!reply && reply.error().system_code == EAGAIN) {
    return Fail(method == "GET" ? "the agent does not answer"
                                : "the agent does not answer, but may yet carry out the request",
                "check whether the agent's process is stopped, or its disk hangs");
  }
  if (!reply) return Failure(reply.error());
  if (reply->status != 200) return Failure(FromProblem(*reply));
  return std::move(reply->body);
}

Result<std::string> FetchSnapshot(const std::string& socket) {
  return Ask(socket, "GET", kSnapshotRoute, {}, kTimeout);
}

Result<> AskToYield(const std::string& socket) {
  TRY(Ask(socket, "POST", kYieldRoute, {}, kTimeout));
  return {};
}

}  // namespace gpuward::api
