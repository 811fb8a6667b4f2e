// Keeps the counts of each NVLink port in a sample, and reads those that no metric needs. Only the
// GPU's own thread may use a reader.
#pragma once

#include <array>
#include <map>
#include <span>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// The key is a port's number.
using ByPort = std::map<unsigned, Reading>;

/// Returns the answers to those requests that asked for `field`, each of which names a port.
ByPort AnswersFor(Field field, std::span<const FieldValue> requests, UnitScale unit = {});

/// Replaces the counter's values in the sample. A port whose count is missing is left out.
void SetPortCounts(Sample& sample, PortCounter counter, const ByPort& counts);

/// Both methods read the ports that the sample's `NvidiaDetails` list.
class PortCountReader {
 public:
  PortCountReader(const NvmlLibrary& nvml, Device device) : nvml_(nvml), device_(device) {}

  /// Reads the bytes that each port has carried: every 10 s during traffic, and otherwise every 30
  /// s.
  void ReadTraffic(const RoundPlan& round, Sample& sample);

  /// Reads each port's errors on a GPU before Hopper, if the sample's totals have changed.
  void ReadEarlyErrors(Sample& sample);

 private:
  const NvmlLibrary& nvml_;
  Device device_;
  std::map<unsigned, CounterRate> sent_rates_;
  std::map<unsigned, CounterRate> received_rates_;
  bool had_traffic_ = false;
  std::array<Reading, 4> error_totals_;
};

}  // namespace gpuward::probe::nvidia
