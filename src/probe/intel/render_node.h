// Reads the values that i915 and xe report only through ioctls on the render node.
#pragma once

#include <vector>

#include "probe/drm/card.h"
#include "probe/drm/kernel.h"
#include "uapi/intel.h"

namespace gpuward::probe::intel {

/// An open render node. Keep it for at most one round: closing it wakes a GPU that has been
/// suspended meanwhile, and the driver cannot be unloaded while it is open.
class RenderNode {
 public:
  struct Region {
    double size;
    double used;
  };

  RenderNode(const drm::Card& card, const std::string& sysroot);

  /// Returns why the node could not be opened, or empty text if it is open.
  std::string OpenFailure() const;

  /// Returns the card's own memory, for each tile. `used` is 0 if the caller lacks permission.
  drm::SystemResult<std::vector<Region>> Memory() const;

  /// Lists the engines. Only xe supports this query.
  drm::SystemResult<std::vector<uapi::xe::Engine>> Engines() const;

  /// Returns 1 if the driver has declared the GPU wedged (unusable after a failed recovery), and 0
  /// if the GPU works.
  Reading Wedged() const;

 private:
  drm::SystemResult<> Ioctl(unsigned long request, void* argument) const;
  drm::SystemResult<std::string> QueryI915(std::uint64_t id) const;
  drm::SystemResult<std::string> QueryXe(std::uint32_t id) const;

  bool xe_;
  std::string path_;
  drm::SystemResult<Fd> node_;
};

}  // namespace gpuward::probe::intel
