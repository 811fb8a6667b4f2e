// One amdgpu card, with its partitions.
#pragma once

#include <memory>

#include "probe/amd/kfd_processes.h"
#include "probe/amd/kfd_topology.h"
#include "probe/drm/driver.h"

namespace gpuward::probe::amd {

/// What a probe's cards share.
struct Kfd {
  KfdTopology topology;
  KfdProcesses processes;
  drm::CardDriver& driver;
};

std::unique_ptr<Device> MakeDevice(drm::Opening opening, Kfd& kfd);

}  // namespace gpuward::probe::amd
