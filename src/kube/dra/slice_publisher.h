// Keeps the node's ResourceSlices up to date in the API server. The calls block, and are for one
// thread at a time.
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

  /// Call it often, because kubelet deletes the slices whenever it starts. It writes only if the
  /// slices differ from the offer, and backs off after a failure. Returns the error of the last
  /// attempt, or an empty string.
  std::string Sync(const Offer& offer);

 private:
  struct Slice {
    static std::optional<Slice> From(const DocumentValue& object);

    std::string name;
    std::string version;
    std::string content;  // A hash of all the devices in the pool.
    std::int64_t generation;
  };

  /// The pool that should be published.
  struct Pool {
    std::vector<std::string_view> devices;
    std::size_t slices;
    std::string content;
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
