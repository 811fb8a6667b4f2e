#include "kube/apiserver/patch_queue.h"

#include <algorithm>

#include "base/log.h"
#include "base/system/signal_blocker.h"

namespace gpuward::kube {
namespace {

// More conflicts than this are not a race. They mean that the object was created again, and that
// the patch names the old object's UID.
constexpr int kMaxConflicts = 5;

}  // namespace

std::shared_ptr<PatchQueue> PatchQueue::Start(const std::string& kubeconfig) {
  auto queue = std::make_shared<PatchQueue>();
  ThreadWithoutSignals([queue, kubeconfig] { queue->Run(ApiServerClient(kubeconfig)); }).detach();
  return queue;
}

void PatchQueue::Post(std::string path, std::string topic, std::string patch) {
  const std::scoped_lock lock(mutex_);
  QueuedPatch entry{std::move(path), std::move(topic), std::move(patch)};
  if (const auto earlier = Find(entry); earlier != queue_.end()) {
    *earlier = std::move(entry);
  } else {
    queue_.push_back(std::move(entry));
  }
  posted_.notify_one();
}

std::string PatchQueue::Problem() const {
  const std::scoped_lock lock(mutex_);
  for (const QueuedPatch& entry : queue_) {
    if (!entry.problem.empty()) return entry.problem;
  }
  return problem_;
}

std::deque<PatchQueue::QueuedPatch>::iterator PatchQueue::Find(const QueuedPatch& like) {
  return std::ranges::find_if(
      queue_, [&](const QueuedPatch& l) { return l.path == like.path && l.topic == like.topic; });
}

PatchQueue::QueuedPatch PatchQueue::AwaitDuePatch() {
  std::unique_lock lock(mutex_);
  for (;;) {
    posted_.wait(lock, [&] { return !queue_.empty(); });
    const auto first = std::ranges::min_element(queue_, {}, &QueuedPatch::due);
    if (const auto due = first->due; due > std::chrono::steady_clock::now()) {
      posted_.wait_until(lock, due);
      continue;
    }
    QueuedPatch entry = std::move(*first);
    queue_.erase(first);
    return entry;
  }
}

void PatchQueue::Run(ApiServerClient api) {
  for (;;) {
    QueuedPatch entry = AwaitDuePatch();
    const Result<DocumentValue> answer = api.Ask("PATCH", entry.path, kMergePatch, entry.patch);
    const int code = answer ? 0 : answer.error().system_code;
    const std::string problem = answer || code == ENOENT
                                    ? ""
                                    : fmt::format("cannot write {} to Kubernetes: {}", entry.topic,
                                                  MessageWithHint(answer.error()));
    const std::scoped_lock lock(mutex_);
    if (std::exchange(problem_, problem) != problem && !problem.empty() && problem != entry.problem)
      Log(LogLevel::kWarning, problem);
    if (problem.empty() || code == EINVAL || (code == EEXIST && ++entry.conflicts > kMaxConflicts))
      continue;
    entry.problem = problem;
    entry.due = std::chrono::steady_clock::now() + entry.backoff.Next();
    if (Find(entry) == queue_.end()) queue_.push_back(std::move(entry));
  }
}

}  // namespace gpuward::kube
