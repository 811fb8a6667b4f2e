#include "agent/readiness_notifier.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstddef>

#include "base/system/process.h"

namespace gpuward::agent {

ReadinessNotifier::ReadinessNotifier()
    : notify_socket_(GetEnvironmentVariable("NOTIFY_SOCKET").value_or("")) {
  unsetenv("NOTIFY_SOCKET");
}

Result<std::optional<ExitStatus>> ReadinessNotifier::Detach() {
  CloseDescriptorsFrom(STDERR_FILENO + 1);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return FailWithErrno("cannot go to the background");
  const Fd from_child(ends[0]);
  parent_ = Fd(ends[1]);
  const pid_t child = fork();
  if (child < 0) return FailWithErrno("cannot go to the background");
  if (child == 0) {
    setsid();
    const Fd null = TRY(Open("/dev/null", O_RDWR));
    dup2(null.Get(), STDIN_FILENO);
    dup2(null.Get(), STDOUT_FILENO);
    return std::nullopt;
  }

  parent_ = {};
  const std::string greeting = TRY(ReadAll(from_child.Get(), 65536, "the agent's greeting"));
  if (!greeting.empty()) {
    fmt::print(stderr, "{}", greeting);
    return ExitStatus::kDone;
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFEXITED(status) && status != 0) return static_cast<ExitStatus>(WEXITSTATUS(status));
  return Fail(fmt::format("the agent {} before it was ready", DescribeExit(status)));
}

void ReadinessNotifier::Ready(const std::string& greeting) {
  Notify("READY=1");
  if (parent_) std::ignore = WriteAll(parent_.Get(), greeting);
  parent_ = {};
}

void ReadinessNotifier::Stopping() const { Notify("STOPPING=1"); }

void ReadinessNotifier::Notify(std::string_view state) const {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (notify_socket_.empty() || notify_socket_.size() >= sizeof address.sun_path) return;
  notify_socket_.copy(address.sun_path, notify_socket_.size());
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';
  const Fd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sendto(fd.Get(), state.data(), state.size(), 0, reinterpret_cast<sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + notify_socket_.size()));
}

}  // namespace gpuward::agent
