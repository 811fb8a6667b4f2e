// What can be handed out: a GPU, or one of its partitions.
#pragma once

#include <string>
#include <vector>

#include "model/node.h"

namespace gpuward::kube {

/// It refers to its node.
struct Unit {
  const std::string& Uuid() const { return partition ? partition->uuid : gpu->identity.uuid; }

  /// Whether to hand out one is to hand out some of the other.
  bool Overlaps(const Unit& other) const;

  /// "GPU 2", "GPU 2 (3g.40gb 1)". One that has vanished goes by its model and its address.
  std::string Name() const;

  /// Its UUID as a DNS label.
  std::string DraName() const;

  bool operator==(const Unit&) const = default;

  const Gpu* gpu;
  const Partition* partition = nullptr;  ///< Null for a whole GPU.
};

/// Its partitions, and then the whole.
std::vector<Unit> UnitsOf(const Gpu& gpu);

/// Whether `function` is one of the virtual functions of `card`.
bool IsFunctionOf(const Gpu& function, const Gpu& card);

/// Why no pod should be given the GPU now. Empty if it is fit.
std::string TroubleOf(const Gpu& gpu);

}  // namespace gpuward::kube
