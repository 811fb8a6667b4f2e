// Puts the probes, their supervisor, the filter and the inventory on the event loop.
#pragma once

#include <string>
#include <vector>

#include "agent/sampling/inventory.h"
#include "agent/sampling/probe_processes.h"
#include "base/worker.h"
#include "config/config.h"

namespace gpuward::agent {

class Sampler {
 public:
  /// Nothing is read until `Configure`. `pin_file` is obeyed in any case, and written only with
  /// `store_pins`. `on_news` is called when a round is complete or something else has changed.
  Sampler(net::EventLoop& loop, const std::string& nvml_library, std::string pin_file,
          bool store_pins, net::Task on_news);
  ~Sampler();

  /// Changes nothing if it fails.
  Result<> Configure(const config::Config& config);

  /// For any child that the agent has reaped.
  void OnChildExit(pid_t pid, int wait_status);

  /// Fills in the drivers, the GPUs and their warnings.
  void Describe(Node& node);

  bool Settled() const { return agent::Settled(supervisor_); }
  bool WarmingUp() const;
  /// Whether the driver, or a GPU that is yet to be identified, is taking long or hangs.
  bool MayBeOpening() const;
  std::optional<Time> LastIdentification() const { return last_identification_; }
  std::size_t ProbeCount() const { return supervisor_.ProbeCount(); }

 private:
  void OnReport(ProbeId probe, snapshot::Report report);
  void ApplyFilter();
  void Advance();

  std::string pin_file_;
  bool store_pins_;
  net::Task on_news_;
  ProbeProcesses probes_;
  Supervisor supervisor_;
  DeviceFilter filter_{{}, {}};
  Inventory inventory_;
  std::optional<Pins> stored_pins_;
  DriverStatus logged_driver_;
  std::optional<Time> last_identification_;
  bool news_waiting_ = false;
  net::Timer wake_;
  net::Timer late_news_;
  Worker disk_;
};

}  // namespace gpuward::agent
