// Reads the metrics of one GPU that only Sysman, Level Zero's management API, provides. Only the
// GPU's own thread may use this class.
#pragma once

#include <vector>

#include "probe/intel/level_zero.h"
#include "probe/intel/xe_link.h"

namespace gpuward::probe::intel {

class Sysman {
 public:
  /// Finds the GPU's memory modules, error sets, sensors and ports.
  Sysman(const LevelZero& level_zero, zes_device_handle_t device);

  /// Call this after reading from the kernel. It also fills in the temperatures and `wedged`, if
  /// the kernel did not provide them.
  void Read(RoundPlan round, Sample& sample);

 private:
  template <typename Handle, typename Properties>
  struct Component {
    std::optional<int> Tile() const {
      return properties.onSubdevice != 0 ? std::optional<int>(properties.subdeviceId)
                                         : std::nullopt;
    }

    Handle handle;
    Properties properties;
  };
  template <typename Handle, typename Properties>
  using Components = ZeResult<std::vector<Component<Handle, Properties>>>;

  template <typename Handle, typename Properties, typename Enumerate>
  Components<Handle, Properties> Find(const Enumerate& enumerate,
                                      const ZeFunction<ze_result_t(Handle, Properties*)>& describe,
                                      zes_structure_type_t type) const;

  void ReadBandwidth(Sample& sample);
  void ReadMemoryHealth(Sample& sample) const;
  void ReadErrors(const RoundPlan& round, Sample& sample) const;
  void ReadPcie(Readings& readings);
  void ReadTemperature(Sample& sample, Metric metric, zes_temp_sensors_t type) const;
  void ReadState(const RoundPlan& round, Readings& readings);
  void ReadAttributes(Sample& sample) const;

  const LevelZero& level_zero_;
  zes_device_handle_t device_;
  ZeResult<zes_pci_properties_t> pci_;
  Components<zes_mem_handle_t, zes_mem_properties_t> modules_;
  Components<zes_ras_handle_t, zes_ras_properties_t> error_sets_;
  Components<zes_temp_handle_t, zes_temp_properties_t> sensors_;
  XeLink xe_link_;
  std::map<zes_mem_handle_t, CounterRate> traffic_;
  CounterRate pcie_sent_;
  CounterRate pcie_received_;
  Reading wedged_ = Absent(Missing::kNotSupported);
  bool first_ = true;
};

/// Returns the metrics that an Intel GPU has only through Level Zero.
const std::vector<Metric>& OnlyInSysman();

}  // namespace gpuward::probe::intel
