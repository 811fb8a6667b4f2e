#include "net/grpc/client.h"

#include <poll.h>

#include "base/system/unix_socket.h"
#include "net/grpc/session.h"
#include "net/tcp.h"

namespace gpuward::grpc {

Result<std::vector<Result<std::string>>> CallAll(const std::string& path, std::string_view method,
                                                 std::span<const std::string> messages,
                                                 std::chrono::seconds timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  const Fd socket = TRY(ConnectUnix(path));
  RpcSession session(RpcSession::Role::kClient, socket.Get());
  for (const std::string& message : messages) session.StartCall(method, message);
  for (;;) {
    const bool alive = session.Transfer();
    if (auto answers = session.TakeAnswers()) return *std::move(answers);
    if (!alive) return FailWithSystemCode(ECONNRESET, "no answer came from " + path);
    if (!net::AwaitSocket(socket.Get(), session.HasUnsent() ? POLLIN | POLLOUT : POLLIN, deadline))
      return FailWithSystemCode(ETIMEDOUT, "no answer came from " + path);
  }
}

Result<std::string> Call(const std::string& path, std::string_view method,
                         const std::string& message, std::chrono::seconds timeout) {
  return std::move(TRY(CallAll(path, method, {&message, 1}, timeout)).front());
}

}  // namespace gpuward::grpc
