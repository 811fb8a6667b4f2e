#include <algorithm>
#include <ctime>
#include <thread>
#include <utility>

#include "api/fleet_client.h"
#include "api/fleet_shapes.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "cli/top/feed.h"
#include "config/fleet_access.h"
#include "model/host_list.h"
#include "model/selector.h"
#include "wire/snapshot/codec.h"

namespace gpuward::cli::top {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr nanoseconds kShortestPause = 1s;
constexpr nanoseconds kLongestPause = 30s;
constexpr nanoseconds kGrace = 4s;
// The pause is this many times what the last list cost, which spares the server too.
constexpr int kThrift = 300;

struct Query {
  std::string hosts;
  std::string gpus;  // Empty for all.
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
}

Result<Fleet> ReadFleet(api::FleetClient& client, const Query& query) {
  const nanoseconds before = ThreadTime();
  Fleet fleet{
      TRY(client.Ask("GET", api::kNodesRoute, {{"node", query.hosts}, {"gpus", "true"}})).nodes};
  if (!query.gpus.empty()) {
    for (NodeView& node : fleet.nodes) NarrowReport(node, query.selectors);
  }
  fleet.read_at = SinceBoot();
  // For a few nodes the cost is that of a handshake, which does not come again.
  const nanoseconds cost = fleet.nodes.size() < 64 ? 0s : ThreadTime() - before;
  fleet.max_age = kGrace + std::clamp(cost * kThrift, kShortestPause, kLongestPause);
  return fleet;
}

Result<Node> ReadNode(api::FleetClient& client, const Query& query, const std::string& name) {
  api::Parameters parameters;
  if (!query.gpus.empty()) parameters.emplace_back("gpu", query.gpus);
  const auto bytes = client.Call("GET", api::RouteOf(name, "gpus"), parameters);
  if (!bytes) return Failure(bytes.error());
  auto node = wire::Decode(*bytes);
  if (!node) return Failure(node.error());
  MoveToClock(*node, SinceBoot());
  node->max_age = std::max(node->max_age, kShortestPause + kGrace);
  return *std::move(node);
}

class FleetFeed : public Feed {
 public:
  FleetFeed(const api::FleetClient& client, Query query, Inbox& inbox, Scene& scene)
      : pattern_(client),
        lister_(std::make_shared<api::FleetClient>(client)),
        query_(std::move(query)),
        inbox_(inbox),
        scene_(scene) {}

  void Supply(const View& view) override {
    if (!std::exchange(listing_, true)) List();
    if (view.open_node != (visit_ ? visit_->name : "")) {
      scene_.node.reset();
      scene_.trouble.clear();
      scene_.history = {};
      visit_ = view.open_node.empty() ? nullptr : std::make_shared<Visit>(view.open_node, pattern_);
    }
    if (visit_ && !std::exchange(visit_->reading, true)) Read();
  }

 private:
  /// With a thread of its own, so that a node that does not answer does not hold up the next.
  struct Visit {
    Visit(std::string node, const api::FleetClient& pattern)
        : name(std::move(node)), client(std::make_shared<api::FleetClient>(pattern)) {}

    std::string name;
    std::shared_ptr<api::FleetClient> client;
    bool reading = false;
    nanoseconds pause{};
    Worker worker;
  };

  void List() {
    const nanoseconds pause = scene_.fleet->max_age - kGrace;
    inbox_.Send(worker_, [this, pause, client = lister_, query = query_]() -> Inbox::Delivery {
      std::this_thread::sleep_for(pause);
      return [this, fleet = ReadFleet(*client, query)]() mutable {
        listing_ = false;
        if (fleet) {
          scene_.fleet = *std::move(fleet);
        } else {
          scene_.fleet->trouble = OneLine(fleet.error());
        }
      };
    });
  }

  void Read() {
    inbox_.Send(visit_->worker,
                [this, pause = std::exchange(visit_->pause, kShortestPause), name = visit_->name,
                 client = visit_->client, query = query_]() -> Inbox::Delivery {
                  std::this_thread::sleep_for(pause);
                  return [this, client, node = ReadNode(*client, query, name)]() mutable {
                    if (!visit_ || visit_->client != client) return;
                    visit_->reading = false;
                    if (node) {
                      scene_.Take(*std::move(node));
                    } else {
                      scene_.trouble = OneLine(node.error());
                    }
                  };
                });
  }

  api::FleetClient pattern_;
  std::shared_ptr<api::FleetClient> lister_;  // The worker's alone.
  Query query_;
  Inbox& inbox_;
  Scene& scene_;
  bool listing_ = false;
  std::shared_ptr<Visit> visit_;
  Worker worker_;
};

Result<Query> QueryFor(const Invocation& invocation) {
  Query query{invocation.nodes.empty() ? "all" : Join(invocation.nodes, ","),
              Join(invocation.gpus, ","),
              {}};
  if (const auto hosts = HostList::Parse(query.hosts); !hosts)
    return BadInput("the host list: " + hosts.error().message,
                    "write it like gpu[01-16],gpu20, or all");
  const auto selectors = ParseSelectors(invocation.gpus.empty() ? "all" : query.gpus);
  if (!selectors)
    return BadInput("--gpu: " + selectors.error().message, std::string(kSelectorForms));
  if (std::ranges::count(*selectors, Selector::By::kVisible, &Selector::by) > 0)
    return BadInput("--gpu: visible means nothing on another node");
  query.selectors = *selectors;
  return query;
}

}  // namespace

Result<std::unique_ptr<Feed>> OpenFleetFeed(const Invocation& invocation, Inbox& inbox,
                                            Scene& scene) {
  Query query = TRY(QueryFor(invocation));
  const config::FleetAccess access = TRY(config::FindFleet(TRY(config::Load(invocation.flags))));
  api::FleetClient client =
      TRY(api::FleetClient::Open(access.servers, access.token, access.authorities));
  scene.fleet = TRY(ReadFleet(client, query));
  if (scene.fleet->nodes.empty() && query.hosts != "all")
    return Fail("no node matches " + Quoted(query.hosts), "`gpuward nodes` lists them");
  return std::make_unique<FleetFeed>(client, std::move(query), inbox, scene);
}

}  // namespace gpuward::cli::top
