#include "kube/apiserver/client.h"

#include "base/process.h"
#include "base/text.h"
#include "base/yaml.h"

namespace gpuward::kube {
namespace {

constexpr std::chrono::seconds kTimeToAnswer{15};
constexpr int kConflict = 409;

}  // namespace

Result<ApiClient> ApiClient::For(const Access& access) {
  net::TlsContext::Client client{.authorities = access.authorities, .by_host_name = true};
  if (!access.certificate.empty()) client.own = {access.certificate, access.key};
  Result<net::TlsContext> context = net::TlsContext::For(client);
  if (!context) return Refuse("the certificates for the API server: " + context.error().message);
  return ApiClient(*std::move(context), access);
}

ApiClient::ApiClient(net::TlsContext context, const Access& access)
    : https_(std::move(context), {access.server}),
      prefix_(access.prefix),
      headers_(fmt::format("Accept: application/json\r\nUser-Agent: gpuward/{}\r\n", Version())) {
  if (!access.token.empty()) headers_ += fmt::format("Authorization: Bearer {}\r\n", access.token);
}

Result<std::string> ApiClient::Ask(std::string_view method, std::string_view path,
                                   std::string_view content_type, std::string_view body) {
  net::Reply reply = TRY(https_.Ask(method, fmt::format("{}{}", prefix_, path),
                                    fmt::format("{}Content-Type: {}\r\n", headers_, content_type),
                                    body, kTimeToAnswer));
  if (reply.status / 100 == 2) return std::move(reply.body);
  const Yaml status = ParseYaml(reply.body, "the answer").value_or(Yaml());
  const Yaml* message = status.Find("message");
  return Failure(
      Error{.message = fmt::format("{:.500} (status {})",
                                   message ? message->text : Trim(reply.body), reply.status),
            .system_code = reply.status == kConflict ? EEXIST : 0});
}

}  // namespace gpuward::kube
