// Reads the state and traffic of one GPU's ports of Xe Link, Intel's link between GPUs. Only the
// GPU's own thread may use this class.
#pragma once

#include <vector>

#include "probe/intel/level_zero.h"
#include "probe/measure.h"

namespace gpuward::probe::intel {

class XeLink {
 public:
  XeLink(const LevelZero& level_zero, zes_device_handle_t device);

  /// Sets the metrics of the collector `links`, and the GPU's links.
  void Read(const RoundPlan& round, Sample& sample);

 private:
  struct Port {
    zes_fabric_port_handle_t handle;
    int tile;
    ZeResult<zes_fabric_port_state_t> state = std::unexpected(Missing::kStale);
    CounterRate sent = CounterRate();
    CounterRate received = CounterRate();
  };

  void CountPorts(Readings& readings) const;

  const LevelZero& level_zero_;
  std::vector<Port> ports_;
};

}  // namespace gpuward::probe::intel
