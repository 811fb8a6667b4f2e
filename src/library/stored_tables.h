// Gives the fronts, which have the library built in, the parts of a snapshot that gpuward.h does
// not show. The tables have been verified, but any field of them may be absent or out of range.
// They stay valid for as long as their snapshot does.
#pragma once

#include <optional>

#include "gpuward/gpuward.h"
#include "model/nvidia_details.h"
#include "snapshot_generated.h"

namespace gpuward::library {

/// Returns the sample of a GPU, or of a partition's GPU. Returns null if it has none. The sample
/// may be out of date, so ask for a related metric before you show one of its counts.
const fb::Sample* StoredSample(const gpuward_device& device);

/// Returns null unless the device is an NVIDIA GPU, or a partition of one.
const fb::NvidiaDetails* StoredNvidiaDetails(const gpuward_device& device);

const fb::Process& StoredProcess(const gpuward_process& process);

/// Works like `gpuward_read`. A partition has the properties of its GPU.
gpuward_reading ReadProperty(const gpuward_device& device, Property property);

/// Returns one NVLink port's count, or nothing if the port lacks it or the sample is out of date.
std::optional<double> ReadPortCounter(const gpuward_device& device, unsigned port,
                                      PortCounter counter);

}  // namespace gpuward::library
