// KFD's list of compute nodes. It alone tells which partitions a GPU has: the DRM devices of the
// others exist too. Reading it wakes no GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuward::probe::amd {

using KfdProperties = std::map<std::string, std::uint64_t, std::less<>>;

/// Lines of a key and a decimal number. Others are passed over.
KfdProperties ParseProperties(std::string_view text);

/// A whole GPU, or one of its partitions.
struct KfdNode {
  int number = 0;
  std::uint32_t domain = 0;
  std::uint32_t location = 0;  ///< Bus, device and function, with the partition ORed in.
  int render_minor = 0;
  int dies = 1;
  std::string target = {};               ///< "gfx942".
  std::optional<std::uint64_t> id = {};  ///< As the processes' files name it.
  std::optional<double> memory_bytes = {};
  int partition = 0;
};

/// None for a CPU.
std::optional<KfdNode> NodeFrom(int number, const KfdProperties& properties);

struct KfdGpu {
  std::vector<KfdNode> nodes;
  std::vector<std::string> xgmi_peers;  ///< PCI addresses.
};

/// By PCI address.
using KfdGpus = std::map<std::string, KfdGpu>;

/// Gives each node to the card that it is part of, and numbers the partitions.
KfdGpus GroupByCard(std::vector<KfdNode> nodes, std::span<const std::string> addresses);

/// One for each probe, shared by its GPUs' threads.
class KfdTopology {
 public:
  explicit KfdTopology(const std::string& sysroot)
      : directory_(sysroot + "/sys/class/kfd/kfd/topology") {}

  /// Hundreds of files are read, but only when the nodes or the cards have changed. A node that the
  /// device cgroup hides is left out.
  std::shared_ptr<const KfdGpus> Current(const std::vector<std::string>& addresses);

 private:
  std::vector<KfdNode> ReadNodes() const;
  std::vector<std::string> XgmiPeers(const std::string& address, const KfdGpus& gpus) const;

  const std::string directory_;
  std::mutex mutex_;
  std::string stamp_;  // Empty while there is more to read.
  std::shared_ptr<const KfdGpus> gpus_;
};

}  // namespace gpuward::probe::amd
