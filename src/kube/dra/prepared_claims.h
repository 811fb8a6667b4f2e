// Stores the ResourceClaims that have been prepared since the node booted. Any thread may call it.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace gpuward::kube::dra {

/// A device that the scheduler has allocated to one request of a claim.
struct AllocatedDevice {
  std::string request;
  std::string device;
  std::string share_id = {};
  /// The memory that the request was allocated. It is set only if claims share the device by
  /// capacity.
  std::optional<double> memory_bytes = {};
  bool admin = false;  ///< Admin access only monitors, and uses no capacity.
};

/// A ResourceClaim whose devices kubelet has asked this node to prepare.
struct PreparedClaim {
  std::string name;  ///< It is written as "namespace/name".
  std::vector<AllocatedDevice> devices = {};
};

class PreparedClaims {
 public:
  using Claims = std::map<std::string, PreparedClaim>;  ///< The key is the claim's UID.

  /// Loads the claims from the file at `path`. A file from another boot counts as empty. An
  /// unreadable file also counts as empty, with a warning. That is safe because kubelet still lists
  /// who holds each device, and prepares the claims that it needs again.
  PreparedClaims(std::string path, std::string boot_id);

  Claims All() const;

  /// Stores the claim, or removes the stored claim if `claim` has no value.
  Result<> Put(const std::string& uid, std::optional<PreparedClaim> claim);

 private:
  Result<> Read();
  Result<> Write(const Claims& claims) const;

  std::string path_;
  std::string boot_id_;
  mutable std::mutex mutex_;
  Claims claims_;
};

}  // namespace gpuward::kube::dra
