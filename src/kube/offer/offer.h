// What kubelet is offered, as plain values that answer its calls with no I/O.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "config/kube.h"
#include "kube/offer/unit.h"

namespace gpuward::kube {

struct HostFile {
  std::string path;  ///< In the container.
  std::string host_path;
  bool writable = false;  ///< Of a mount.

  bool operator==(const HostFile&) const = default;
};

/// What a container is given.
struct Grant {
  /// Nothing stands twice afterwards. A variable's values are joined by commas.
  void Add(const Grant& other);

  std::vector<HostFile> devices = {};
  std::vector<HostFile> mounts = {};
  std::map<std::string, std::string> environment = {};
  std::map<std::string, std::string> annotations = {};
  std::vector<std::string> cdi_devices = {};
};

/// A GPU or a partition in a resource, with all of its replicas.
struct Lot {
  enum class Style {
    kUsual,    ///< "ID", or with replicas "ID::0".
    kSlotted,  ///< "ID-0", even where there is one replica.
    kShort,    ///< Only a number, in as few characters as will do.
  };

  /// As its vendor's plugin writes it.
  std::string IdOf(int replica) const;
  bool Has(std::string_view device_id) const;
  /// All that kubelet's list shows of it.
  auto Listing() const {
    return std::tuple(std::string_view(id), replicas, trouble.empty(), numa_node);
  }

  std::string id;  ///< Without a replica's number.
  Style style = Style::kUsual;
  int replicas = 1;
  bool one_per_container = false;
  std::string trouble = {};  ///< Empty if it is healthy.
  std::optional<int> numa_node = {};
  std::size_t gpu = 0;  ///< Its row in `Offer::affinity`.
  std::shared_ptr<const Grant> grant = {};
};

/// Sums up many IDs: for each prefix, one more than the highest number that follows it. The prefix
/// is a lot's `id`. It is empty for short IDs.
using IdRanges = std::map<std::string, int>;
using IdRangesByResource = std::map<std::string, IdRanges>;
inline constexpr int kMaxIdsInRange = 1 << 18;  ///< Kubelet takes no list of so many.

/// Widens the ranges to include a short or a slotted ID. Ignores any other.
void AddToRanges(IdRanges& ranges, std::string_view device_id);

/// A lot that may be handed out, with what it stands for.
struct Listed {
  Unit unit;
  Lot lot;
};

struct Resource {
  /// Null if there is no such device.
  const Lot* Find(std::string_view device_id) const;

  std::vector<Lot> lots = {};
  bool of_gpus = true;        ///< If not, any of its devices is as good as another.
  bool of_vgpus = false;      ///< Kubelet only counts these. Volcano has chosen the GPUs.
  bool only_counted = false;  ///< Its IDs stand for no GPU, and grant nothing.
};

inline constexpr std::string_view kDraDriver = "gpuward.io";
// What stands for a resource's name, where a GPU is handed out in one of these ways.
inline constexpr std::string_view kDraResource = "DRA";
inline constexpr std::string_view kVolcanoResource = "Volcano vGPUs";

/// A GPU or a partition that a claim can have.
struct DraDevice {
  std::string description = {};  ///< Its JSON in a ResourceSlice. Empty if it is in none.
  std::string why_not = {};      ///< Why that is.
  std::vector<std::string> cdi_devices = {};
  std::set<std::string> claims = {};  ///< Those that have it already, as "namespace/name".
};

struct Offer {
  std::map<std::string, Resource, std::less<>> resources = {};
  std::vector<std::vector<int>> affinity = {};  ///< How well each two GPUs reach each other.
  config::Placement placement = config::Placement::kSpread;
  config::VolcanoPolicy volcano = {};
  std::vector<Lot> vgpus = {};                ///< The GPUs of which Volcano may give shares.
  std::map<std::string, DraDevice> dra = {};  ///< By name.
};

}  // namespace gpuward::kube
