// The node's GPUs as they are shown: those that the driver lists and the filter admits, then those
// that it used to list.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "agent/sampling/device_filter.h"
#include "agent/sampling/supervisor.h"

namespace gpuward::agent {

/// The driver's GPUs with their identity alone, as the filter takes them.
std::vector<Gpu> PresentGpus(const Supervisor& supervisor);

/// Whether the driver and each of its GPUs has answered, or been given up on.
bool Settled(const Supervisor& supervisor);

class Inventory {
 public:
  /// Logs each change of health.
  void Update(const Supervisor& supervisor, const DeviceFilter& filter,
              std::chrono::system_clock::time_point now);

  const std::vector<Gpu>& Gpus() const { return gpus_; }
  const std::vector<std::string>& Warnings() const { return warnings_; }

 private:
  void Recognise(std::vector<Gpu>& present, const std::vector<Slot>& slots);
  void AddListed(Gpu gpu, const Slot& slot, std::chrono::system_clock::time_point now,
                 std::vector<Gpu>& next);

  std::vector<Gpu> gpus_;
  std::map<std::string, double> last_xids_;
  std::vector<std::string> warnings_;
  std::vector<Identity> last_numbering_;  // From the last time that every GPU was identified.
};

}  // namespace gpuward::agent
