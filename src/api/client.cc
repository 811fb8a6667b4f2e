#include "api/client.h"

#include "base/json.h"
#include "base/text.h"
#include "net/http.h"

namespace gpuward::api {
namespace {

constexpr std::chrono::seconds kPatience{2};

}  // namespace

std::string QueryOf(const Parameters& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters)
    query += (query.empty() ? "" : "&") + net::Parameter(name, value);
  return query;
}

std::pair<Error, std::string> FromProblem(const net::Reply& reply) {
  const Yaml problem = ParseJson(reply.body, "the answer").value_or(Yaml());
  const Yaml* detail = problem.Find("detail");
  const Yaml* code = problem.Find("code");
  if (detail == nullptr || code == nullptr)
    return {{fmt::format("the request was refused with status {}: {:.200}", reply.status,
                         Trim(reply.body))},
            "refused"};
  const bool bad_input = reply.status == 400 || reply.status == 431;
  return {{detail->text, "", bad_input ? ExitStatus::kBadInput : ExitStatus::kFailed,
           reply.status == 404 ? ESRCH : 0},
          code->text};
}

Result<std::string> Ask(const std::string& socket, std::string_view method, std::string_view route,
                        const Parameters& parameters, std::chrono::milliseconds patience) {
  const std::string target = fmt::format("{}?{}", route, QueryOf(parameters));
  Result<net::Reply> reply = net::AskUnixSocket(socket, method, target, kRecordsType, patience);
  if (!reply && reply.error().system_code == EAGAIN) {
    return Fail(method == "GET" ? "the agent does not answer"
                                : "the agent does not answer, and may yet do what it was asked",
                "see whether it is stopped, or its disk hangs");
  }
  if (!reply) return Failure(reply.error());
  if (reply->status != 200) return Failure(FromProblem(*reply).first);
  return std::move(reply->body);
}

Result<std::string> FetchSnapshot(const std::string& socket) {
  return Ask(socket, "GET", kSnapshotRoute, {}, kPatience);
}

Result<> AskToYield(const std::string& socket) {
  TRY(Ask(socket, "POST", kYieldRoute, {}, kPatience));
  return {};
}

}  // namespace gpuward::api
