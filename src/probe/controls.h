// What can be changed on a vendor's GPUs. A probe that is started for one command has this in place
// of a `VendorDriver`, so that a change which hangs or crashes costs no readings.
#pragma once

#include "wire/fleet/messages.h"

namespace gpuward::probe {

/// Both find the GPU anew by its identity, since a change can renumber it.
class VendorControls {
 public:
  virtual ~VendorControls() = default;

  /// Changes nothing.
  virtual SettingState Read(const Identity& gpu, const Instruction& instruction) = 0;
  virtual Result<> Apply(const Identity& gpu, const Instruction& instruction) = 0;
};

/// Answers each `Step` that comes over a packet socket, until that closes.
void ServeControls(VendorControls& controls, int channel);

}  // namespace gpuward::probe
