#include "kube/apiserver/client.h"

#include <algorithm>
#include <random>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "net/http/message.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kRequestTimeout = 15s;
constexpr auto kMinRetryDelay = 200ms;

int CodeOf(int status) {
  if (status == 404) return ENOENT;
  if (status == 409) return EEXIST;
  if (status == 429) return EBUSY;
  if (status == 403) return EACCES;
  return status == 400 || status == 410 || status == 413 || status == 422 ? EINVAL : 0;
}

Failure RefusalIn(const net::ClientResponse& reply) {
  const DocumentValue status = ParseJson(reply.body).value_or(DocumentValue());
  const std::string& message = At(status, {"message"}).text;
  return Failure(
      Error{.message = fmt::format("{:.500} (status {})",
                                   message.empty() ? Trim(reply.body) : message, reply.status),
            .system_code = CodeOf(reply.status)});
}

}  // namespace

Result<bool> ApiServerClient::Prepare() {
  const std::optional<ApiServerAccess> access = TRY(FindAccess(kubeconfig_));
  if (!access) return false;
  const auto link = [](const ApiServerAccess& a) {
    return std::tie(a.server.host, a.server.port, a.authorities, a.certificate, a.key);
  };
  if (!access_ || link(*access) != link(*access_)) {
    net::TlsContext::ClientSettings client{.authorities = access->authorities,
                                           .by_host_name = true};
    if (!access->certificate.empty()) client.own = {access->certificate, access->key};
    Result<net::TlsContext> context = net::TlsContext::For(client);
    if (!context)
      return BadInput("cannot use the certificates for the API server: " + context.error().message);
    https_.emplace(*std::move(context), std::vector{access->server});
  }
  access_ = access;
  return true;
}

Result<std::string> ApiServerClient::Headers() {
  const Result<bool> ready = Prepare();
  // The ENOENT of a missing file must not be mistaken for a missing object.
  if (ready != true)
    return Fail(ready ? "no API server is configured" : MessageWithHint(ready.error()));
  std::string headers = fmt::format("Accept: {}\r\nUser-Agent: gpuward/{}\r\n", kJson, Version());
  if (!access_->token.empty())
    headers += fmt::format("Authorization: Bearer {}\r\n", access_->token);
  return headers;
}

Result<DocumentValue> ApiServerClient::Ask(std::string_view method, std::string_view path,
                                           std::string_view content_type, std::string_view body) {
  const std::string headers = fmt::format("{}Content-Type: {}\r\n", TRY(Headers()), content_type);
  const net::ClientResponse reply = TRY(https_->Send(
      method, fmt::format("{}{}", access_->prefix, path), headers, body, kRequestTimeout));
  return reply.status / 100 == 2 ? ParseJson(reply.body) : RefusalIn(reply);
}

Result<> ApiServerClient::Follow(std::string_view path, std::chrono::seconds timeout,
                                 const std::function<void(std::string_view)>& on_line) {
  std::string rest;
  const auto on_body = [&](std::string_view bytes) {
    for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;
         bytes.remove_prefix(end + 1))
      on_line(std::exchange(rest, {}).append(bytes.substr(0, end)));
    rest += bytes;
  };
  const std::string headers = TRY(Headers());
  const net::ClientResponse reply = TRY(
      https_->GetStreaming(fmt::format("{}{}", access_->prefix, path), headers, timeout, on_body));
  return reply.status == 200 ? Result<>() : RefusalIn(reply);
}

Result<DocumentValue> ApiServerClient::ReadNode(std::string_view name) {
  return Ask("PATCH", NodePath(name) + "/status", kStrategicPatch, "{}");
}

std::string UrlEscaped(std::string_view name) { return net::PercentEncoded(name); }

std::chrono::milliseconds JitteredBackoff::Next() {
  delay_ = std::clamp<std::chrono::milliseconds>(2 * delay_, kMinRetryDelay, max_delay_);
  return delay_ - delay_ * (std::random_device()() % 64) / 256;
}

}  // namespace gpuward::kube
