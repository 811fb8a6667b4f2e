// What i915 and xe tell only through ioctls on the render node.
#pragma once

#include <vector>

#include "probe/drm/card.h"
#include "probe/drm/kernel.h"
#include "uapi/intel.h"

namespace gpuward::probe::intel {

/// Keep one for no longer than a round. Closing it wakes a GPU that has meanwhile fallen asleep,
/// and while it is open the driver cannot be unloaded.
class RenderNode {
 public:
  struct Region {
    double size;
    double used;
  };

  RenderNode(const drm::Card& card, const std::string& sysroot);

  /// Why nothing can be asked. Empty if the node is open.
  std::string OpenFailure() const;

  /// The card's own memory, tile by tile. Where the caller may not know, none of it is used.
  drm::SystemResult<std::vector<Region>> Memory() const;

  /// On xe only.
  drm::SystemResult<std::vector<uapi::xe::Engine>> Engines() const;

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
