#include <algorithm>
#include <ctime>
#include <thread>
#include <utility>

#include "api/fleet_client.h"
#include "api/fleet_documents.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "cli/source/fleet/fan_out.h"
#include "cli/source/fleet/fleet_source.h"
#include "cli/source/gpu_selection.h"
#include "cli/top/feed.h"

namespace gpuward::cli::top {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr nanoseconds kMinPollInterval = 1s;
constexpr nanoseconds kMaxPollInterval = 30s;
constexpr nanoseconds kStaleMargin = 4s;
// The wait between two lists is this many times the CPU time that the last list took. That bounds
// the load on the server too.
constexpr int kPollIntervalPerCpuTime = 300;

struct FleetFilter {
  std::string hosts;
  std::string gpus;  // An empty string selects all GPUs.
  std::vector<Selector> selectors;
};

nanoseconds ThreadTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

void NarrowReport(NodeView& node, std::span<const Selector> selectors) {
  std::vector<GpuSummary>& gpus = node.summary.gpus;
  std::erase_if(gpus, [&](const GpuSummary& summary) {
    const Gpu gpu = summary.AsGpu();
    return std::ranges::none_of(selectors, [&](const Selector& s) { return Matches(s, gpu); });
  });
  node.gpus = static_cast<int>(gpus.size());
  const auto free = std::ranges::count(gpus, Allocation::kUnallocated, &GpuSummary::allocation);
  node.free = std::min(node.free, static_cast<int>(free));
  const auto has_model = [&](const GpuSummary& gpu) { return gpu.identity.name == node.model; };
  if (!gpus.empty() && std::ranges::none_of(gpus, has_model))
    node.model = gpus.front().identity.name;
  node.other_models = node.gpus - static_cast<int>(std::ranges::count_if(gpus, has_model));
}

Result<FleetData> ReadFleet(api::FleetClient& client, const FleetFilter& filter) {
  const nanoseconds before = ThreadTime();
  FleetData fleet{
      TRY(client.Ask("GET", api::kNodesRoute, {{"node", filter.hosts}, {"gpus", "true"}})).nodes};
  if (!filter.gpus.empty()) {
    for (NodeView& node : fleet.nodes) NarrowReport(node, filter.selectors);
  }
  fleet.read_at = SinceBoot();
  // With few nodes, most of the cost is the TLS handshake, which happens only once.
  const nanoseconds cost = fleet.nodes.size() < 64 ? 0s : ThreadTime() - before;
  fleet.max_age =
      kStaleMargin + std::clamp(cost * kPollIntervalPerCpuTime, kMinPollInterval, kMaxPollInterval);
  return fleet;
}

Result<Node> ReadNode(api::FleetClient& client, const FleetFilter& filter,
                      const std::string& name) {
  api::QueryParameters parameters;
  if (!filter.gpus.empty()) parameters.emplace_back("gpu", filter.gpus);
  Node node = TRY(ReadFleetNode(client, name, parameters));
  node.max_age = std::max(node.max_age, kMinPollInterval + kStaleMargin);
  return node;
}

class FleetFeed : public DataFeed {
 public:
  FleetFeed(const api::FleetClient& client, FleetFilter filter, CallbackQueue& callbacks,
            TopData& data)
      : prototype_client_(client),
        list_client_(std::make_shared<api::FleetClient>(client)),
        filter_(std::move(filter)),
        callbacks_(callbacks),
        data_(data) {}

  void Update(const ViewState& view) override {
    if (!std::exchange(list_pending_, true)) List();
    if (view.open_node != (open_node_ ? open_node_->name : "")) {
      data_.node.reset();
      data_.error.clear();
      data_.history = {};
      open_node_ = view.open_node.empty()
                       ? nullptr
                       : std::make_shared<OpenNode>(view.open_node, prototype_client_);
    }
    if (open_node_ && !std::exchange(open_node_->reading, true)) Read();
  }

 private:
  /// The node that the user has opened. Each has its own thread, so that a node which does not
  /// answer cannot delay the next one.
  struct OpenNode {
    OpenNode(std::string node, const api::FleetClient& prototype)
        : name(std::move(node)), client(std::make_shared<api::FleetClient>(prototype)) {}

    std::string name;
    std::shared_ptr<api::FleetClient> client;
    bool reading = false;
    nanoseconds pause{};
    Worker worker;
  };

  void List() {
    const nanoseconds pause = data_.fleet->max_age - kStaleMargin;
    callbacks_.Send(
        worker_,
        [this, pause, client = list_client_, filter = filter_]() -> CallbackQueue::Callback {
          std::this_thread::sleep_for(pause);
          return [this, fleet = ReadFleet(*client, filter)]() mutable {
            list_pending_ = false;
            if (fleet) {
              data_.fleet = *std::move(fleet);
            } else {
              data_.fleet->error = MessageWithHint(fleet.error());
            }
          };
        });
  }

  void Read() {
    callbacks_.Send(
        open_node_->worker,
        [this, pause = std::exchange(open_node_->pause, kMinPollInterval), name = open_node_->name,
         client = open_node_->client, filter = filter_]() -> CallbackQueue::Callback {
          std::this_thread::sleep_for(pause);
          return [this, client, node = ReadNode(*client, filter, name)]() mutable {
            if (!open_node_ || open_node_->client != client) return;
            open_node_->reading = false;
            if (node) {
              data_.SetNode(*std::move(node));
            } else {
              data_.error = MessageWithHint(node.error());
            }
          };
        });
  }

  api::FleetClient prototype_client_;
  std::shared_ptr<api::FleetClient> list_client_;  // Only `worker_` uses this client.
  FleetFilter filter_;
  CallbackQueue& callbacks_;
  TopData& data_;
  bool list_pending_ = false;
  std::shared_ptr<OpenNode> open_node_;
  Worker worker_;
};

Result<FleetFilter> FilterFor(const CommonOptions& common) {
  FleetFilter filter{
      common.nodes.empty() ? "all" : Join(common.nodes, ","), Join(common.gpus, ","), {}};
  TRY(ParseHostLists({filter.hosts}));
  filter.selectors = TRY(ParseGpuOption(common));
  if (std::ranges::count(filter.selectors, Selector::By::kVisible, &Selector::by) > 0)
    return BadInput("--gpu: visible means nothing on another node");
  return filter;
}

}  // namespace

Result<std::unique_ptr<DataFeed>> OpenFleetFeed(const CommonOptions& common,
                                                CallbackQueue& callbacks, TopData& data) {
  FleetFilter filter = TRY(FilterFor(common));
  api::FleetClient client = TRY(OpenFleetClient(common));
  data.fleet = TRY(ReadFleet(client, filter));
  if (data.fleet->nodes.empty() && filter.hosts != "all")
    return Fail("no node matches " + Quoted(filter.hosts), "`gpuward nodes` lists them");
  return std::make_unique<FleetFeed>(client, std::move(filter), callbacks, data);
}

}  // namespace gpuward::cli::top
