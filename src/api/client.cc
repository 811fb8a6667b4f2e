#include "api/client.h"

#include "base/text.h"
#include "net/http_client.h"

namespace gpuward::api {
namespace {

constexpr std::chrono::seconds kPatience{2};

Result<std::string> Ask(const std::string& socket, std::string_view method,
                        std::string_view route) {
  net::Reply reply = TRY(net::AskUnixSocket(socket, method, route, kPatience));
  if (reply.status != 200) return Fail(fmt::format("the agent refused: {}", Trim(reply.body)));
  return std::move(reply.body);
}

}  // namespace

Result<std::string> FetchSnapshot(const std::string& socket) {
  return Ask(socket, "GET", kSnapshotRoute);
}

Result<> AskToYield(const std::string& socket) {
  TRY(Ask(socket, "POST", kYieldRoute));
  return {};
}

}  // namespace gpuward::api
