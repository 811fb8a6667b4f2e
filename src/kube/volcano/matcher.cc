#include "kube/volcano/matcher.h"

#include <algorithm>
#include <thread>

#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "kube/plugin/kubelet.h"
#include "kube/volcano/hook.h"

namespace gpuward::kube::volcano {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeForWatch = 300ms;  // Kubelet's own watch may be a little ahead of ours.
constexpr int kMaxLists = 4;
constexpr std::string_view kNever = "18446744073709551615";

std::string NameOf(const Owner& pod) {
  return fmt::format("pod {}/{}", pod.pod_namespace, pod.pod_name);
}

Result<Grant> GrantFor(const Offer& offer, const Pod& pod, const Demand& demand) {
  const std::vector<Lot>& lots = offer.vgpus;
  const auto lot_of = [&](const Share& share) {
    return std::ranges::find(lots, share.uuid, &Lot::id);
  };
  std::vector<Share> shares = TRY(demand.shares);
  if (std::cmp_greater(demand.container->limits.at(offer.volcano.count_name), shares.size()))
    return Fail(
        fmt::format("it asks for more GPUs than the {} that it can be given", shares.size()));
  std::ranges::sort(shares, {}, lot_of);  // Limits go by CUDA's order, and not by the annotation's.
  Grant grant;
  for (const Share& share : shares) {
    const auto lot = lot_of(share);
    if (lot == lots.end())
      return Fail(
          fmt::format("the scheduler has given it {}, which is not offered", Quoted(share.uuid)));
    if (!lot->trouble.empty())
      return Fail(fmt::format("{} is unhealthy ({})", share.uuid, lot->trouble));
    grant.Add(*lot->grant);
  }
  grant.Add(TRY(LimitsFor(pod, *demand.container, shares, offer.volcano)));
  return grant;
}

/// Less those of the first `served` containers. Each leaves its place, empty.
Shares Remaining(Shares shares, std::ptrdiff_t served) {
  for (std::vector<Share>& list : shares) {
    if (!list.empty() && served-- > 0) list.clear();
  }
  return shares;
}

/// Kubelet does not list an init container, but passes its IDs on to one that it does.
bool Confirms(const messages::PodResources& pod, const Match& match, const std::string& resource) {
  std::set<std::string> its;
  for (const messages::HeldDevice& device : pod.held) {
    if (device.resource != resource) continue;
    if (match.is_init && match.ids.contains(device.id)) return true;
    if (device.pod.container_name == match.container.container_name) its.insert(device.id);
  }
  return its == match.ids;
}

}  // namespace

Result<std::string> Matcher::Allocate(const Offer& offer, std::string_view request) {
  const auto serve_all = [&]() -> Result<std::string> {
    std::vector<Grant> grants;
    for (const auto& ids : TRY(messages::ReadAllocateRequest(request)))
      grants.push_back(TRY(Serve(offer, ids)));
    return messages::AllocateResponse(grants);
  };
  Result<std::string> response = serve_all();
  if (!response) ReleaseNodeLock();
  return response;
}

Result<Grant> Matcher::Serve(const Offer& offer, const std::vector<std::string>& ids) {
  const auto [pod, next] = TRY(Find(offer.volcano, ids.size()));
  const std::vector<Demand> demands = pod->Demands(offer.volcano);
  const auto match = [&](const Demand& demand, std::set<std::string> its_ids) {
    Owner container = pod->owner;
    container.container_name = demand.container->name;
    return ledger_.Add({std::move(container), demand.container->kind != Container::Kind::kApp,
                        std::move(its_ids)});
  };
  Result<Grant> grant = GrantFor(offer, *pod, demands[next]);
  const Result<> noted =
      grant ? match(demands[next], {ids.begin(), ids.end()}) : Failure(grant.error());
  if (!noted) {
    for (const Demand& demand : std::span(demands).subspan(next)) std::ignore = match(demand, {});
    Annotate(pod->owner, "failed", std::nullopt);
    return Fail(fmt::format("container {} of {}: {}", demands[next].container->name,
                            NameOf(pod->owner), noted.error().message),
                noted.error().hint);
  }
  const bool last = next + 1 == demands.size();
  const auto served = std::ranges::count(std::span(demands).first(next + 1), Container::Kind::kApp,
                                         [](const Demand& d) { return d.container->kind; });
  Annotate(pod->owner, last ? "success" : "",
           Remaining(*pod->shares, last ? std::ssize(*pod->shares) : served));
  return grant;
}

Result<Matcher::Candidate> Matcher::Find(const config::VolcanoPolicy& policy, std::size_t count) {
  const Mirror<Pod>& mirror = setup_.cluster->Pods();
  for (const auto deadline = SinceBoot() + kTimeForWatch; SinceBoot() < deadline;) {
    const Mirror<Pod>::View view = mirror.Look();
    const std::vector<Candidate> candidates = CandidatesAmong(view.entries, policy, count);
    if (const Candidate* meant = BeingAdmitted(candidates, policy).value_or(nullptr)) return *meant;
    mirror.AwaitChange(view.version, kTimeForWatch);
  }

  Backoff backoff(2s);
  Result<Pods> pods = ListPending();
  for (int lists = 1; !pods && lists < kMaxLists; ++lists) {
    std::this_thread::sleep_for(backoff.Next());
    pods = ListPending();
  }
  if (!pods) return Fail("cannot list this node's pods: " + OneLine(pods.error()));
  const std::vector<Candidate> candidates = CandidatesAmong(*std::move(pods), policy, count);
  // If kubelet cannot be asked, it guesses. A wrong guess never starts.
  const Candidate* meant = BeingAdmitted(candidates, policy).value_or(candidates.data());
  if (meant) return *meant;
  return Fail(
      fmt::format("no pod that is being admitted has been given {} vGPUs by Volcano", count),
      "a pod that asks for them needs schedulerName: volcano");
}

// In the order in which kubelet most likely takes them: as they came, and in one batch by age.
std::vector<Matcher::Candidate> Matcher::CandidatesAmong(Pods pods,
                                                         const config::VolcanoPolicy& policy,
                                                         std::size_t count) const {
  std::ranges::sort(pods, {}, [](const auto& entry) {
    return std::tie(entry.arrival, entry.item->created, entry.item->owner.pod_name);
  });
  std::vector<Candidate> candidates;
  for (const auto& [arrival, pod] : pods) {
    if (!pod->pending || pod->bind_phase != "allocating" || pod->assigned_node != setup_.node_name)
      continue;
    const std::vector<const Container*> askers = pod->Askers(policy);
    const auto next = std::ranges::find_if(
        askers, [&](const Container* c) { return !ledger_.Has(pod->owner.id, c->name); });
    if (next != askers.end() && std::cmp_equal((*next)->limits.at(policy.count_name), count))
      candidates.push_back({pod, static_cast<std::size_t>(next - askers.begin())});
  }
  return candidates;
}

Result<const Matcher::Candidate*> Matcher::BeingAdmitted(
    const std::vector<Candidate>& candidates, const config::VolcanoPolicy& policy) const {
  const Candidate* last_known = nullptr;
  // Nearly always the first is known and the second is not, so they are asked for in twos.
  for (std::span rest(candidates); !rest.empty();) {
    std::vector<Owner> pods;
    for (const Candidate& candidate : rest.first(std::min<std::size_t>(2, rest.size())))
      pods.push_back(candidate.pod->owner);
    for (const messages::PodResources& answer : TRY(LookUpPods(setup_.kubelet_dir, pods))) {
      if (answer.pods.empty() && last_known != nullptr) return last_known;
      // One that has been answered with another's share must not take the next pod's turn too.
      const std::string& container = rest.front().pod->Askers(policy)[rest.front().next]->name;
      const bool answered =
          std::ranges::any_of(answer.held, [&](const messages::HeldDevice& device) {
            return device.resource == policy.count_name && device.pod.container_name == container;
          });
      if (!answer.pods.empty() && !answered) last_known = &rest.front();
      rest = rest.subspan(1);
    }
  }
  return last_known;
}

Result<Matcher::Pods> Matcher::ListPending() {
  const Yaml list =
      TRY(api_.Ask("GET", setup_.cluster->PathOfPods() + Escaped(",status.phase=Pending")));
  Pods pods;
  for (const Yaml& object : At(list, {"items"}).Items()) {
    if (auto pod = Pod::From(object)) pods.push_back({0, std::make_shared<Pod>(*std::move(pod))});
  }
  return pods;
}

// An empty `phase` leaves it at "allocating".
void Matcher::Annotate(const Owner& pod, std::string_view phase,
                       const std::optional<Shares>& left) const {
  JsonWriter json;
  json.Object([&] {
    json.Key("metadata").Object([&] {
      json.Field("uid", pod.id);
      json.Key("annotations").Object([&] {
        if (left) json.Field(kToAllocate, EncodeShares(*left));
        if (phase.empty()) return;
        json.Field(kBindPhase, phase);
        json.Field(kAssignedTime, kNever);
      });
    });
  });
  setup_.outbox->Post(fmt::format("/api/v1/namespaces/{}/pods/{}", Escaped(pod.pod_namespace),
                                  Escaped(pod.pod_name)),
                      "a pod's bind phase", std::move(json).Finish());
  if (!phase.empty()) ReleaseNodeLock();
}

// Matching does not rely on the lock, so it does no harm to release the one of another pod.
void Matcher::ReleaseNodeLock() const {
  setup_.outbox->Post(NodePath(setup_.node_name), "the release of the node's lock",
                      fmt::format(R"({{"metadata":{{"annotations":{{"{}":null}}}}}})", kNodeLock));
}

Result<std::string> Matcher::PreStart(const Offer& offer, std::string_view request) {
  const std::vector<std::string> listed = TRY(messages::ReadPreStartContainerRequest(request));
  const std::set<std::string> ids(listed.begin(), listed.end());
  const std::vector<Match> matches = ledger_.With(ids);
  if (matches.empty()) TRY(CheckUnrecorded(offer.volcano, ids));
  for (const Match& match : matches) {
    const auto pod = LookUpPods(setup_.kubelet_dir, {&match.container, 1});
    if (!pod) return Fail("cannot check whose share it has: " + OneLine(pod.error()));
    if (!Confirms(pod->front(), match, offer.volcano.count_name)) {
      Annotate(match.container, "failed", std::nullopt);
      return Fail(fmt::format("it was given the share of {} by mistake", NameOf(match.container)),
                  "delete this pod");
    }
  }
  return "";
}

// The answer that kubelet has kept is Volcano's own plugin's, or is from before a reboot.
Result<> Matcher::CheckUnrecorded(const config::VolcanoPolicy& policy,
                                  const std::set<std::string>& ids) const {
  const Mirror<Pod>& mirror = setup_.cluster->Pods();
  mirror.AwaitChange(0, 5s);
  const Mirror<Pod>::View view = mirror.Look();
  for (const messages::HeldDevice& device : TRY(ListAllPods(setup_.kubelet_dir)).held) {
    const auto served = [&](const Mirror<Pod>::Entry& entry) {
      const Pod& pod = *entry.item;
      return pod.owner.pod_name == device.pod.pod_name &&
             pod.owner.pod_namespace == device.pod.pod_namespace && pod.bind_phase == "success" &&
             !ledger_.Has(pod.owner.id, device.pod.container_name);
    };
    if (device.resource == policy.count_name && ids.contains(device.id) &&
        std::ranges::any_of(view.entries, served))
      return {};
  }
  return Fail("nothing shows that it has its own share", "delete this pod");
}

void Matcher::ReleaseAbandonedLock() {
  std::map<std::string, bool> before = std::exchange(allocating_, {});
  for (const auto& [arrival, pod] : setup_.cluster->Pods().Look().entries) {
    const auto known = before.extract(pod->owner.id);
    if (pod->bind_phase != "allocating") continue;
    allocating_[pod->owner.id] = pod->rejected;
    if (pod->rejected && !(known && known.mapped())) Annotate(pod->owner, "failed", std::nullopt);
  }
  // These were deleted before kubelet came to them.
  if (std::ranges::any_of(before, [](const auto& entry) { return !entry.second; }))
    ReleaseNodeLock();
}

void Matcher::Sweep(const config::VolcanoPolicy& policy) {
  setup_.cluster->Pods().AwaitChange(0, 1s);
  const Mirror<Pod>::View view = setup_.cluster->Pods().Look();
  if (view.version == 0 || !view.trouble.empty()) return;
  std::set<std::string> uids;
  for (const auto& [arrival, pod] : view.entries) {
    if (pod->rejected) continue;
    uids.insert(pod->owner.id);
    // Its patch was still in the outbox when this program last ended.
    const auto served = [&, &uid = pod->owner.id](const Container* c) {
      return ledger_.WasServed(uid, c->name);
    };
    const std::vector<const Container*> askers = pod->Askers(policy);
    if (pod->bind_phase == "allocating" && pod->shares && !askers.empty() &&
        std::ranges::all_of(askers, served))
      Annotate(pod->owner, "success", Remaining(*pod->shares, std::ssize(*pod->shares)));
  }
  // A pod that was deleted by force runs on for a while, and keeps its logs for as long.
  for (const std::string& folder : ListDirectory(setup_.pod_logs))
    uids.insert(folder.substr(folder.rfind('_') + 1));
  ledger_.KeepOnly(uids);
  SweepDirectories(policy, uids);
}

}  // namespace gpuward::kube::volcano
