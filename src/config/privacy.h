// Decides whether users may see each other's processes and jobs.
#pragma once

#include "config/config.h"

namespace gpuward::config {

/// Returns the config's `privacy` or its default. The default is `own` if /proc is mounted with
/// `hidepid`, because the agent must not show users what the host hides from them. Otherwise it is
/// `all`.
Privacy EffectivePrivacy(const Config& config);

/// Whether the node may tell its fleet's server who uses its GPUs. By default it may, unless
/// `privacy`, which is the `EffectivePrivacy`, is `own`.
inline bool SendsUserNames(const Config& config, Privacy privacy) {
  return config.policy.send_user_names.value_or(privacy == Privacy::kAll);
}

}  // namespace gpuward::config
