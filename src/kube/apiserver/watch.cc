#include "kube/apiserver/watch.h"

#include <thread>

#include "base/system/signal_blocker.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

// The server ends each watch after this long. One that goes on has lost its connection.
constexpr std::chrono::seconds kLife = 4min;
constexpr auto kLongestPause = 15s;

class Watch {
 public:
  Watch(const std::string& kubeconfig, std::string path, std::shared_ptr<Watcher> watcher)
      : api_(kubeconfig), path_(std::move(path)), watcher_(std::move(watcher)) {}

  [[noreturn]] void Run() {
    for (;;) {
      const Result<> outcome = Follow();
      if (!outcome && outcome.error().system_code == EINVAL) version_.clear();
      watcher_->OnTrouble(outcome ? "" : OneLine(outcome.error()));
      std::this_thread::sleep_for(backoff_.Next());
    }
  }

 private:
  Result<> Follow() {
    if (version_.empty()) {
      const Yaml list = TRY(api_.Ask("GET", path_));
      version_ = At(list, {"metadata", "resourceVersion"}).text;
      watcher_->OnList(At(list, {"items"}).Items());
      watcher_->OnTrouble("");
    }
    return api_.Follow(
        fmt::format("{}&watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                    path_, kLife.count(), Escaped(version_)),
        kLife + 30s, [this](std::string_view line) { Take(line); });
  }

  void Take(std::string_view line) {
    TakeEvent(line, version_, *watcher_);
    if (version_.empty()) return;
    watcher_->OnTrouble("");
    backoff_.Reset();
  }

  ApiClient api_;
  std::string path_;
  std::shared_ptr<Watcher> watcher_;
  std::string version_;
  Backoff backoff_{kLongestPause};
};

}  // namespace

void TakeEvent(std::string_view line, std::string& version, Watcher& watcher) {
  const Yaml event = ParseJson(line).value_or(Yaml());
  const std::string& type = At(event, {"type"}).text;
  const Yaml& object = At(event, {"object"});
  const bool changes = type == "ADDED" || type == "MODIFIED" || type == "DELETED";
  // After an error, or a change that could not be read, those that follow would leave a gap.
  const bool follows = !version.empty() && (changes || type == "BOOKMARK");
  version = follows ? At(object, {"metadata", "resourceVersion"}).text : "";
  if (follows && changes) watcher.OnChange(object, type == "DELETED");
}

void StartWatch(const std::string& kubeconfig, std::string path, std::shared_ptr<Watcher> watcher) {
  ThreadWithoutSignals([watch = std::make_shared<Watch>(kubeconfig, std::move(path),
                                                        std::move(watcher))] {
    watch->Run();
  }).detach();
}

}  // namespace gpuward::kube
