// Reads one amdgpu card, with its partitions.
#pragma once

#include <memory>

#include "probe/amd/kfd_processes.h"
#include "probe/amd/kfd_topology.h"
#include "probe/drm/driver.h"

namespace gpuward::probe::amd {

/// The state of KFD, AMD's compute driver, that all of a probe's cards share.
struct KfdContext {
  KfdTopology topology;
  KfdProcesses processes;
  drm::CardDriver& driver;
};

std::unique_ptr<VendorDevice> MakeDevice(drm::CardContext context, KfdContext& kfd);

}  // namespace gpuward::probe::amd
