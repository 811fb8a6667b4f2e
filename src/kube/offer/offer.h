// What kubelet is offered, as plain values that answer its calls with no I/O.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "config/kube.h"

namespace gpuward::kube {

struct HostFile {
  std::string path;  ///< In the container.
  std::string host_path;

  bool operator==(const HostFile&) const = default;
};

/// What a container is given.
struct Grant {
  /// Nothing stands twice afterwards. A variable's values are joined by commas.
  void Add(const Grant& other);

  std::vector<HostFile> devices = {};
  std::vector<HostFile> mounts = {};  ///< Read-only.
  std::map<std::string, std::string> environment = {};
  std::map<std::string, std::string> annotations = {};
  std::vector<std::string> cdi_devices = {};
};

/// A GPU or a partition in a resource, with all of its replicas.
struct Lot {
  /// As its vendor's plugin writes it.
  std::string IdOf(int replica) const;
  bool Has(std::string_view device_id) const;
  /// All that kubelet's list shows of it.
  auto Listing() const {
    return std::tuple(std::string_view(id), replicas, trouble.empty(), numa_node);
  }

  std::string id;        ///< Without a replica's number.
  bool slotted = false;  ///< Intel's have that number even where there is one replica.
  int replicas = 1;
  bool one_per_container = false;
  std::string trouble = {};  ///< Empty if it is healthy.
  std::optional<int> numa_node = {};
  std::size_t gpu = 0;  ///< Its row in `Offer::affinity`.
  std::shared_ptr<const Grant> grant = {};
};

struct Resource {
  /// Null if there is no such device.
  const Lot* Find(std::string_view device_id) const;

  std::vector<Lot> lots = {};
  bool of_gpus = true;  ///< If not, any of its devices is as good as another.
};

struct Offer {
  std::map<std::string, Resource, std::less<>> resources = {};
  std::vector<std::vector<int>> affinity = {};  ///< How well each two GPUs reach each other.
  config::Placement placement = config::Placement::kSpread;
};

}  // namespace gpuward::kube
