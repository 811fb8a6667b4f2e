// The interface through which a probe changes a vendor's GPUs. The agent starts a separate probe
// for each command, with a `VendorControls` in place of a `VendorDriver`, so that a change that
// hangs or crashes does not interrupt readings. Only that probe's main thread uses the interface.
#pragma once

#include "wire/fleet/messages.h"

namespace gpuward::probe {

/// Each call finds the GPU again by its identity, because a change can renumber the GPUs.
class VendorControls {
 public:
  virtual ~VendorControls() = default;

  /// Returns the current state of the setting that the instruction is about. Changes nothing.
  virtual SettingState Read(const Identity& gpu, const Instruction& instruction) = 0;
  virtual Result<> Apply(const Identity& gpu, const Instruction& instruction) = 0;
};

/// Answers each `wire::ControlRequest` that arrives on a packet socket, until the socket closes.
void ServeControls(VendorControls& controls, int channel);

}  // namespace gpuward::probe
