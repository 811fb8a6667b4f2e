// What is said of the whole fleet.

#include <algorithm>

#include "api/fleet_shapes.h"
#include "base/text/strings.h"
#include "model/catalogue/catalogue.h"
#include "model/selector.h"
#include "net/http/gzip.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

using Visit = std::function<void(const std::function<void(const NodeEntry&, NodeView)>&)>;

/// For `co_await`. `render` runs off the loop, and visits the nodes as they were at this call.
auto Render(const Call& call, bool with_gpus, std::function<net::Response(const Visit&)> render) {
  NodeRegistry& registry = call.services.registry;
  const auto members = std::make_shared<std::vector<std::shared_ptr<const NodeEntry>>>();
  members->reserve(registry.All().size());
  for (const auto& [name, entry] : registry.All()) members->push_back(entry);
  return call.services.rendering.Run(
      [members, with_gpus, liveness = registry.TheLiveness(), render = std::move(render)] {
        return render([&, now = std::chrono::system_clock::now()](const auto& each) {
          for (const auto& entry : *members) {
            if (!entry->spec.removed) each(*entry, ViewOf(*entry, liveness, now, with_gpus));
          }
        });
      });
}

template <typename Enum>
RouteResult<std::vector<Enum>> ChosenWords(const Call& call, std::string_view name) {
  const std::string text = Lower(call.arguments.Text(name).value_or(""));
  std::vector<Enum> chosen;
  for (const std::string_view word :
       text.empty() ? std::vector<std::string_view>() : Split(text, ',')) {
    const auto value = FromWord<Enum>(Trim(word));
    if (!value)
      return Refusal(400, "bad_parameter",
                     fmt::format("{}: {} is none of {}", name, Quoted(word),
                                 gpuward::Join(kWords<Enum>, ", ")));
    chosen.push_back(*value);
  }
  return chosen;
}

struct NodeFilter {
  bool Admits(const NodeEntry& entry, const NodeView& node) const {
    const auto has_model = [&](const GpuSummary& gpu) {
      return GlobMatches("*" + model + "*", gpu.identity.name);
    };
    const auto is_in = [&](NodeState state) {
      return state == node.state || (state == NodeState::kDrained && node.drained);
    };
    return (!hosts || hosts->Covers(node.name)) &&
           (states.empty() || std::ranges::any_of(states, is_in)) &&
           (healths.empty() || (node.health && std::ranges::count(healths, *node.health) > 0)) &&
           (model.empty() || std::ranges::any_of(entry.status.summary.gpus, has_model)) &&
           node.free >= free;
  }

  std::optional<HostList> hosts;
  std::vector<NodeState> states;
  std::vector<Health> healths;
  std::string model;
  std::int64_t free;
};

/// Health and readings are of connected nodes alone.
struct Totals {
  explicit Totals(const Visit& visit) {
    visit([&](const NodeEntry& entry, const NodeView& node) {
      ++nodes[static_cast<std::size_t>(node.state)];
      simulated += static_cast<int>(node.summary.simulated);
      gpus += node.gpus;
      missing += node.missing;
      free += node.free;
      if (!node.IsConnected()) unseen += node.gpus;
      for (const GpuSummary& gpu :
           node.IsConnected() ? entry.status.summary.gpus : std::span<const GpuSummary>())
        Add(gpu);
    });
  }

  void Add(const GpuSummary& gpu) {
    ++health[static_cast<std::size_t>(gpu.health)];
    ++allocation[static_cast<std::size_t>(gpu.allocation)];
    for (auto& [metric, sum, count] : readings) {
      sum += gpu[metric].value_or(0);
      count += static_cast<int>(gpu[metric].has_value());
    }
  }

  /// A mean for a ratio, and otherwise a sum. Only for those that some GPU has.
  void EachReading(const std::function<void(Metric, double)>& each) const {
    for (const auto& [metric, sum, count] : readings) {
      if (count > 0) each(metric, metric == Metric::kUtilization ? sum / count : sum);
    }
  }

  std::array<int, kWords<NodeState>.size()> nodes{};
  std::array<int, kWords<Health>.size()> health{};
  std::array<int, kWords<Allocation>.size()> allocation{};
  int simulated = 0;
  int gpus = 0;
  int missing = 0;
  int free = 0;
  int unseen = 0;
  std::array<std::tuple<Metric, double, int>, 4> readings{{{Metric::kUtilization, 0, 0},
                                                           {Metric::kMemoryUsed, 0, 0},
                                                           {Metric::kMemoryTotal, 0, 0},
                                                           {Metric::kPower, 0, 0}}};
};

net::Response SummaryOf(const Visit& visit) {
  const Totals totals(visit);
  JsonWriter json;
  const auto by_word = [&](std::string_view key, const auto& words, const auto& counts) {
    json.Key(key).Object([&] {
      for (std::size_t i = 0; i < words.size(); ++i) json.Field(words[i], counts[i]);
    });
  };
  json.Object([&] {
    by_word("nodes", kWords<NodeState>, totals.nodes);
    json.Field("simulated_nodes", totals.simulated);
    json.Field("expected_gpus", totals.gpus);
    json.Field("missing_gpus", totals.missing);
    json.Field("free_gpus", totals.free);
    json.Field("unseen_gpus", totals.unseen);
    by_word("health", kWords<Health>, totals.health);
    by_word("allocation", kWords<Allocation>, totals.allocation);
    json.Key("metrics").Object([&] {
      totals.EachReading(
          [&](Metric metric, double value) { json.Field(InfoOf(metric).key, value); });
    });
  });
  return api::JsonResponse(std::move(json).Finish());
}

net::Response MetricsOf(const Visit& visit) {
  const Totals totals(visit);
  std::string page;
  const auto family = [&](std::string_view name, std::string_view help) {
    page +=
        fmt::format("# HELP gpuward_fleet_{0} {1}\n# TYPE gpuward_fleet_{0} gauge\n", name, help);
  };
  const auto single = [&](std::string_view name, std::string_view help, double value) {
    family(name, help);
    page += fmt::format("gpuward_fleet_{} ", name);
    AppendNumber(page, value);
    page += '\n';
  };
  const auto by_state = [&](std::string_view name, std::string_view help, const auto& words,
                            const auto& counts) {
    family(name, help);
    for (std::size_t i = 0; i < words.size(); ++i)
      page += fmt::format("gpuward_fleet_{}{{state=\"{}\"}} {}\n", name, words[i], counts[i]);
  };
  by_state("nodes", "Nodes in each state.", kWords<NodeState>, totals.nodes);
  single("simulated_nodes", "Nodes whose GPUs are simulated.", totals.simulated);
  single("expected_gpus", "GPUs that the nodes have had, or are declared to have.", totals.gpus);
  single("missing_gpus", "Expected GPUs that their node does not have.", totals.missing);
  single("free_gpus", "Unallocated GPUs on nodes that are up.", totals.free);
  single("unseen_gpus", "Expected GPUs on nodes that are down or unknown.", totals.unseen);
  by_state("gpu_health", "Connected nodes' GPUs in each state of health.", kWords<Health>,
           totals.health);
  by_state("gpu_allocation", "Connected nodes' GPUs in each state of allocation.",
           kWords<Allocation>, totals.allocation);
  totals.EachReading([&](Metric metric, double value) {
    single(InfoOf(metric).key,
           metric == Metric::kUtilization ? "The mean over connected nodes' GPUs."
                                          : "The sum over connected nodes' GPUs.",
           value);
  });
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = std::make_shared<std::string>(std::move(page))};
}

// The address is the one that the node connects from. If it could name one, it could have
// Prometheus take another machine's series for its own.
net::Response TargetsOf(const Visit& visit) {
  std::vector<std::pair<std::string, NodeView>> targets;
  visit([&](const NodeEntry& entry, NodeView node) {
    const std::string& listen = node.summary.listen;
    const auto port = ParseInteger(listen.substr(listen.rfind(':') + 1));
    if (entry.spec.revoked_at || port < 1 || port > UINT16_MAX) return;
    std::string target = net::Endpoint{node.address, static_cast<std::uint16_t>(*port)}.Text();
    if (listen.starts_with(':') || listen == target)
      targets.emplace_back(std::move(target), std::move(node));
  });
  JsonWriter json;
  json.Objects(targets, [&](const auto& target) {
    json.Key("targets").Array(std::array{target.first},
                              [&](const std::string& text) { json.Value(text); });
    json.Key("labels").Object([&] {
      json.Field("node", target.second.name);
      json.Field("__meta_gpuward_state", Word(target.second.state));
      json.Field("__meta_gpuward_model", target.second.model);
    });
  });
  return api::JsonResponse(std::move(json).Finish());
}

}  // namespace

Answering OneNode(const Call& call) {
  const auto entry = co_await OrRefuse(call.TheNode());
  const wire::ApiReply answers{.nodes = {call.View(*entry, true)}};
  co_return api::Present(call.encoded, answers,
                         [&] { return api::NodesJson(answers.nodes, true); });
}

Answering Nodes(const Call& call) {
  NodeFilter filter{.hosts = co_await OrRefuse(call.Hosts()),
                    .states = {},
                    .healths = {},
                    .model = call.arguments.Text("model").value_or(""),
                    .free = 0};
  filter.states = co_await OrRefuse(ChosenWords<NodeState>(call, "state"));
  filter.healths = co_await OrRefuse(ChosenWords<Health>(call, "health"));
  filter.free = (co_await OrRefuse(call.arguments.Integer("free", 0, INT32_MAX))).value_or(0);
  const bool with_gpus = co_await OrRefuse(call.arguments.Flag("gpus"));
  co_return co_await Render(
      call, with_gpus, [filter, with_gpus, encoded = call.encoded](const Visit& visit) {
        wire::ApiReply answers;
        visit([&](const NodeEntry& entry, NodeView node) {
          if (filter.Admits(entry, node)) answers.nodes.push_back(std::move(node));
        });
        return api::Present(encoded, answers,
                            [&] { return api::NodesJson(answers.nodes, with_gpus); });
      });
}

Answering Map(const Call& call) {
  co_return co_await Render(call, false, [gzip = call.gzip](const Visit& visit) {
    JsonWriter json;
    json.Object([&] {
      json.Key("nodes").Array(std::array{visit}, [&](const Visit& all) {
        all([&](const NodeEntry& entry, const NodeView& node) {
          api::WriteMapNode(json, node, entry.status.summary.gpus);
        });
      });
    });
    std::string text = std::move(json).Finish();
    net::Response response = api::JsonResponse(gzip ? net::Gzip(text) : std::move(text));
    if (gzip) response.headers = "Cache-Control: no-store\r\nContent-Encoding: gzip\r\n";
    return response;
  });
}

Answering Summary(const Call& call) { co_return co_await Render(call, false, SummaryOf); }
Answering Metrics(const Call& call) { co_return co_await Render(call, false, MetricsOf); }
Answering Targets(const Call& call) { co_return co_await Render(call, false, TargetsOf); }

}  // namespace gpuward::server::routes
