// Reads the list of compute nodes from KFD, AMD's compute driver. Only this list shows which
// partitions a GPU has, because DRM devices also exist for unused partitions. Reading the list does
// not wake any GPU.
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

/// Parses lines that have a key and a decimal number, and skips all other lines.
KfdProperties ParseProperties(std::string_view text);

/// A whole GPU, or one of its partitions.
struct KfdNode {
  int number = 0;
  std::uint32_t domain = 0;
  /// The PCI bus, device and function, ORed with the partition number.
  std::uint32_t location = 0;
  int render_minor = 0;
  int dies = 1;
  std::string target = {};               ///< The architecture, such as "gfx942".
  std::optional<std::uint64_t> id = {};  ///< The ID in the names of the processes' memory files.
  std::optional<double> memory_bytes = {};
  int partition = 0;
};

/// Returns nothing if the node is a CPU.
std::optional<KfdNode> NodeFrom(int number, const KfdProperties& properties);

/// The nodes of one card, and the cards that it is linked to by XGMI, AMD's link between GPUs.
struct KfdGpu {
  std::vector<KfdNode> nodes;
  std::vector<std::string> xgmi_peers;  ///< The peers' PCI addresses.
};

/// The key is the card's PCI address.
using KfdGpus = std::map<std::string, KfdGpu>;

/// Assigns each node to its card, and numbers the partitions. `addresses` lists the cards.
KfdGpus GroupByCard(std::vector<KfdNode> nodes, std::span<const std::string> addresses);

/// Caches the topology. A probe has one instance, which is thread-safe.
class KfdTopology {
 public:
  explicit KfdTopology(const std::string& sysroot)
      : directory_(sysroot + "/sys/class/kfd/kfd/topology") {}

  /// Returns the topology of the cards at `addresses`. This reads hundreds of files, but only when
  /// the nodes or the cards have changed. A node that the device cgroup hides is left out.
  std::shared_ptr<const KfdGpus> Current(const std::vector<std::string>& addresses);

 private:
  std::vector<KfdNode> ReadNodes() const;
  std::vector<std::string> XgmiPeers(const std::string& address, const KfdGpus& gpus) const;

  const std::string directory_;
  std::mutex mutex_;
  // Identifies the cached state. It is empty while the kernel is still filling in a node.
  std::string stamp_;
  std::shared_ptr<const KfdGpus> gpus_;
};

}  // namespace gpuward::probe::amd
