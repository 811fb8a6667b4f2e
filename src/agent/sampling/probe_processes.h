// Starts, feeds and stops one vendor's probes as child processes. All methods and callbacks run on
// the event loop.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "agent/sampling/supervisor.h"
#include "net/event_loop.h"

namespace gpuward::agent {

/// The `ProbeId` of each probe is its PID.
class ProbeProcesses final : public ProbeHost {
 public:
  using OnReport = std::function<void(ProbeId, wire::ProbeReport)>;

  ProbeProcesses(net::EventLoop& loop, std::vector<std::string> command, OnReport on_report)
      : loop_(loop), command_(std::move(command)), on_report_(std::move(on_report)) {}

  /// Stops every probe and waits for it to exit, unless it is stuck in the kernel.
  ~ProbeProcesses() override;

  Result<ProbeId> Start() override;
  void Send(ProbeId probe, const wire::ProbeRequest& request) override;
  void Stop(ProbeId probe) override;

  /// Forgets a child that has been reaped. Returns whether the child was one of these probes.
  bool Forget(pid_t pid);

 private:
  struct Child {
    std::unique_ptr<net::SocketChannel> channel;
    std::unique_ptr<net::Timer> kill_timer;
    wire::FrameReader frames;
  };

  void Receive(ProbeId probe, std::string_view bytes);

  net::EventLoop& loop_;
  std::vector<std::string> command_;
  OnReport on_report_;
  std::map<ProbeId, Child> children_;
};

}  // namespace gpuward::agent
