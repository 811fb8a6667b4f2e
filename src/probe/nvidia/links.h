// Reads an NVIDIA GPU's NVLinks: which of them are up, where they lead, and their errors. Only
// the GPU's own thread may use this class.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "probe/nvidia/library.h"
#include "probe/nvidia/port_counts.h"

namespace gpuward::probe::nvidia {

class NvLinks {
 public:
  NvLinks(const NvmlLibrary& nvml, Device device) : nvml_(nvml), device_(device) {}

  /// Sets `active_links`, `link_ports`, the links' speed, NVLink 5's error metrics, each port's
  /// counts, and the links of the topology. Call it after `ReadSensors`, whose totals of the older
  /// NVLinks' errors it corrects.
  void Read(const RoundPlan& round, Sample& sample);

 private:
  /// Whether each port is up. The key is the port's number.
  using PortStates = std::map<unsigned, Reading>;

  /// Asks for every port that NVML could have, and keeps those that this GPU has. Older drivers
  /// need the fallback, which costs a call for each port.
  PortStates FindPorts(bool may_fall_back);
  PortStates ReadStates(const std::vector<unsigned>& ports, bool use_field) const;
  Reading ReadSpeed() const;
  void ReadVersion(const RoundPlan& round, Reading& version) const;
  void ReadErrors(const RoundPlan& round, Sample& sample);
  void ReadOlderErrors(const RoundPlan& round, Sample& sample);
  void ReadFarEnds(const RoundPlan& round, GpuTopology& topology);

  const NvmlLibrary& nvml_;
  Device device_;
  PortCountReader counts_{nvml_, device_};
  bool ports_are_known_ = false;
  bool has_state_field_ = true;
  bool has_error_fields_ = false;
  bool has_older_error_fields_ = false;
  /// How many ports there were, and how many were up, when the driver last refused those fields.
  std::pair<std::size_t, std::size_t> refused_with_;
  std::vector<unsigned> ports_;
  /// The ports that are up, each with its far end once that has been read.
  std::map<unsigned, std::optional<Link>> up_;
};

}  // namespace gpuward::probe::nvidia
