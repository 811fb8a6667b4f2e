#include "kube/daemon.h"

#include "api/shapes.h"
#include "base/log.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "kube/status.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kTick = 200ms;
constexpr auto kTimeBetweenListings = 900ms;
constexpr auto kTimeToSendLastList = 1s;

}  // namespace

Daemon::Daemon(net::EventLoop& loop, const Arguments& arguments, std::unique_ptr<Settings> settings,
               const std::string& runtime_dir, bool has_api)
    : loop_(loop),
      node_name_(Lower(settings->Current().node_name)),
      kubelet_dir_(settings->Current().policy.kube.kubelet_dir),
      pod_logs_(Under(settings->Current().sysroot, "/var/log/pods")),
      planning_(loop),
      listing_(loop),
      registering_(loop),
      reporting_(loop),
      plan_(std::make_shared<Plan>(Plan{"it is starting"})),
      tick_(loop, [this] { Tick(); }) {
  const std::string& kubeconfig = arguments.kubeconfig;
  if (has_api) reporter_ = std::make_shared<Reporter>(kubeconfig, node_name_);
  if (has_api) gpu_operator_.emplace(loop, kubeconfig, node_name_, runtime_dir);
  std::shared_ptr<volcano::Cluster> cluster;
  if (arguments.volcano) {
    cluster = std::make_shared<volcano::Cluster>(kubeconfig, node_name_,
                                                 arguments.volcano_device_config.empty(),
                                                 arguments.volcano_node_config.empty());
    volcano_.emplace(loop, volcano::Matcher::Setup{kubeconfig, node_name_, kubelet_dir_, pod_logs_,
                                                   runtime_dir + "/vgpu-matches.json", cluster,
                                                   Outbox::Start(kubeconfig)});
  }
  std::shared_ptr<dra::Book> book;
  if (arguments.dra) {
    book = std::make_shared<dra::Book>(
        config::StateDirectory(settings->Current()) + "/kube-claims.json", BootId());
    dra_.emplace(loop, kubeconfig, node_name_, kubelet_dir_, book);
  }
  planner_ = std::make_shared<Planner>(std::move(settings), runtime_dir, cluster, book);
  tick_.After(0s);
}

void Daemon::Serve(Fd listener) {
  net::HttpHandlers handlers{
      .answer = [this](const net::Request& request) { return Respond(request); },
      .refuse = [](auto... problem) { return api::Problem(problem...); }};
  servers_.push_back(
      std::make_unique<net::HttpServer>(loop_, std::move(listener), std::move(handlers)));
}

void Daemon::Tick() {
  tick_.After(kTick);
  ListPods();
  MakePlan();
  Maintain();
}

void Daemon::ListPods() {
  if (listing_.Waiting() > 0 || SinceBoot() < pods_due_) return;
  pods_due_ = SinceBoot() + kTimeBetweenListings;
  listing_.Fetch(
      [directory = kubelet_dir_, logs = pod_logs_, last = pods_] {
        return kube::ListPods(directory, logs, last ? *last : PodListing());
      },
      [this, begun = SinceBoot()](PodListing listing) {
        // With memory counted in devices, the list can be megabytes.
        if (listing.trouble.empty())
          pods_due_ = std::max(pods_due_, begun + std::min<std::chrono::nanoseconds>(
                                                      50 * (SinceBoot() - begun), 10s));
        if (!std::exchange(pods_, std::make_shared<PodListing>(std::move(listing)))) MakePlan();
      });
}

void Daemon::MakePlan() {
  if (!pods_ || planning_.Waiting() > 0) return;
  planning_.Fetch([planner = planner_, pods = pods_] { return planner->Step(*pods); },
                  [this](std::shared_ptr<const Plan> plan) {
                    if (plan) Adopt(std::move(plan));
                  });
}

void Daemon::Adopt(std::shared_ptr<const Plan> plan) {
  if (!plan->waiting_for.empty() && plan->waiting_for != plan_->waiting_for)
    LogInfo("waiting: {}", plan->waiting_for);
  for (const NodeEvent& event : plan->events) {
    Log(event.is_warning ? LogLevel::kWarning : LogLevel::kInfo, event.message);
    if (reporter_ && events_.size() < Reporter::kMaxWaitingEvents) events_.push_back(event);
  }
  plan_ = std::move(plan);
  for (const auto& [name, resource] : plan_->offer.resources) {
    Served& served = served_[name];
    served.ends_at.reset();
    if (!served.endpoint)
      served.endpoint = std::make_shared<Endpoint>(
          loop_, registering_, kubelet_dir_, name,
          [this](auto... call) { return volcano_->Answer(std::move(call)...); });
  }
  for (auto& [name, served] : served_) {
    served.endpoint->Update({plan_, &plan_->offer});
    if (plan_->offer.resources.contains(name) || served.ends_at) continue;
    LogInfo("{} is no longer offered", name);
    served.ends_at = SinceBoot() + kTimeToSendLastList;
  }
  Maintain();
  Report();
  if (volcano_) volcano_->Adopt(*plan_);
  if (dra_ && plan_->waiting_for.empty()) dra_->Adopt({plan_, &plan_->offer});
}

void Daemon::Maintain() {
  std::erase_if(served_, [](const auto& entry) {
    return entry.second.ends_at && SinceBoot() >= *entry.second.ends_at;
  });
  for (const auto& [name, served] : served_) {
    if (!served.ends_at) served.endpoint->Maintain();
  }
}

void Daemon::Report() {
  if (!reporter_ || reporting_.Waiting() > 0) return;
  reporting_.Fetch(
      [reporter = reporter_, plan = plan_, events = std::exchange(events_, {})] {
        return reporter->Sync(plan->report, events);
      },
      [this](std::string trouble) { api_trouble_ = std::move(trouble); });
}

net::Response Daemon::Respond(const net::Request& request) const {
  Status status{
      .node_name = node_name_,
      .plan = *plan_,
      .troubles = {api_trouble_, volcano_ ? volcano_->Trouble() : "", dra_ ? dra_->Trouble() : ""}};
  if (gpu_operator_) status.troubles.push_back(gpu_operator_->Trouble());
  std::erase(status.troubles, "");
  if (dra_ && !dra_->WhyUnregistered().empty())
    status.unregistered[std::string(kDraResource)] = dra_->WhyUnregistered();
  for (const auto& [name, served] : served_) {
    const std::string& trouble = served.endpoint->Trouble();
    if (!served.ends_at && !served.endpoint->IsRegistered())
      status.unregistered[name] = trouble.empty() ? "kubelet has yet to call" : trouble;
  }
  return AnswerStatus(request, status);
}

}  // namespace gpuward::kube
