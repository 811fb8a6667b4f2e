// Whether users may see each other's processes and jobs.
#pragma once

#include "config/config.h"

namespace gpuward::config {

/// The config's `privacy`. Without one it is `own` where /proc is mounted with `hidepid`, because
/// the agent must not show users what the host hides from them, and `all` elsewhere.
Privacy EffectivePrivacy(const Config& config);

}  // namespace gpuward::config
