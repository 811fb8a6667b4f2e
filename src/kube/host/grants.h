// What each vendor's plugin gives a container for one of its devices.
#pragma once

#include "config/kube.h"
#include "kube/host/host.h"
#include "kube/host/kit.h"

namespace gpuward::kube {

/// Whether a container with no CDI device would lack NVIDIA's driver.
bool NvidiaNeedsCdi(const Host& host, const config::KubePolicy& policy);

/// Whether the config says that pods run under NVIDIA's runtime, which then adds the driver and
/// makes any device file that the host lacks.
bool IsLeftToNvidiaRuntime(const Host& host, const config::KubePolicy& policy);

/// `in_cdi` tells whether a spec for it has been written.
Grant GrantOf(const Unit& unit, const Kit& kit, const Host& host, const config::KubePolicy& policy,
              bool in_cdi);

/// Its device files, for a container that only watches it. Here the spec is that of NVIDIA's
/// driver.
Grant MonitorsGrantOf(const Unit& unit, const Kit& kit, const Host& host,
                      const config::KubePolicy& policy, bool in_cdi);

}  // namespace gpuward::kube
