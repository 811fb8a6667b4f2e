// Reads the texts that describe an NVIDIA GPU, such as its serial number and its firmware versions.
// Only the GPU's own thread may use a reader.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "probe/nvidia/library.h"

namespace gpuward::probe::nvidia {

/// Keeps the sample's attributes sorted by key. An empty value removes the attribute.
void SetAttribute(Sample& sample, std::string_view key, std::string value);

class AttributeReader {
 public:
  AttributeReader(const NvmlLibrary& nvml, Device device) : nvml_(nvml), device_(device) {}

  void Read(const RoundPlan& round, Sample& sample);

 private:
  const NvmlLibrary& nvml_;
  Device device_;
  /// The texts that change only when the driver is loaded again. Those in the InfoROM are slow to
  /// read. A text that the GPU lacks is empty.
  std::map<std::string_view, std::string> known_;
};

}  // namespace gpuward::probe::nvidia
