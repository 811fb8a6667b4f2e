#include "kube/daemon.h"

#include "api/response.h"
#include "base/log.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "kube/status.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kTick = 200ms;
constexpr auto kListingInterval = 900ms;
constexpr auto kTimeToSendLastList = 1s;

}  // namespace

PluginDaemon::PluginDaemon(net::EventLoop& loop, const KubeArguments& arguments,
                           std::unique_ptr<LiveConfig> live_config, const std::string& runtime_dir,
                           bool has_api)
    : loop_(loop),
      node_name_(Lower(live_config->Current().node_name)),
      kubelet_dir_(live_config->Current().policy.kube.kubelet_dir),
      pod_logs_(PathUnder(live_config->Current().sysroot, "/var/log/pods")),
      planning_(loop),
      listing_(loop),
      registering_(loop),
      reporting_(loop),
      plan_(std::make_shared<NodePlan>(NodePlan{"gpuward kube is starting"})),
      tick_(loop, [this] { Tick(); }) {
  const std::string& kubeconfig = arguments.kubeconfig;
  if (has_api) reporter_ = std::make_shared<NodeReporter>(kubeconfig, node_name_);
  if (has_api) {
    const NodeWatch node = WatchNode(kubeconfig, node_name_);
    gpu_operator_.emplace(loop, node, runtime_dir);
    drain_.emplace(loop, node, kubeconfig, node_name_, runtime_dir);
  }
  std::shared_ptr<volcano::ClusterCache> cluster;
  if (arguments.volcano) {
    cluster = std::make_shared<volcano::ClusterCache>(kubeconfig, node_name_,
                                                      arguments.volcano_device_config.empty(),
                                                      arguments.volcano_node_config.empty());
    volcano_.emplace(loop,
                     volcano::VgpuMatcher::Setup{kubeconfig, node_name_, kubelet_dir_, pod_logs_,
                                                 runtime_dir + "/vgpu-matches.json", cluster,
                                                 PatchQueue::Start(kubeconfig)});
  }
  std::shared_ptr<dra::PreparedClaims> prepared_claims;
  if (arguments.dra) {
    prepared_claims = std::make_shared<dra::PreparedClaims>(
        config::StateDirectory(live_config->Current()) + "/kube-claims.json", BootId());
    dra_.emplace(loop, kubeconfig, node_name_, kubelet_dir_, prepared_claims);
  }
  if (has_api) pod_service_.emplace(loop, kubeconfig, node_name_);
  std::unique_ptr<PodLookups> pod_lookups;
  if (has_api)
    pod_lookups = std::make_unique<PodLookups>(PodLookups::FetchFromApiServer(kubeconfig));
  planner_ = std::make_shared<NodePlanner>(std::move(live_config), runtime_dir, cluster,
                                           prepared_claims, std::move(pod_lookups));
  tick_.After(0s);
}

void PluginDaemon::Serve(Fd listener) {
  net::HttpHandlers handlers{
      .answer = [this](const net::HttpRequest& request) { return Respond(request); },
      .refuse = [](auto... problem) { return api::ProblemResponse(problem...); }};
  servers_.push_back(
      std::make_unique<net::HttpServer>(loop_, std::move(listener), std::move(handlers)));
}

void PluginDaemon::Tick() {
  tick_.After(kTick);
  ListPods();
  MakePlan();
  Maintain();
}

void PluginDaemon::ListPods() {
  if (listing_.Waiting() > 0 || SinceBoot() < pods_due_) return;
  pods_due_ = SinceBoot() + kListingInterval;
  listing_.Fetch(
      [directory = kubelet_dir_, logs = pod_logs_, last = pods_] {
        return kube::ListPods(directory, logs, last ? *last : PodListing());
      },
      [this, begun = SinceBoot()](PodListing listing) {
        // Where memory is counted in device IDs, the list can be megabytes long, so a slow listing
        // is repeated less often.
        if (listing.problem.empty())
          pods_due_ = std::max(pods_due_, begun + std::min<std::chrono::nanoseconds>(
                                                      50 * (SinceBoot() - begun), 10s));
        if (!std::exchange(pods_, std::make_shared<PodListing>(std::move(listing)))) MakePlan();
        if (drain_) drain_->OnPodsListed(pods_);
      });
}

void PluginDaemon::MakePlan() {
  if (!pods_ || planning_.Waiting() > 0) return;
  planning_.Fetch([planner = planner_, pods = pods_] { return planner->Step(*pods); },
                  [this](std::shared_ptr<const NodePlan> plan) {
                    if (plan) Adopt(std::move(plan));
                  });
}

void PluginDaemon::Adopt(std::shared_ptr<const NodePlan> plan) {
  if (!plan->waiting_for.empty() && plan->waiting_for != plan_->waiting_for)
    LogInfo("nothing is offered yet: {}", plan->waiting_for);
  for (const NodeEvent& event : plan->events) {
    Log(event.is_warning ? LogLevel::kWarning : LogLevel::kInfo, event.message);
    if (reporter_ && events_.size() < NodeReporter::kMaxWaitingEvents) events_.push_back(event);
  }
  plan_ = std::move(plan);
  for (const auto& [name, resource] : plan_->offer.resources) {
    ServedResource& served = served_[name];
    served.closes_at.reset();
    if (!served.server)
      served.server = std::make_shared<DevicePluginServer>(
          loop_, registering_, kubelet_dir_, name,
          [this](auto... call) { return volcano_->Answer(std::move(call)...); });
  }
  for (auto& [name, served] : served_) {
    served.server->Update({plan_, &plan_->offer});
    if (plan_->offer.resources.contains(name) || served.closes_at) continue;
    LogInfo("{} is no longer offered", name);
    served.closes_at = SinceBoot() + kTimeToSendLastList;
  }
  Maintain();
  Report();
  if (volcano_) volcano_->Adopt(*plan_);
  if (dra_ && plan_->waiting_for.empty()) dra_->Adopt({plan_, &plan_->offer});
  if (pod_service_) pod_service_->CheckRights(plan_->enforces_shares_by_eviction);
}

void PluginDaemon::Maintain() {
  std::erase_if(served_, [](const auto& entry) {
    return entry.second.closes_at && SinceBoot() >= *entry.second.closes_at;
  });
  for (const auto& [name, served] : served_) {
    if (!served.closes_at) served.server->Maintain();
  }
}

void PluginDaemon::Report() {
  if (!reporter_ || reporting_.Waiting() > 0) return;
  reporting_.Fetch(
      [reporter = reporter_, plan = plan_, events = std::exchange(events_, {})] {
        return reporter->Sync(plan->report, events);
      },
      [this](std::string problem) { api_problem_ = std::move(problem); });
}

net::HttpResponse PluginDaemon::Respond(const net::HttpRequest& request) {
  if (PodService::Handles(request)) {
    return pod_service_
               ? pod_service_->Respond(request)
               : api::ProblemResponse(
                     {ErrorCode::kFailed, "gpuward kube has no credentials for the API server"});
  }
  PluginStatus status{
      .node_name = node_name_,
      .plan = *plan_,
      .problems = {api_problem_, volcano_ ? volcano_->Problem() : "", dra_ ? dra_->Problem() : ""}};
  if (drain_) status.problems.push_back(drain_->Problem());
  if (gpu_operator_) status.problems.push_back(gpu_operator_->Problem());
  if (pod_service_) status.problems.push_back(pod_service_->Problem());
  std::erase(status.problems, "");
  if (dra_ && !dra_->WhyUnregistered().empty())
    status.unregistered[std::string(kDraResource)] = dra_->WhyUnregistered();
  for (const auto& [name, served] : served_) {
    const std::string& problem = served.server->Problem();
    if (!served.closes_at && !served.server->IsRegistered())
      status.unregistered[name] = problem.empty() ? "kubelet has not connected yet" : problem;
  }
  return AnswerStatus(request, status);
}

}  // namespace gpuward::kube
