// Chooses the one Xid that stands for a GPU where there is room for only one code. One fault often
// raises several Xids, and the last of them is usually the harmless clean-up. These functions keep
// no state.
#pragma once

#include "model/gpu.h"

namespace gpuward {

/// Returns `latest`, unless the GPU still has the finding of an Xid that matters more. A worse Xid
/// matters more. Among equally bad ones, a cause matters more than an Xid that follows from it.
int LeadingXid(const Gpu& gpu, int latest);

/// Whether this Xid can be fatal, and the GPU no longer has its finding. A fatal finding ends only
/// with a reset, a reboot or an operator's command.
bool IsMendedXid(const Gpu& gpu, int code);

}  // namespace gpuward
