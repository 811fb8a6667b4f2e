// The probe's side of its conversation with the agent.
#pragma once

#include "probe/driver.h"

namespace gpuward::probe {

/// Answers requests until the agent closes `channel`, then releases the GPUs and returns. The
/// calling thread never enters the driver, so it always notices. If a thread is then still stuck in
/// the driver, SIGALRM ends the process a second later.
void Serve(VendorDriver& driver, int channel);

}  // namespace gpuward::probe
