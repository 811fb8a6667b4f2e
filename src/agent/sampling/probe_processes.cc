#include "agent/sampling/probe_processes.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/system/process.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

// A probe is asked to exit before it is killed, because SIGKILL during profiling has frozen GPUs.
constexpr auto kExitTimeout = 1200ms;
constexpr auto kKillTimeout = 300ms;

}  // namespace

ProbeProcesses::~ProbeProcesses() {
  const auto reap_for = [&](std::chrono::milliseconds timeout) {
    const SteadyTime deadline = std::chrono::steady_clock::now() + timeout;
    while (!children_.empty() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(1ms);
      std::erase_if(children_,
                    [](auto& child) { return waitpid(child.first, nullptr, WNOHANG) != 0; });
    }
  };
  for (auto& [pid, child] : children_) child.channel.reset();
  reap_for(kExitTimeout);
  for (const auto& [pid, child] : children_) kill(pid, SIGKILL);
  reap_for(kKillTimeout);
}

Result<ProbeId> ProbeProcesses::Start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return FailWithErrno("cannot start a probe");
  }
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  const pid_t pid = TRY(Spawn({.arguments = command_, .channel = theirs.Get()}));

  Child& child = children_[pid];
  child.kill_timer = std::make_unique<net::Timer>(loop_, [pid] { kill(pid, SIGKILL); });
  child.channel = std::make_unique<net::SocketChannel>(
      loop_, std::move(ours), [this, pid](std::string_view bytes) { Receive(pid, bytes); },
      [this, pid] { Stop(pid); });
  return pid;
}

void ProbeProcesses::Send(ProbeId probe, const wire::ProbeRequest& request) {
  const auto& channel = children_.at(probe).channel;
  if (channel && !channel->Send(wire::EncodeFrame(request))) Stop(probe);
}

void ProbeProcesses::Stop(ProbeId probe) {
  Child& child = children_.at(probe);
  child.channel.reset();
  child.kill_timer->After(kExitTimeout);
}

bool ProbeProcesses::Forget(pid_t pid) { return children_.erase(pid) > 0; }

void ProbeProcesses::Receive(ProbeId probe, std::string_view bytes) {
  Child& child = children_.at(probe);
  child.frames.Feed(bytes);
  while (auto report = child.frames.NextReport()) on_report_(probe, *std::move(report));
  if (child.frames.Broken()) Stop(probe);
}

}  // namespace gpuward::agent
