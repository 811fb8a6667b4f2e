// Keeps the node's ResourceSlices as they should be. It blocks, and is for one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kube/apiserver/watch.h"
#include "kube/offer/offer.h"

namespace gpuward::kube::dra {

class Publisher {
 public:
  Publisher(const std::string& kubeconfig, std::string node_name);

  /// Call it often: kubelet deletes the slices whenever it starts. It writes only where they
  /// differ, and backs off after a failure. Gives what went wrong at the last try, or nothing.
  std::string Sync(const Offer& offer);

 private:
  struct Slice {
    static std::optional<Slice> From(const Yaml& object);

    std::string name;
    std::string version;
    std::string content;  // Stands for all the devices of the pool.
    std::int64_t generation;
  };

  /// The pool that is wanted.
  struct Pool {
    std::vector<std::string_view> devices;
    std::size_t slices;
    std::string content;
    std::int64_t generation = 0;
    std::string node_uid = {};
  };

  Result<> Write(Pool pool, const Mirror<Slice>::View& view);
  std::string JsonOf(const Pool& pool, std::size_t number, const std::string& version) const;
  std::string NameOf(std::size_t number) const;

  ApiClient api_;
  std::string node_name_;
  std::shared_ptr<Mirror<Slice>> slices_;
  std::int64_t generation_ = 0;
  int conflicts_ = 0;  // In a row.
  Backoff backoff_{std::chrono::seconds(30)};
  std::chrono::nanoseconds retry_at_{};
  std::string trouble_;
};

}  // namespace gpuward::kube::dra
