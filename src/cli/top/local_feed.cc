#include <algorithm>
#include <thread>
#include <utility>

#include "base/time/clock.h"
#include "cli/source/gpu_selection.h"
#include "cli/top/feed.h"
#include "cli/top/history_document.h"
#include "config/directories.h"

namespace gpuward::cli::top {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestPause = 1s;
constexpr auto kHistoryPatience = 10s;

/// Each GPU by itself, as all of them together can be more points than one answer may have.
Result<Tracks> FetchHistory(const std::string& socket, const std::vector<std::string>& uuids,
                            std::chrono::minutes span) {
  Tracks tracks;
  for (const std::string& uuid : uuids) {
    const auto ask = [&](std::string resolution) {
      return api::Ask(socket, "GET", "/v1/history",
                      {{"gpu", uuid},
                       {"since", fmt::format("{}m", span.count())},
                       {"metric", GraphedKeys()},
                       {"resolution", std::move(resolution)}},
                      kHistoryPatience);
    };
    Result<std::string> json = ask("full");
    if (!json && json.error().exit_status == ExitStatus::kBadInput) json = ask("minute");
    // It has gone meanwhile, or has no UUID to be asked for by.
    if (!json &&
        (api::IsNotFound(json.error()) || json.error().exit_status == ExitStatus::kBadInput))
      continue;
    tracks.merge(TRY(ParseHistory(TRY(std::move(json)))));
  }
  return tracks;
}

class LocalFeed : public Feed {
 public:
  LocalFeed(Selection selection, Inbox& inbox, Scene& scene)
      : selection_(std::make_shared<Selection>(std::move(selection))),
        directory_(selection_->Agent().Directory()),
        inbox_(inbox),
        scene_(scene) {}

  void Supply(const View& view) override {
    if (!std::exchange(reading_, true)) Read();
    if (kSpans[view.span] > recalled_ && !scene_.NodeIsStale()) Recall(kSpans[view.span]);
  }

 private:
  void Read() {
    inbox_.Send(reader_, [this, selection = selection_]() -> Inbox::Delivery {
      std::this_thread::sleep_for(
          std::min<std::chrono::nanoseconds>(selection->Settings().interval, kLongestPause));
      // Not `Selection::Read`, whose warnings would be written over the screen.
      Result<Node> node = selection->Agent().Read();
      if (node) node->gpus = Narrow(std::move(node->gpus), selection->Selectors());
      return [this, node = std::move(node), directory = selection->Agent().Directory()]() mutable {
        reading_ = false;
        directory_ = directory;
        if (node) {
          // As after Ctrl-Z. The agent knows what has been missed.
          if (node->taken_at - scene_.node->taken_at > node->max_age) recalled_ = {};
          scene_.Take(*std::move(node));
        } else {
          scene_.trouble = OneLine(node.error());
        }
      };
    });
  }

  void Recall(std::chrono::minutes span) {
    recalled_ = span;
    std::vector<std::string> uuids;
    for (const Gpu& gpu : scene_.node->gpus) uuids.push_back(gpu.identity.uuid);
    inbox_.Send(
        historian_,
        [this, span, uuids, socket = directory_ + config::kSocketFile]() -> Inbox::Delivery {
          return [this, tracks = FetchHistory(socket, uuids, span)] {
            if (tracks) scene_.history.Merge(*tracks);
            scene_.history_trouble = tracks ? "" : "without the agent's history";
          };
        });
  }

  std::shared_ptr<Selection> selection_;  // The reader's alone.
  std::string directory_;
  Inbox& inbox_;
  Scene& scene_;
  bool reading_ = false;
  std::chrono::minutes recalled_{};
  Worker reader_;
  Worker historian_;  // Apart, as history can wait for the agent's disk.
};

}  // namespace

Result<std::unique_ptr<Feed>> OpenLocalFeed(const Invocation& invocation, Inbox& inbox,
                                            Scene& scene) {
  Selection selection = TRY(Selection::Open(invocation));
  scene.Take(TRY(selection.Read()));
  return std::make_unique<LocalFeed>(std::move(selection), inbox, scene);
}

}  // namespace gpuward::cli::top
