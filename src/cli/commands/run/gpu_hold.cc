#include "cli/commands/run/gpu_hold.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/system/process.h"
#include "cli/commands/run/process_tree.h"
#include "cli/commands/run/wrapped_command.h"
#include "config/hold_names.h"
#include "host/abstract_socket.h"

namespace gpuward::cli {
namespace {

constexpr int kOrphanPollMilliseconds = 100;

bool HasEnded(pid_t pid) {
  return pid <= 0 || (kill(pid, 0) != 0 && errno == ESRCH) || ReadProcessState(pid) == 'Z';
}

/// Closes every descriptor but `channel` and the sockets. Returns those, with the
/// channel first.
std::vector<pollfd> KeepOnly(int channel, const std::vector<Fd>& sockets) {
  std::vector<pollfd> kept{{.fd = channel, .events = POLLIN, .revents = 0}};
  for (const Fd& socket : sockets) kept.push_back({socket.Get(), POLLIN, 0});
  const int highest = std::ranges::max(kept, {}, &pollfd::fd).fd;
  for (int fd = 0; fd < highest; ++fd) {
    if (std::ranges::count(kept, fd, &pollfd::fd) == 0) close(fd);
  }
  CloseDescriptorsFrom(highest + 1);
  return kept;
}

/// Runs until both `gpuward run` has closed the channel and the command has ended.
[[noreturn]] void RunKeeper(int channel, const std::vector<Fd>& sockets) {
  // What is meant for the command or for `gpuward run`, such as `pkill gpuward`, must miss it.
  RenameThisProcess("gpu-hold");
  setsid();
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);

  std::vector<pollfd> watched = KeepOnly(channel, sockets);
  pollfd& from_run = watched.front();
  for (pid_t command = 0; from_run.fd >= 0 || !HasEnded(command);) {
    poll(watched.data(), watched.size(), from_run.fd >= 0 ? -1 : kOrphanPollMilliseconds);
    if (from_run.revents != 0 && read(channel, &command, sizeof command) <= 0) from_run.fd = -1;
    // Others connect only to learn who holds the device.
    for (std::size_t i = 1; i < watched.size(); ++i) {
      if (watched[i].revents != 0) close(accept(watched[i].fd, nullptr, nullptr));
    }
  }
  // The channel closes last, and tells `gpuward run` that the devices are free.
  for (const Fd& socket : sockets) close(socket.Get());
  _exit(0);
}

}  // namespace

Result<std::optional<GpuHold>> GpuHold::Take(const std::vector<std::string>& devices) {
  GpuHold hold;
  for (const std::string& device : devices) {
    if (!hold.sockets_.emplace_back(TRY(ListenAbstract(config::HoldName(device)))))
      return std::nullopt;
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return FailWithErrno("cannot hold the GPUs");
  hold.keeper_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  const pid_t pid = fork();
  if (pid < 0) return FailWithErrno("cannot start the process that holds the GPUs");
  if (pid == 0) RunKeeper(theirs.Get(), hold.sockets_);
  return hold;
}

GpuHold::~GpuHold() {
  if (!keeper_) return;
  // This waits for the keeper, so that the caller's next command finds the devices free.
  shutdown(keeper_.Get(), SHUT_WR);
  pollfd closed{.fd = keeper_.Get(), .events = POLLIN, .revents = 0};
  poll(&closed, 1, 2000);
}

void GpuHold::TieToThisProcess() const {
  const pid_t pid = getpid();
  send(keeper_.Get(), &pid, sizeof pid, MSG_NOSIGNAL);
}

}  // namespace gpuward::cli
