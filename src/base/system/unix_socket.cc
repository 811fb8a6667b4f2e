#include "base/system/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

namespace gpuward {
namespace {

Result<Fd> BindOrConnect(const std::string& path, int (*operation)(int, const sockaddr*, socklen_t),
                         std::string_view verb) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::string short_path = path;
  Fd directory;
  if (path.size() >= sizeof address.sun_path) {
    directory = TRY(Open(DirectoryOf(path), O_PATH));
    short_path = fmt::format("/proc/self/fd/{}{}", directory.Get(), path.substr(path.rfind('/')));
  }
  short_path.copy(address.sun_path, sizeof address.sun_path - 1);

  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd || operation(fd.Get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return FailWithErrno("cannot {} {}", verb, path);
  }
  return fd;
}

}  // namespace

Result<Fd> ListenUnix(const std::string& path) {
  unlink(path.c_str());
  Fd fd = TRY(BindOrConnect(path, bind, "listen on"));
  if (chmod(path.c_str(), 0666) != 0 || listen(fd.Get(), SOMAXCONN) != 0) {
    return FailWithErrno("cannot listen on {}", path);
  }
  return fd;
}

Result<Fd> ConnectUnix(const std::string& path) {
  return BindOrConnect(path, connect, "connect to");
}

std::optional<uid_t> PeerUser(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid;
}

std::vector<gid_t> PeerGroups(int socket) {
  socklen_t size = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) groups.clear();
  ucred peer{};
  size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) groups.push_back(peer.gid);
  return groups;
}

}  // namespace gpuward
