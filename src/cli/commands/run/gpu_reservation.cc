#include "cli/commands/run/gpu_reservation.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/system/process.h"
#include "base/text/quantity.h"
#include "base/text/strings.h"
#include "cli/commands/run/node_reader.h"
#include "cli/commands/run/process_tree.h"
#include "cli/render/terminal.h"
#include "cli/render/units.h"
#include "config/hold_names.h"
#include "host/abstract_socket.h"
#include "host/users.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

/// The first caller in the queue looks this often. Each place further back adds as much again.
constexpr auto kPollInterval = 100ms;
constexpr auto kMaxPollInterval = 3000ms;
/// How often a caller without --wait chooses again after another caller was faster.
constexpr int kMaxLostRaces = 5;

Result<GpuRequest> ParseRequest(const RunOptions& options) {
  // A pod's host name is the pod's name, unless the pod sets another.
  GpuRequest request{
      .count = static_cast<std::size_t>(options.gpus),
      .batch_job = OwnBatchJob(),
      .pod_name = GetEnvironmentVariable("KUBERNETES_SERVICE_HOST") ? HostName() : ""};
  if (options.free_memory.empty()) return request;
  const Result<Quantity> size = ParseQuantity(options.free_memory);
  if (!size || size->unit != "bytes" || size->value <= 0) {
    return BadInput(fmt::format("--free-memory: {} is not a size", Quoted(options.free_memory)),
                    "write a number above 0 with its unit, like 20GiB or 500MB");
  }
  request.free_memory_bytes = size->value;
  return request;
}

std::string DescribeRequest(const GpuRequest& request) {
  return fmt::format(
      "{} GPU{}{}", request.count, request.count == 1 ? "" : "s",
      request.free_memory_bytes ? " with " + ShowBytes(*request.free_memory_bytes) + " free" : "");
}

library::ProcessEnvironment OwnEnvironment() {
  return library::ProcessEnvironment::OfThisProcess(std::getenv("GPUWARD_SYSROOT"));
}

std::optional<Obstacle> ObstacleInHold(const Node& node, const std::string& uuid) {
  const auto holder = FindAbstractListener(config::HoldName(config::DeviceKey(node, uuid)));
  if (!holder) return std::nullopt;
  if (holder->pid == 0) return Obstacle{"held by another run"};
  if (IsAncestor(holder->pid)) {
    return Obstacle{"held by the run that started this one", true,
                    "leave out --gpus, because the outer run has already chosen the GPUs"};
  }
  const bool names_user = holder->uid && node.processes_shown == ProcessVisibility::kAll;
  return Obstacle{fmt::format("held by run {}{}", holder->pid,
                              names_user ? " of " + UserName(*holder->uid) : "")};
}

/// A job's or pod's own callers have a queue of their own. An outsider that came earlier waits for
/// that job to end, so the job must not wait for the outsider.
std::string QueueKey(const Node& node, const Candidate& candidate) {
  return (candidate.is_callers_own ? "own/" : "") +
         config::DeviceKey(node, candidate.device.Uuid());
}

/// What one caller can have at one moment. It points into the `Node`.
struct Survey {
  std::vector<Candidate> candidates;
  std::vector<std::string> wanted = {};  ///< The keys of the devices to queue for.
  std::size_t callers_ahead = 0;
  bool all_are_queued_for = true;  ///< Earlier callers are waiting for each of those devices.
};

Result<Survey> SurveyDevices(const Node& node, std::span<const Selector> selectors,
                             const GpuRequest& request, const QueueTicket& ticket) {
  // The queue is read before the holds, because a caller takes its hold before it leaves the queue.
  const std::vector<QueueEntry> queue = TRY(ticket.ReadEarlierEntries());
  Survey survey{FindCandidates(node, selectors, request, OwnEnvironment())};
  std::vector<std::string> not_reporting;
  for (Candidate& candidate : survey.candidates) {
    if (!candidate.CouldServe()) continue;
    if (auto held = ObstacleInHold(node, candidate.device.Uuid())) candidate.obstacle = held;
    if (!candidate.CouldServe()) continue;
    const std::string& key = survey.wanted.emplace_back(QueueKey(node, candidate));
    if (!IsReporting(*candidate.device.gpu)) not_reporting.push_back(key);
    const bool is_queued_for = CountCallersAhead(queue, ticket.Place(), {&key, 1}) > 0;
    survey.all_are_queued_for &= is_queued_for;
    if (is_queued_for && !candidate.obstacle) candidate.obstacle = {"kept for an earlier run"};
  }
  survey.callers_ahead = CountCallersAhead(queue, ticket.Place(), survey.wanted);
  // A request that needs a GPU which may never report again must not keep others off the rest.
  if (survey.wanted.size() - not_reporting.size() < request.count)
    survey.wanted = std::move(not_reporting);
  return survey;
}

std::string DescribeWait(const Survey& survey) {
  if (survey.callers_ahead == 0 || !survey.all_are_queued_for)
    return DescribeCandidates(survey.candidates);
  return fmt::format("{} earlier {} waiting", survey.callers_ahead,
                     survey.callers_ahead == 1 ? "run is" : "runs are");
}

Failure CannotBeMet(const Node& node, const Survey& survey, const GpuRequest& request) {
  const std::string problem = "cannot get " + DescribeRequest(request);
  if (node.gpus.empty()) return Fail(problem + ": there is no GPU here", "run `gpuward doctor`");
  if (survey.candidates.empty()) {
    return Fail(problem + ": this process may use none of the selected GPUs",
                "check --gpu, variables such as CUDA_VISIBLE_DEVICES, and which GPUs this job or "
                "container was given");
  }
  return Fail(fmt::format("{}, even by waiting, from these ({})", problem,
                          DescribeCandidates(survey.candidates)),
              AdviseOnRequest(node, survey.candidates));
}

}  // namespace

Result<GpuReservation> GpuReservation::Make(GpuSelection& selection, const RunOptions& options) {
  const GpuRequest request = TRY(ParseRequest(options));
  NodeReader reader(selection.Agent(), options.wait);
  const std::string queue = config::QueuePrefix(TRY(reader.Read(false)));
  TRY(selection.Read());  // This resolves the selectors.
  GpuReservation reservation;
  QueueTicket& ticket = reservation.ticket_.emplace(queue);
  TRY(ticket.BeginTurn());

  std::string last_said;
  int lost_races = 0;
  // Waiting needs only the latest snapshot. Taking needs the turn and a new round, because an older
  // round could miss a program that has just started.
  for (bool has_turn = true;;) {
    const Node node = TRY(reader.Read(has_turn));
    const Survey survey = TRY(SurveyDevices(node, selection.Selectors(), request, ticket));
    if (!CanEverBeMet(survey.candidates, request)) return CannotBeMet(node, survey, request);
    const std::vector<DeviceRef> chosen = ChooseDevices(node, survey.candidates, request);
    if (!chosen.empty() && !has_turn) {
      TRY(ticket.BeginTurn());
      has_turn = true;
      continue;
    }
    if (!chosen.empty()) {
      if (TRY(reservation.Hold(node, chosen))) break;
      if (++lost_races < kMaxLostRaces) continue;
    }

    const std::string why =
        chosen.empty() ? DescribeWait(survey) : NameDevices(chosen) + ": held by another program";
    if (!options.wait) {
      return Fail(fmt::format("cannot get {} now ({})", DescribeRequest(request), why),
                  "pass --wait to join the queue");
    }
    TRY(ticket.WaitFor(survey.wanted));
    has_turn = false;
    if (std::exchange(last_said, why) != why)
      Warn(fmt::format("waiting for {} ({})", DescribeRequest(request), why));
    std::this_thread::sleep_for(
        std::min(kPollInterval * static_cast<int>(1 + survey.callers_ahead), kMaxPollInterval));
  }
  if (!last_said.empty()) Warn("starting on " + reservation.names_);
  return reservation;
}

Result<bool> GpuReservation::Hold(const Node& node, const std::vector<DeviceRef>& devices) {
  std::vector<std::string> keys;
  keys.reserve(devices.size());
  for (const DeviceRef device : devices) keys.push_back(config::DeviceKey(node, device.Uuid()));
  hold_ = TRY(GpuHold::Take(keys));
  if (!hold_) return false;
  for (const DeviceRef device : devices) uuids_.push_back(device.Uuid());
  names_ = NameDevices(devices);
  variables_ = VariablesFor(node, devices, OwnEnvironment());
  return true;
}

void GpuReservation::PassToThisProcess() const {
  if (hold_) hold_->TieToThisProcess();
  for (const auto& [name, value] : variables_)
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
}

}  // namespace gpuward::cli
