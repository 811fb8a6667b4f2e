#include "api/client.h"

#include "base/text.h"
#include "base/yaml.h"
#include "net/http.h"
#include "net/http_client.h"

namespace gpuward::api {
namespace {

constexpr std::chrono::seconds kPatience{2};

Failure FromProblem(const net::Reply& reply) {
  const Yaml problem = ParseYaml(reply.body, "the agent's answer").value_or(Yaml());
  const Yaml* detail = problem.Find("detail");
  if (!detail) return Fail(fmt::format("the agent refused: {}", Trim(reply.body)));
  const bool bad_input = reply.status == 400 || reply.status == 431;
  Failure failure = (bad_input ? Refuse : Fail)(detail->text, {});
  if (reply.status == 404) failure.error().system_code = ESRCH;
  return failure;
}

}  // namespace

Result<std::string> Ask(const std::string& socket, std::string_view method, std::string_view route,
                        const Parameters& parameters, std::chrono::milliseconds patience) {
  std::string target(route);
  for (char mark = '?'; const auto& [name, value] : parameters)
    target += std::exchange(mark, '&') + net::Parameter(name, value);
  Result<net::Reply> reply = net::AskUnixSocket(socket, method, target, kRecordsType, patience);
  if (!reply && reply.error().system_code == EAGAIN) {
    return Fail(method == "GET" ? "the agent does not answer"
                                : "the agent does not answer, and may yet do what it was asked",
                "see whether it is stopped, or its disk hangs");
  }
  if (!reply) return Failure(reply.error());
  if (reply->status != 200) return FromProblem(*reply);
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
