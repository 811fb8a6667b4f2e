#include "kube/grpc/client.h"

#include <poll.h>

#include "base/unix_socket.h"
#include "kube/grpc/session.h"
#include "net/tcp.h"

namespace gpuward::kube::grpc {

Result<std::string> Ask(const std::string& path, std::string_view method, std::string_view message,
                        std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const Fd socket = TRY(ConnectUnix(path));
  Session session(Session::Role::kClient, socket.Get());
  session.Ask(method, message);
  for (;;) {
    const bool alive = session.Transfer();
    if (auto answer = session.TakeAnswer()) return *std::move(answer);
    if (!alive) return FailWithCode(ECONNRESET, "no answer came from " + path);
    if (!net::AwaitSocket(socket.Get(), session.HasUnsent() ? POLLIN | POLLOUT : POLLIN, deadline))
      return FailWithCode(ETIMEDOUT, "no answer came from " + path);
  }
}

}  // namespace gpuward::kube::grpc
