// The probe's side of the protocol between the agent and the probe.
#pragma once

#include "probe/driver.h"

namespace gpuward::probe {

/// Answers requests until the agent closes `channel`, then releases the GPUs and returns. The
/// calling thread never enters the driver, so it always notices the closure. If another thread is
/// still stuck in the driver, SIGALRM ends the process a second later.
void Serve(VendorDriver& driver, int channel);

}  // namespace gpuward::probe
