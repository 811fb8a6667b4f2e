#include "host/abstract_socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "base/text/strings.h"

namespace gpuward {
namespace {

constexpr std::size_t kMaxSocketTableBytes = std::size_t{256} << 20;

/// Returns a descriptor, or an empty one and the reason in errno.
Fd BindOrConnect(std::string_view name, int (*operation)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  // The first byte stays 0, which is what makes the address abstract.
  const std::size_t length = 1 + name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (fd && operation(fd.Get(), reinterpret_cast<sockaddr*>(&address),
                      static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length)) != 0) {
    const int error = errno;
    fd = {};
    errno = error;
  }
  return fd;
}

}  // namespace

Result<Fd> ListenAbstract(std::string_view name) {
  Fd fd = BindOrConnect(name, bind);
  if (!fd && errno == EADDRINUSE) return fd;
  if (!fd || listen(fd.Get(), SOMAXCONN) != 0) return FailWithErrno("cannot listen on @{}", name);
  return fd;
}

std::optional<SocketListener> FindAbstractListener(std::string_view name) {
  const Fd fd = BindOrConnect(name, connect);
  if (!fd) return errno == EAGAIN ? std::optional(SocketListener()) : std::nullopt;
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(fd.Get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return SocketListener();
  return SocketListener{peer.pid, peer.uid};
}

Result<std::vector<std::string>> ListAbstractNames(std::string_view prefix) {
  const std::string table = TRY(ReadFile("/proc/self/net/unix", kMaxSocketTableBytes));
  const std::string start = fmt::format(" @{}", prefix);
  std::vector<std::string> names;
  for (const std::string_view line : Split(table, '\n')) {
    if (const std::size_t found = line.find(start); found != std::string_view::npos)
      names.emplace_back(line.substr(found + start.size()));
  }
  return names;
}

}  // namespace gpuward
