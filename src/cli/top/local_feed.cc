#include <algorithm>
#include <thread>
#include <utility>

#include "base/time/clock.h"
#include "cli/source/command_lines.h"
#include "cli/source/gpu_selection.h"
#include "cli/top/feed.h"
#include "cli/top/history_document.h"
#include "config/directories.h"
#include "model/process_list.h"

namespace gpuward::cli::top {
namespace {

using namespace std::chrono_literals;

constexpr auto kMaxPollInterval = 1s;
constexpr auto kHistoryTimeout = 10s;
constexpr auto kCommandLineLifetime = 10s;  // A process can change its command line.

/// Asks for each GPU separately, because all GPUs together may exceed one answer's limit of points.
Result<PointsByDevice> FetchHistory(const std::string& socket,
                                    const std::vector<std::string>& uuids,
                                    std::chrono::minutes span) {
  PointsByDevice tracks;
  for (const std::string& uuid : uuids) {
    const auto ask = [&](std::string resolution) {
      return api::CallAgent(socket, "GET", "/v1/history",
                            {{"gpu", uuid},
                             {"since", fmt::format("{}m", span.count())},
                             {"metric", GraphMetricKeys()},
                             {"resolution", std::move(resolution)}},
                            kHistoryTimeout);
    };
    Result<std::string> json = ask("full");
    if (!json && json.error().exit_status == ExitStatus::kBadInput) json = ask("minute");
    // Skip a GPU that has gone in the meantime, or that has no UUID.
    if (!json &&
        (api::IsNotFound(json.error()) || json.error().exit_status == ExitStatus::kBadInput))
      continue;
    tracks.merge(TRY(ParseHistory(TRY(std::move(json)))));
  }
  return tracks;
}

class LocalFeed : public DataFeed {
 public:
  LocalFeed(GpuSelection selection, CallbackQueue& callbacks, TopData& data)
      : selection_(std::make_shared<GpuSelection>(std::move(selection))),
        command_reader_(std::make_shared<CommandLineReader>(selection_->Settings().proc_root)),
        callbacks_(callbacks),
        data_(data) {
    data_.agent_socket = selection_->Agent().Directory() + config::kSocketFile;
  }

  void Update(const ViewState& view) override {
    if (!std::exchange(reading_, true)) Read();
    if (kSpans[view.span] > loaded_span_ && !data_.NodeIsStale()) LoadHistory(kSpans[view.span]);
    if (!reading_commands_) ReadCommandLines();
  }

 private:
  void Read() {
    callbacks_.Send(snapshot_worker_, [this, selection = selection_]() -> CallbackQueue::Callback {
      std::this_thread::sleep_for(
          std::min<std::chrono::nanoseconds>(selection->Settings().interval, kMaxPollInterval));
      // This avoids `GpuSelection::Read`, whose warnings would be written over the screen.
      Result<Node> node = selection->Agent().Read();
      if (node) node->gpus = SelectGpus(std::move(node->gpus), selection->Selectors());
      return [this, node = std::move(node), directory = selection->Agent().Directory()]() mutable {
        reading_ = false;
        data_.agent_socket = directory + config::kSocketFile;
        if (node) {
          // After a gap, such as a Ctrl-Z, the agent's history supplies what was missed.
          if (node->taken_at - data_.node->taken_at > node->max_age) loaded_span_ = {};
          data_.SetNode(*std::move(node));
        } else {
          data_.error = MessageWithHint(node.error());
        }
      };
    });
  }

  /// Reads the command lines of new processes, and now and then those of all processes.
  void ReadCommandLines() {
    const bool all = data_.now - commands_read_at_ >= kCommandLineLifetime;
    std::vector<Process> wanted;
    for (const ProcessOnGpu& entry : SelectProcesses(*data_.node, {}).matching) {
      if (all || !data_.command_lines.contains(KeyOf(*entry.process)))
        wanted.push_back(*entry.process);
    }
    if (wanted.empty()) return;
    if (all) commands_read_at_ = data_.now;
    reading_commands_ = true;
    const bool same_pids = data_.node->agent.pid_namespace == data_.pid_namespace;
    callbacks_.Send(
        command_worker_,
        [this, all, same_pids, wanted, reader = command_reader_]() -> CallbackQueue::Callback {
          std::vector<const Process*> processes;
          processes.reserve(wanted.size());
          for (const Process& process : wanted) processes.push_back(&process);
          return [this, all, lines = reader->Read(processes, same_pids)]() mutable {
            reading_commands_ = false;
            if (all) data_.command_lines.clear();
            data_.command_lines.merge(lines);
          };
        });
  }

  void LoadHistory(std::chrono::minutes span) {
    loaded_span_ = span;
    std::vector<std::string> uuids;
    for (const Gpu& gpu : data_.node->gpus) uuids.push_back(gpu.identity.uuid);
    callbacks_.Send(history_worker_,
                    [this, span, uuids, socket = data_.agent_socket]() -> CallbackQueue::Callback {
                      return [this, tracks = FetchHistory(socket, uuids, span)] {
                        if (tracks) data_.history.Merge(*tracks);
                        data_.history_error = tracks ? "" : "without the agent's history";
                      };
                    });
  }

  std::shared_ptr<GpuSelection> selection_;  // Only `snapshot_worker_` uses the selection.
  std::shared_ptr<CommandLineReader> command_reader_;  // Only `command_worker_` uses the reader.
  CallbackQueue& callbacks_;
  TopData& data_;
  bool reading_ = false;
  bool reading_commands_ = false;
  std::chrono::nanoseconds commands_read_at_{};
  std::chrono::minutes loaded_span_{};
  Worker snapshot_worker_;
  // This is a separate thread, because history can wait for the agent's disk.
  Worker history_worker_;
  // This is another, because a command line can wait for a stuck process.
  Worker command_worker_;
};

}  // namespace

Result<std::unique_ptr<DataFeed>> OpenLocalFeed(const CommonOptions& common,
                                                CallbackQueue& callbacks, TopData& data) {
  GpuSelection selection = TRY(GpuSelection::Open(common));
  data.SetNode(TRY(selection.Read()));
  return std::make_unique<LocalFeed>(std::move(selection), callbacks, data);
}

}  // namespace gpuward::cli::top
