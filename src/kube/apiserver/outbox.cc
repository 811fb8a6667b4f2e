#include "kube/apiserver/outbox.h"

#include <algorithm>

#include "base/log.h"
#include "base/system/signal_blocker.h"

namespace gpuward::kube {
namespace {

// Past this, it is no race: the object was made anew, and the patch names the old one's UID.
constexpr int kMaxConflicts = 5;

}  // namespace

std::shared_ptr<Outbox> Outbox::Start(const std::string& kubeconfig) {
  auto outbox = std::make_shared<Outbox>();
  ThreadWithoutSignals([outbox, kubeconfig] { outbox->Run(ApiClient(kubeconfig)); }).detach();
  return outbox;
}

void Outbox::Post(std::string path, std::string topic, std::string patch) {
  const std::scoped_lock lock(mutex_);
  Letter letter{std::move(path), std::move(topic), std::move(patch)};
  if (const auto earlier = Find(letter); earlier != letters_.end()) {
    *earlier = std::move(letter);
  } else {
    letters_.push_back(std::move(letter));
  }
  posted_.notify_one();
}

std::string Outbox::Trouble() const {
  const std::scoped_lock lock(mutex_);
  for (const Letter& letter : letters_) {
    if (!letter.trouble.empty()) return letter.trouble;
  }
  return trouble_;
}

std::deque<Outbox::Letter>::iterator Outbox::Find(const Letter& like) {
  return std::ranges::find_if(
      letters_, [&](const Letter& l) { return l.path == like.path && l.topic == like.topic; });
}

Outbox::Letter Outbox::AwaitDueLetter() {
  std::unique_lock lock(mutex_);
  for (;;) {
    posted_.wait(lock, [&] { return !letters_.empty(); });
    const auto first = std::ranges::min_element(letters_, {}, &Letter::due);
    if (const auto due = first->due; due > std::chrono::steady_clock::now()) {
      posted_.wait_until(lock, due);
      continue;
    }
    Letter letter = std::move(*first);
    letters_.erase(first);
    return letter;
  }
}

void Outbox::Run(ApiClient api) {
  for (;;) {
    Letter letter = AwaitDueLetter();
    const Result<Yaml> answer = api.Ask("PATCH", letter.path, kMergePatch, letter.patch);
    const int code = answer ? 0 : answer.error().system_code;
    const std::string trouble = answer || code == ENOENT
                                    ? ""
                                    : fmt::format("cannot write {} to Kubernetes: {}", letter.topic,
                                                  OneLine(answer.error()));
    const std::scoped_lock lock(mutex_);
    if (std::exchange(trouble_, trouble) != trouble && !trouble.empty() &&
        trouble != letter.trouble)
      Log(LogLevel::kWarning, trouble);
    if (trouble.empty() || code == EINVAL || (code == EEXIST && ++letter.conflicts > kMaxConflicts))
      continue;
    letter.trouble = trouble;
    letter.due = std::chrono::steady_clock::now() + letter.backoff.Next();
    if (Find(letter) == letters_.end()) letters_.push_back(std::move(letter));
  }
}

}  // namespace gpuward::kube
