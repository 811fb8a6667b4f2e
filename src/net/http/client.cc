#include "net/http/client.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/system/file.h"
#include "base/system/unix_socket.h"
#include "base/text/strings.h"

namespace gpuward::net {

std::optional<ClientResponse> ParseHttpResponse(std::string_view bytes) {
  constexpr std::string_view kVersion = "HTTP/1.1 ";
  const std::size_t body = bytes.find("\r\n\r\n");
  if (!bytes.starts_with(kVersion) || body == std::string_view::npos) return std::nullopt;
  const std::string_view rest = bytes.substr(kVersion.size());
  const auto status = ParseUnsigned(rest.substr(0, rest.find_first_of(" \r")));
  if (status < 100 || status > 599) return std::nullopt;
  return ClientResponse{static_cast<int>(*status), std::string(bytes.substr(body + 4))};
}

Result<ClientResponse> SendToUnixSocket(const std::string& path, std::string_view method,
                                        std::string_view target, std::string_view accept,
                                        std::chrono::milliseconds timeout) {
  constexpr std::size_t kMaxResponseBytes = std::size_t{32} << 20;
  const Fd socket = TRY(ConnectUnix(path));
  const timeval limit{.tv_sec = timeout.count() / 1000, .tv_usec = timeout.count() % 1000 * 1000};
  fcntl(socket.Get(), F_SETFL, 0);
  setsockopt(socket.Get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);

  // HTTP/1.0 keeps the reply simple: no chunks, and the body runs to the end of the stream.
  const std::string request =
      fmt::format("{} {} HTTP/1.0\r\nAccept: {}\r\n\r\n", method, target, accept);
  if (send(socket.Get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    return FailWithErrno("cannot write to {}", path);
  }
  std::optional<ClientResponse> reply =
      ParseHttpResponse(TRY(ReadAll(socket.Get(), kMaxResponseBytes, path)));
  if (!reply) return Fail(path + " did not answer in HTTP");
  return *std::move(reply);
}

}  // namespace gpuward::net
