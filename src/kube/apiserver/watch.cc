#include "kube/apiserver/watch.h"

#include <thread>

#include "base/system/signal_blocker.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

// The server ends each watch after this time. A watch that lasts longer has lost its connection.
constexpr std::chrono::seconds kWatchDuration = 4min;
constexpr auto kMaxRetryDelay = 15s;

class WatchLoop {
 public:
  WatchLoop(const std::string& kubeconfig, std::string path,
            std::shared_ptr<WatchListener> listener)
      : api_(kubeconfig), path_(std::move(path)), listener_(std::move(listener)) {}

  [[noreturn]] void Run() {
    for (;;) {
      const Result<> outcome = Follow();
      if (!outcome && outcome.error().system_code == EINVAL) version_.clear();
      listener_->OnProblem(outcome ? "" : MessageWithHint(outcome.error()));
      std::this_thread::sleep_for(backoff_.Next());
    }
  }

 private:
  Result<> Follow() {
    if (version_.empty()) {
      const DocumentValue list = TRY(api_.Ask("GET", path_));
      version_ = At(list, {"metadata", "resourceVersion"}).text;
      listener_->OnList(At(list, {"items"}).Items());
      listener_->OnProblem("");
    }
    return api_.Follow(
        fmt::format("{}&watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                    path_, kWatchDuration.count(), UrlEscaped(version_)),
        kWatchDuration + 30s, [this](std::string_view line) { HandleLine(line); });
  }

  void HandleLine(std::string_view line) {
    ApplyWatchEvent(line, version_, *listener_);
    if (version_.empty()) return;
    listener_->OnProblem("");
    backoff_.Reset();
  }

  ApiServerClient api_;
  std::string path_;
  std::shared_ptr<WatchListener> listener_;
  std::string version_;
  JitteredBackoff backoff_{kMaxRetryDelay};
};

}  // namespace

void ApplyWatchEvent(std::string_view line, std::string& version, WatchListener& listener) {
  const DocumentValue event = ParseJson(line).value_or(DocumentValue());
  const std::string& type = At(event, {"type"}).text;
  const DocumentValue& object = At(event, {"object"});
  const bool changes = type == "ADDED" || type == "MODIFIED" || type == "DELETED";
  // After an error or an unreadable change, applying the later changes would leave a gap.
  const bool follows = !version.empty() && (changes || type == "BOOKMARK");
  version = follows ? At(object, {"metadata", "resourceVersion"}).text : "";
  if (follows && changes) listener.OnChange(object, type == "DELETED");
}

void StartWatch(const std::string& kubeconfig, std::string path,
                std::shared_ptr<WatchListener> listener) {
  ThreadWithoutSignals([watch = std::make_shared<WatchLoop>(kubeconfig, std::move(path),
                                                            std::move(listener))] {
    watch->Run();
  }).detach();
}

}  // namespace gpuward::kube
