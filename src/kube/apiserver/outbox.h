// Merge patches that nobody should have to wait for. Safe from any thread.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "kube/apiserver/client.h"

namespace gpuward::kube {

class Outbox {
 public:
  /// It sends on a thread of its own, for as long as the program runs.
  static std::shared_ptr<Outbox> Start(const std::string& kubeconfig);

  /// It takes the place of one for the same object and `topic` that has not gone yet. It is tried
  /// until it is taken, its object is gone, or it is refused for good. Others do not wait for it.
  void Post(std::string path, std::string topic, std::string patch);

  /// Why a patch that still waits has failed, or else the last one. Empty if neither has.
  std::string Trouble() const;

 private:
  struct Letter {
    std::string path;
    std::string topic;
    std::string patch;
    int conflicts = 0;
    std::chrono::steady_clock::time_point due = {};
    Backoff backoff{std::chrono::seconds(10)};
    std::string trouble = {};
  };

  [[noreturn]] void Run(ApiClient api);
  Letter AwaitDueLetter();
  std::deque<Letter>::iterator Find(const Letter& like);

  mutable std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Letter> letters_;
  std::string trouble_;
};

}  // namespace gpuward::kube
