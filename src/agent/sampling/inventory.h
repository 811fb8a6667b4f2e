// The node's GPUs as they are shown: those that the drivers list and the filter admits, then those
// that they used to list.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/sampling/odometers.h"
#include "agent/sampling/supervisor.h"
#include "config/device_filter.h"
#include "model/topology.h"

namespace gpuward::agent {

/// In the vendors' order, which is that of the indices.
using Supervisors = std::map<Vendor, const Supervisor*>;

/// The drivers' GPUs with their identity alone, as the filter takes them. The `awaited` vendors may
/// have more than their driver has listed.
std::vector<Gpu> PresentGpus(const Supervisors& supervisors, const std::set<Vendor>& awaited);

/// Whether the driver and each of its GPUs has answered, or been given up on.
bool Settled(const Supervisor& supervisor);
bool Settled(const Supervisors& supervisors);

class Inventory {
 public:
  explicit Inventory(std::string sysroot) : sysroot_(std::move(sysroot)) {}

  /// GPUs that the node had before this agent started. Those that do not turn up count as lost.
  void Expect(std::vector<Gpu> gpus);

  /// No longer lists a GPU that has vanished.
  void Forget(const std::string& uuid);

  void Update(const Supervisors& supervisors, std::vector<Gpu> present,
              const config::DeviceFilter& filter, std::chrono::system_clock::time_point now);

  /// Gives each pair of GPUs its distance, which stands with the later one.
  void AddPaths(const Supervisors& supervisors);

  const std::vector<Gpu>& Gpus() const { return gpus_; }
  const std::vector<std::string>& Warnings() const { return warnings_; }

 private:
  void Recognise(const Supervisor& supervisor, std::vector<Gpu>& present);
  void AddListed(Gpu gpu, const Slot& slot, std::chrono::system_clock::time_point now,
                 std::vector<Gpu>& next);
  void AddVanished(const Gpu& before, const Supervisors& supervisors, WallTime now,
                   std::vector<Gpu>& next) const;
  void CheckVitalSigns(const std::string& uuid, Readings& readings);
  const BusPlace& PlaceOf(const Gpu& gpu);

  std::string sysroot_;
  std::vector<Gpu> gpus_;
  std::vector<Gpu> expected_;
  std::set<std::string> forgotten_;
  Odometers odometers_;
  std::map<std::string, std::set<Metric>> signs_seen_;  // By UUID. They outlast the probes.
  std::map<std::string, BusPlace> places_;              // By PCI address.
  std::vector<std::string> warnings_;
  // From the last time that all of the vendor's GPUs were identified.
  std::map<Vendor, std::vector<Identity>> last_numberings_;
};

}  // namespace gpuward::agent
