// The handlers that describe the fleet from the nodes' last reports, without asking any node.

#include <algorithm>

#include "api/fleet_documents.h"
#include "api/map_document.h"
#include "api/node_diff_document.h"
#include "base/text/strings.h"
#include "control/node_text.h"
#include "export/notification_targets.h"
#include "export/prometheus_text.h"
#include "model/catalogue/catalogue.h"
#include "model/holders.h"
#include "model/selector.h"
#include "net/http/gzip.h"
#include "notify/notifier.h"
#include "server/routes/handlers.h"
#include "wire/fleet/node_diff.h"

namespace gpuward::server::routes {
namespace {

/// Calls its argument once for each node.
using ForEachNode = std::function<void(const std::function<void(const NodeEntry&, NodeView)>&)>;

/// Returns an awaitable that runs `render` on the background thread. `render` sees the nodes as
/// they were when this function was called, and without what the caller may not see.
auto RenderOffLoop(const ServerRequest& request, bool with_gpus,
                   std::function<net::HttpResponse(const ForEachNode&)> render) {
  NodeRegistry& registry = request.services.registry;
  const auto entries = std::make_shared<std::vector<std::shared_ptr<const NodeEntry>>>();
  entries->reserve(registry.All().size());
  for (const auto& [name, entry] : registry.All()) entries->push_back(entry);
  return request.services.background.Run([entries, with_gpus, liveness = registry.Replicas(),
                                          duplicates = registry.AllDuplicateUuids(),
                                          sees_user_names = request.SeesUserNames(),
                                          render = std::move(render)] {
    return render([&, now = std::chrono::system_clock::now()](const auto& each) {
      for (const auto& entry : *entries) {
        if (entry->spec.removed) continue;
        NodeView view = BuildNodeView(*entry, liveness, now, with_gpus);
        if (duplicates.contains(view.name)) view.duplicate_uuids = duplicates.at(view.name);
        if (!sees_user_names) RemoveUserNames(view.summary);
        each(*entry, std::move(view));
      }
    });
  });
}

template <typename Enum>
Result<std::vector<Enum>> ParseChoices(const ServerRequest& request, std::string_view name) {
  const std::string text = Lower(request.parameters.Text(name).value_or(""));
  std::vector<Enum> chosen;
  for (const std::string_view word :
       text.empty() ? std::vector<std::string_view>() : Split(text, ','))
    chosen.push_back(TRY(api::ParseChoice<Enum>(name, Trim(word))));
  return chosen;
}

struct NodeFilter {
  bool HasModel(const GpuSummary& gpu) const {
    return GlobMatches("*" + model + "*", gpu.identity.name);
  }

  /// Returns how many of the node's free GPUs are of the model that was asked for.
  int CountFree(const NodeEntry& entry, const NodeView& node) const {
    if (model.empty() || node.free == 0) return node.free;
    return static_cast<int>(
        std::ranges::count_if(entry.status.summary.gpus, [&](const GpuSummary& gpu) {
          return gpu.allocation == Allocation::kUnallocated && HasModel(gpu);
        }));
  }

  bool Admits(const NodeEntry& entry, const NodeView& node) const {
    const auto has_model = [&](const GpuSummary& gpu) { return HasModel(gpu); };
    const auto is_in = [&](NodeState state) {
      return state == node.state || (state == NodeState::kDrained && IsDrained(DrainOf(node)));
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

/// A comparison that silently left out a mistyped name would look like a clean result.
Result<> CheckNodesExist(const NodeRegistry& registry, const HostList& hosts) {
  for (const std::string& name : hosts.Names()) {
    if (!registry.Find(name))
      return Fail(ErrorCode::kUnknownNode, "there is no node " + Quoted(name));
  }
  return {};
}

/// Sums over all nodes. Health, allocation and readings count only the connected nodes.
struct FleetTotals {
  explicit FleetTotals(const ForEachNode& for_each_node) {
    for_each_node([&](const NodeEntry& entry, const NodeView& node) {
      ++nodes[static_cast<std::size_t>(node.state)];
      simulated += static_cast<int>(node.summary.simulated);
      gpus += node.gpus;
      missing += node.missing;
      free += node.free;
      for (const Repair& repair : entry.status.summary.repairs)
        ++repairs[static_cast<std::size_t>(repair.step)];
      if (node.IsConnected()) {
        unreported += node.gpus - static_cast<int>(entry.status.summary.gpus.size());
        const HealthReason* worst = WorstFinding(node.summary.findings);
        ++node_health[static_cast<std::size_t>(worst ? worst->severity : Health::kOk)];
        for (const JobActivity& job : entry.status.summary.jobs) {
          for (const DiagnosisCode code : job.raised) ++diagnosed_jobs[{job.id, code}];
        }
      } else {
        unseen += node.gpus;
      }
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

  /// Reports the mean utilization and the other metrics' sums. Skips a metric that no GPU has.
  void EachReading(const std::function<void(Metric, double)>& each) const {
    for (const auto& [metric, sum, count] : readings) {
      if (count > 0) each(metric, metric == Metric::kUtilization ? sum / count : sum);
    }
  }

  std::array<int, kEnumNames<NodeState>.size()> nodes{};
  std::array<int, kEnumNames<Health>.size()> health{};
  std::array<int, kEnumNames<Health>.size()> node_health{};
  std::array<int, kEnumNames<Allocation>.size()> allocation{};
  std::array<int, kEnumNames<RepairStep>.size()> repairs{};
  std::map<std::pair<std::string, DiagnosisCode>, int> diagnosed_jobs;  // Counts each job's nodes.
  int simulated = 0;
  int gpus = 0;
  int missing = 0;
  int free = 0;
  int unseen = 0;
  int unreported = 0;
  std::array<std::tuple<Metric, double, int>, 4> readings{{{Metric::kUtilization, 0, 0},
                                                           {Metric::kMemoryUsed, 0, 0},
                                                           {Metric::kMemoryTotal, 0, 0},
                                                           {Metric::kPower, 0, 0}}};
};

net::HttpResponse RenderSummary(const ForEachNode& for_each_node) {
  const FleetTotals totals(for_each_node);
  JsonWriter json;
  const auto by_word = [&](std::string_view key, const auto& words, const auto& counts) {
    json.Key(key).Object([&] {
      for (std::size_t i = 0; i < words.size(); ++i) json.Field(words[i], counts[i]);
    });
  };
  json.Object([&] {
    by_word("nodes", kEnumNames<NodeState>, totals.nodes);
    json.Field("simulated_nodes", totals.simulated);
    json.Field("expected_gpus", totals.gpus);
    json.Field("missing_gpus", totals.missing);
    json.Field("free_gpus", totals.free);
    json.Field("unseen_gpus", totals.unseen);
    json.Field("unreported_gpus", totals.unreported);
    by_word("health", kEnumNames<Health>, totals.health);
    by_word("node_health", kEnumNames<Health>, totals.node_health);
    by_word("allocation", kEnumNames<Allocation>, totals.allocation);
    json.Key("metrics").Object([&] {
      totals.EachReading(
          [&](Metric metric, double value) { json.Field(InfoOf(metric).key, value); });
    });
  });
  return api::JsonResponse(std::move(json).Finish());
}

net::HttpResponse RenderMetrics(const ForEachNode& for_each_node,
                                std::span<const NotificationTarget> targets,
                                const BreakerStatus& breaker) {
  const FleetTotals totals(for_each_node);
  exporter::PrometheusTextSink sink(exporter::TextFormat::kPrometheus);
  const auto family = [&](std::string_view name, std::string_view help) {
    sink.StartFamily({fmt::format("gpuward_fleet_{}", name), exporter::MetricType::kGauge, help});
  };
  const auto single = [&](std::string_view name, std::string_view help, double value) {
    family(name, help);
    sink.AddSample({}, value);
  };
  const auto by_state = [&](std::string_view name, std::string_view help, const auto& states,
                            const auto& counts) {
    family(name, help);
    for (std::size_t i = 0; i < states.size(); ++i)
      sink.AddSample(exporter::LabelSet().With("state", states[i]), counts[i]);
  };
  by_state("nodes", "Nodes in each state.", kEnumNames<NodeState>, totals.nodes);
  single("simulated_nodes", "Nodes whose GPUs are simulated.", totals.simulated);
  single("expected_gpus", "GPUs that the nodes have had, or are declared to have.", totals.gpus);
  single("missing_gpus", "Expected GPUs that their node does not have.", totals.missing);
  single("free_gpus", "Unallocated GPUs on nodes that are up.", totals.free);
  single("unseen_gpus", "Expected GPUs on nodes that are down or unknown.", totals.unseen);
  single("unreported_gpus", "Declared GPUs that their connected node has never reported.",
         totals.unreported);
  by_state("gpu_health", "Connected nodes' GPUs in each state of health.", kEnumNames<Health>,
           totals.health);
  by_state("node_health",
           "Connected nodes in each state of their own health, apart from their GPUs.",
           kEnumNames<Health>, totals.node_health);
  by_state("gpu_allocation", "Connected nodes' GPUs in each state of allocation.",
           kEnumNames<Allocation>, totals.allocation);
  family("repairs", "GPUs whose latest repair is at each step, or has ended in each way.");
  for (const RepairStep step : kAllValues<RepairStep>)
    sink.AddSample(exporter::LabelSet().Add("step", EnumName(step)),
                   totals.repairs[static_cast<std::size_t>(step)]);
  const auto count = [&](std::string_view name, std::string_view help, const auto& nodes) {
    single(name, help, static_cast<double>(nodes.size()));
  };
  single("breaker_stopped", "1 while the breaker has stopped all repair.",
         breaker.stopped_at ? 1 : 0);
  count("breaker_nodes_in_repair", "Nodes that are in repair.", breaker.in_repair);
  single("breaker_max_in_repair", "How many nodes may be in repair.", breaker.max_in_repair);
  count("breaker_nodes_waiting", "Nodes whose repairs wait for the breaker.", breaker.waiting);
  count("breaker_nodes_recently_failed", "Nodes that have had a new fault in the last 10 minutes.",
        breaker.recently_failed);
  single("breaker_stop_at_failures", "How many recently failed nodes stop all repair.",
         breaker.stop_at_failures);
  family("job_diagnosis_nodes",
         "The nodes of a running job that is stuck or has a straggler, as the code says.");
  for (const auto& [job, nodes] : totals.diagnosed_jobs)
    sink.AddSample(exporter::LabelSet().Add("job_id", job.first).Add("code", EnumName(job.second)),
                   nodes);
  totals.EachReading([&](Metric metric, double value) {
    single(InfoOf(metric).key,
           metric == Metric::kUtilization ? "The mean over connected nodes' GPUs."
                                          : "The sum over connected nodes' GPUs.",
           value);
  });
  exporter::WriteNotificationTargets(sink, targets);
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = std::make_shared<std::string>(std::move(sink).Finish())};
}

// A target has the address from which its node connects. A node that could choose the address could
// make Prometheus record another machine's series under the node's name.
net::HttpResponse RenderTargets(const ForEachNode& for_each_node) {
  std::vector<std::pair<std::string, NodeView>> targets;
  for_each_node([&](const NodeEntry& entry, NodeView node) {
    const std::string& listen = node.summary.listen;
    const auto port = ParseInteger(listen.substr(listen.rfind(':') + 1));
    if (entry.spec.revoked_at || port < 1 || port > UINT16_MAX) return;
    std::string target = net::ServerAddress{node.address, static_cast<std::uint16_t>(*port)}.Text();
    if (listen.starts_with(':') || listen == target)
      targets.emplace_back(std::move(target), std::move(node));
  });
  JsonWriter json;
  json.Objects(targets, [&](const auto& target) {
    json.Key("targets").Array(std::array{target.first},
                              [&](const std::string& text) { json.Value(text); });
    json.Key("labels").Object([&] {
      json.Field("node", target.second.name);
      json.Field("__meta_gpuward_state", EnumName(target.second.state));
      json.Field("__meta_gpuward_model", target.second.model);
    });
  });
  return api::JsonResponse(std::move(json).Finish());
}

}  // namespace

AsyncResponse OneNode(const ServerRequest& request) {
  const auto entry = co_await Try(request.NodeInPath());
  const wire::ApiReply reply{.nodes = {request.View(*entry, true)}};
  co_return api::EncodedOrJson(request.encoded, reply,
                               [&] { return api::NodesJson(reply.nodes, true); });
}

AsyncResponse Nodes(const ServerRequest& request) {
  NodeFilter filter{.hosts = co_await Try(request.Hosts()),
                    .states = {},
                    .healths = {},
                    .model = request.parameters.Text("model").value_or(""),
                    .free = 0};
  filter.states = co_await Try(ParseChoices<NodeState>(request, "state"));
  filter.healths = co_await Try(ParseChoices<Health>(request, "health"));
  filter.free = (co_await Try(request.parameters.Integer("free", 0, INT32_MAX))).value_or(0);
  const bool with_gpus = co_await Try(request.parameters.Flag("gpus"));
  co_return co_await RenderOffLoop(
      request, with_gpus,
      [filter, with_gpus, encoded = request.encoded](const ForEachNode& for_each_node) {
        wire::ApiReply reply;
        for_each_node([&](const NodeEntry& entry, NodeView node) {
          node.free = filter.CountFree(entry, node);
          if (filter.Admits(entry, node)) reply.nodes.push_back(std::move(node));
        });
        return api::EncodedOrJson(encoded, reply,
                                  [&] { return api::NodesJson(reply.nodes, with_gpus); });
      });
}

AsyncResponse Differences(const ServerRequest& request) {
  const std::optional<HostList> hosts = co_await Try(request.Hosts());
  if (const Result<> known =
          hosts ? CheckNodesExist(request.services.registry, *hosts) : Result<>();
      !known)
    co_return Failure(known.error());
  co_return co_await RenderOffLoop(
      request, true, [hosts, encoded = request.encoded](const ForEachNode& for_each_node) {
        std::vector<NodeView> nodes;
        for_each_node([&](const NodeEntry&, NodeView node) {
          if (!hosts || hosts->Covers(node.name)) nodes.push_back(std::move(node));
        });
        if (hosts && nodes.empty()) {
          return api::ProblemResponse(
              {ErrorCode::kUnknownNode,
               "no node matches " + Quoted(gpuward::Join(hosts->Globs(), ","))});
        }
        const NodeDiff diff = DiffNodes(nodes);
        return encoded ? api::EncodedResponse(wire::EncodeNodeDiff(diff))
                       : api::JsonResponse(api::NodeDiffJson(diff));
      });
}

AsyncResponse Map(const ServerRequest& request) {
  co_return co_await RenderOffLoop(
      request, false,
      [gzip = request.gzip,
       with_user_names = request.SeesUserNames()](const ForEachNode& for_each_node) {
        JsonWriter json;
        json.Object([&] {
          json.Key("nodes").Array(std::array{for_each_node}, [&](const ForEachNode& all) {
            all([&](const NodeEntry& entry, const NodeView& node) {
              api::WriteMapNode(json, node, entry.status.summary, with_user_names);
            });
          });
        });
        std::string text = std::move(json).Finish();
        net::HttpResponse response = api::JsonResponse(gzip ? net::Gzip(text) : std::move(text));
        if (gzip) response.headers = "Cache-Control: no-store\r\nContent-Encoding: gzip\r\n";
        return response;
      });
}

AsyncResponse Summary(const ServerRequest& request) {
  co_return co_await RenderOffLoop(request, false, RenderSummary);
}
AsyncResponse Metrics(const ServerRequest& request) {
  const RouteServices& services = request.services;
  co_return co_await RenderOffLoop(
      request, false,
      [targets = services.notifier.Targets(), breaker = services.breaker.LastStatus()](
          const ForEachNode& nodes) { return RenderMetrics(nodes, targets, breaker); });
}
AsyncResponse Targets(const ServerRequest& request) {
  co_return co_await RenderOffLoop(request, false, RenderTargets);
}

}  // namespace gpuward::server::routes
