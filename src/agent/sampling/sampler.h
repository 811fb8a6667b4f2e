// Puts each vendor's probes and supervisor, the filter and the inventory on the event loop.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/sampling/inventory.h"
#include "agent/sampling/machine.h"
#include "agent/sampling/probe_processes.h"
#include "config/config.h"
#include "config/pin_file.h"
#include "wire/kube/messages.h"
#include "wire/records/control_records.h"

namespace gpuward::agent {

/// NVIDIA's probe always runs, since NVML alone can tell whether there are such GPUs. Another
/// vendor's starts once sysfs shows a card of theirs.
class Sampler {
 public:
  /// Given each report first, for what it says besides the answers.
  using OnTidings = std::function<void(const wire::ProbeReport&, ProbeId)>;

  /// Nothing is read until `Configure`. `pin_file` is obeyed in any case, and written only with
  /// `store_pins`; the pins of control.settings are beside it. `on_news` is called when a round is
  /// complete or something else has changed.
  Sampler(net::EventLoop& loop, Machine machine, const std::string& pin_file, bool store_pins,
          net::Task on_news, OnTidings on_tidings);
  ~Sampler();

  /// Changes nothing if it fails.
  Result<> Configure(const config::Config& config);

  /// For any child that the agent has reaped.
  void OnChildExit(pid_t pid, int wait_status);

  /// Fills in the drivers, the GPUs and their warnings.
  void Describe(Node& node);

  wire::GpuInventory CallRoll() const;

  /// Says which cards the indices in control.settings stand for.
  const config::DeviceFilter& SettingsFilter() const { return settings_filter_.Current(); }

  void Expect(std::vector<Gpu> gpus) { inventory_.Expect(std::move(gpus)); }
  void Forget(const std::string& uuid) { inventory_.Forget(uuid); }

  /// These GPUs are glanced at between rounds even while they have no process.
  void Attend(const std::set<std::string>& uuids);
  /// Brings the next round forward.
  void Hurry();

  /// Likewise, and has it read the slow values too.
  void ReadEverything();

  /// Ends these vendors' probes, and starts all the others' that have been ended.
  void Detach(const std::set<Vendor>& vendors);
  /// Whether those probes are gone.
  bool HasLetGo() const;

  /// The drivers and all their GPUs, filtered or not, for a later `StartDetached`.
  std::vector<wire::DriverInventory> Drivers() const;
  /// Call it before `Configure`. These vendors' drivers are not opened, and their GPUs are listed
  /// as `drivers` has them.
  void StartDetached(std::set<Vendor> vendors, std::vector<wire::DriverInventory> drivers);

  bool Settled() const { return agent::Settled(supervisors_); }
  bool WarmingUp() const;
  /// Whether a driver is taking long over a round, or has just done so.
  bool RoundsAreSlow() const;
  /// Whether NVML, or a GPU that it has yet to identify, is taking long or hangs.
  bool MayBeOpening() const;
  std::optional<Time> LastIdentification() const { return last_identification_; }
  std::size_t ProbeCount() const;

 private:
  struct Branch;

  void AddVendor(Vendor vendor);
  void LookForVendors();
  void OnReport(Vendor vendor, ProbeId probe, wire::ProbeReport report);
  std::set<Vendor> AwaitedVendors() const;
  void ApplyFilter();
  void Advance();
  bool IsWorthListing(const DriverStatus& driver) const;

  net::EventLoop& loop_;
  Machine machine_;
  config::StoredFilter filter_;
  config::StoredFilter settings_filter_;  // Only for its pins.
  net::Task on_news_;
  OnTidings on_tidings_;
  std::chrono::nanoseconds interval_{};
  Collectors disabled_;
  Time configured_at_;  // Every vendor's rounds count from here, so that they fall together.
  std::map<Vendor, std::unique_ptr<Branch>> branches_;
  Supervisors supervisors_;
  std::vector<int> cards_;
  int looks_left_ = 0;
  std::set<Vendor> awaited_;
  std::set<Vendor> detached_;
  std::vector<wire::DriverInventory> drivers_before_restart_;
  Inventory inventory_;
  std::optional<Time> last_identification_;
  std::optional<Time> round_began_at_;  // Of the one in progress.
  Time slow_round_ended_at_;
  bool news_waiting_ = false;
  net::Timer wake_;
  net::Timer late_news_;
  net::Timer look_;
};

}  // namespace gpuward::agent
