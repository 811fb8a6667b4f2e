// Sends merge patches to the API server in the background, and retries them. Any thread may call
// it.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "kube/apiserver/client.h"

namespace gpuward::kube {

class PatchQueue {
 public:
  /// Starts a queue that sends on its own thread, for as long as the program runs.
  static std::shared_ptr<PatchQueue> Start(const std::string& kubeconfig);

  /// Queues a patch, in place of any unsent patch for the same `path` and `topic`. The topic is any
  /// label that the caller chooses, to separate independent patches of one object. The patch is
  /// retried until it is accepted, its object is gone, or it is refused permanently. A failing
  /// patch does not delay the others.
  void Post(std::string path, std::string topic, std::string patch);

  /// Returns the error of a patch that awaits a retry, or else the error of the last patch that was
  /// sent. Returns an empty string if neither failed.
  std::string Problem() const;

 private:
  struct QueuedPatch {
    std::string path;
    std::string topic;
    std::string patch;
    int conflicts = 0;
    std::chrono::steady_clock::time_point due = {};
    JitteredBackoff backoff{std::chrono::seconds(10)};
    std::string problem = {};
  };

  [[noreturn]] void Run(ApiServerClient api);
  QueuedPatch AwaitDuePatch();
  std::deque<QueuedPatch>::iterator Find(const QueuedPatch& like);

  mutable std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<QueuedPatch> queue_;
  std::string problem_;
};

}  // namespace gpuward::kube
