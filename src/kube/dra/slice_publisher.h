// Keeps the node's ResourceSlices up to date in the API server. They are the objects that list the
// devices which the scheduler can allocate through Dynamic Resource Allocation (DRA). The calls
// block, and are for one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kube/apiserver/watch.h"
#include "kube/offer/offer.h"

namespace gpuward::kube::dra {

class ResourceSlicePublisher {
 public:
  ResourceSlicePublisher(const std::string& kubeconfig, std::string node_name);

  /// Writes the slices if they differ from the offer, and backs off after a failure. Call it often,
  /// because kubelet deletes the slices whenever kubelet starts. Returns the error of the last
  /// attempt, or an empty string.
  std::string Sync(const Offer& offer);

 private:
  /// A ResourceSlice that exists in the API server.
  struct Slice {
    static std::optional<Slice> From(const DocumentValue& object);

    std::string name;
    std::string version;
    std::string content_hash;  // A hash of all the devices in the pool.
    std::int64_t generation;
  };

  /// All the devices that the node should publish. A large pool is split over several slices.
  struct Pool {
    std::vector<std::string_view> devices;  // The JSON of each device.
    std::size_t slice_count;
    std::string content_hash;
    std::int64_t generation = 0;
    std::string node_uid = {};
  };

  Result<> Write(Pool pool, const WatchCache<Slice>::View& view);
  std::string JsonOf(const Pool& pool, std::size_t number, const std::string& version) const;
  std::string NameOf(std::size_t number) const;

  ApiServerClient api_;
  std::string node_name_;
  std::shared_ptr<WatchCache<Slice>> slices_;
  std::int64_t generation_ = 0;
  int conflicts_ = 0;  // It counts consecutive conflicts.
  JitteredBackoff backoff_{std::chrono::seconds(30)};
  std::chrono::nanoseconds retry_at_{};
  std::string problem_;
};

}  // namespace gpuward::kube::dra
