#include "kube/volcano/matcher.h"

#include <algorithm>
#include <thread>

#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "kube/plugin/pod_listing.h"
#include "kube/volcano/hami_core.h"

namespace gpuward::kube::volcano {
namespace {

using namespace std::chrono_literals;

constexpr auto kWatchTimeout = 300ms;  // Kubelet's own watch may be a little ahead of ours.
constexpr int kMaxLists = 4;
constexpr std::string_view kNever = "18446744073709551615";

std::string NameOf(const Owner& pod) {
  return fmt::format("pod {}/{}", pod.pod_namespace, pod.pod_name);
}

Result<ContainerEdits> EditsFor(const Offer& offer, const VgpuPod& pod,
                                const VgpuRequest& request) {
  const std::vector<OfferedDevice>& devices = offer.vgpus;
  const auto offered_for = [&](const VgpuShare& share) {
    return std::ranges::find(devices, share.uuid, &OfferedDevice::id);
  };
  std::vector<VgpuShare> shares = TRY(request.shares);
  if (std::cmp_greater(request.container->limits.at(offer.volcano.count_name), shares.size()))
    return Fail(fmt::format("the container asks for more GPUs than the {} that it can be given",
                            shares.size()));
  // The limits are numbered in CUDA's order, and not in the annotation's order.
  std::ranges::sort(shares, {}, offered_for);
  ContainerEdits edits;
  for (const VgpuShare& share : shares) {
    const auto offered = offered_for(share);
    if (offered == devices.end())
      return Fail(fmt::format("the scheduler has given the container {}, which is not offered",
                              Quoted(share.uuid)));
    if (!offered->why_unhealthy.empty())
      return Fail(fmt::format("{} is unhealthy ({})", share.uuid, offered->why_unhealthy));
    edits.Add(*offered->edits);
  }
  edits.Add(TRY(LimitsFor(pod, *request.container, shares, offer.volcano)));
  return edits;
}

/// Returns the shares without those of the first `served` containers, whose lists become empty.
VgpuShares Remaining(VgpuShares shares, std::ptrdiff_t served) {
  for (std::vector<VgpuShare>& list : shares) {
    if (!list.empty() && served-- > 0) list.clear();
  }
  return shares;
}

/// Returns whether kubelet's listing agrees with the match. Kubelet does not list an init
/// container, but passes that container's IDs on to a container that it does list.
bool Confirms(const messages::PodResources& pod, const VgpuMatch& match,
              const std::string& resource) {
  std::set<std::string> held_ids;
  for (const messages::HeldDevice& device : pod.held) {
    if (device.resource != resource) continue;
    if (match.is_init && match.ids.contains(device.id)) return true;
    if (device.pod.container_name == match.container.container_name) held_ids.insert(device.id);
  }
  return held_ids == match.ids;
}

}  // namespace

Result<std::string> VgpuMatcher::Allocate(const Offer& offer, std::string_view request) {
  const auto serve_all = [&]() -> Result<std::string> {
    std::vector<ContainerEdits> all_edits;
    for (const auto& ids : TRY(messages::ReadAllocateRequest(request)))
      all_edits.push_back(TRY(Serve(offer, ids)));
    return messages::AllocateResponse(all_edits);
  };
  Result<std::string> response = serve_all();
  if (!response) ReleaseNodeLock();
  return response;
}

Result<ContainerEdits> VgpuMatcher::Serve(const Offer& offer, const std::vector<std::string>& ids) {
  const auto [pod, next] = TRY(Find(offer.volcano, ids.size()));
  const std::vector<VgpuRequest> requests = pod->VgpuRequests(offer.volcano);
  const auto match = [&](const VgpuRequest& request, std::set<std::string> matched_ids) {
    Owner container = pod->owner;
    container.container_name = request.container->name;
    return matches_.Add({std::move(container), request.container->kind != PodContainer::Kind::kApp,
                         std::move(matched_ids)});
  };
  Result<ContainerEdits> edits = EditsFor(offer, *pod, requests[next]);
  const Result<> stored =
      edits ? match(requests[next], {ids.begin(), ids.end()}) : Failure(edits.error());
  if (!stored) {
    for (const VgpuRequest& request : std::span(requests).subspan(next))
      std::ignore = match(request, {});
    Annotate(pod->owner, "failed", std::nullopt);
    return Fail(fmt::format("container {} of {}: {}", requests[next].container->name,
                            NameOf(pod->owner), stored.error().message),
                stored.error().hint);
  }
  const bool last = next + 1 == requests.size();
  const auto served =
      std::ranges::count(std::span(requests).first(next + 1), PodContainer::Kind::kApp,
                         [](const VgpuRequest& d) { return d.container->kind; });
  Annotate(pod->owner, last ? "success" : "",
           Remaining(*pod->shares, last ? std::ssize(*pod->shares) : served));
  return edits;
}

Result<VgpuMatcher::Candidate> VgpuMatcher::Find(const config::VolcanoPolicy& policy,
                                                 std::size_t count) {
  const WatchCache<VgpuPod>& cache = setup_.cluster->Pods();
  for (const auto deadline = SinceBoot() + kWatchTimeout; SinceBoot() < deadline;) {
    const WatchCache<VgpuPod>::View view = cache.Snapshot();
    const std::vector<Candidate> candidates = CandidatesAmong(view.entries, policy, count);
    if (const Candidate* admitted = BeingAdmitted(candidates, policy).value_or(nullptr))
      return *admitted;
    cache.AwaitChange(view.version, kWatchTimeout);
  }

  JitteredBackoff backoff(2s);
  Result<Pods> pods = ListPending();
  for (int lists = 1; !pods && lists < kMaxLists; ++lists) {
    std::this_thread::sleep_for(backoff.Next());
    pods = ListPending();
  }
  if (!pods) return Fail("cannot list this node's pods: " + MessageWithHint(pods.error()));
  const std::vector<Candidate> candidates = CandidatesAmong(*std::move(pods), policy, count);
  // If kubelet cannot be asked, the first candidate is a guess. `PreStart` stops a container that
  // was guessed wrongly.
  const Candidate* admitted = BeingAdmitted(candidates, policy).value_or(candidates.data());
  if (admitted) return *admitted;
  return Fail(
      fmt::format("no pod that is being admitted has been given {} vGPUs by Volcano", count),
      "a pod that asks for them needs schedulerName: volcano");
}

// The candidates are in the order in which kubelet most likely admits them: by arrival, and by age
// within one batch.
std::vector<VgpuMatcher::Candidate> VgpuMatcher::CandidatesAmong(
    Pods pods, const config::VolcanoPolicy& policy, std::size_t count) const {
  std::ranges::sort(pods, {}, [](const auto& entry) {
    return std::tie(entry.arrival, entry.item->created, entry.item->owner.pod_name);
  });
  std::vector<Candidate> candidates;
  for (const auto& [arrival, pod] : pods) {
    if (!pod->pending || pod->bind_phase != "allocating" || pod->assigned_node != setup_.node_name)
      continue;
    const std::vector<const PodContainer*> containers = pod->VgpuContainers(policy);
    const auto next = std::ranges::find_if(
        containers, [&](const PodContainer* c) { return !matches_.Has(pod->owner.id, c->name); });
    if (next != containers.end() && std::cmp_equal((*next)->limits.at(policy.count_name), count))
      candidates.push_back({pod, static_cast<std::size_t>(next - containers.begin())});
  }
  return candidates;
}

Result<const VgpuMatcher::Candidate*> VgpuMatcher::BeingAdmitted(
    const std::vector<Candidate>& candidates, const config::VolcanoPolicy& policy) const {
  const Candidate* last_known = nullptr;
  // Kubelet nearly always lists the first candidate and not the second, so two are looked up at a
  // time.
  for (std::span rest(candidates); !rest.empty();) {
    std::vector<Owner> pods;
    for (const Candidate& candidate : rest.first(std::min<std::size_t>(2, rest.size())))
      pods.push_back(candidate.pod->owner);
    for (const messages::PodResources& answer : TRY(LookUpPods(setup_.kubelet_dir, pods))) {
      if (answer.pods.empty() && last_known != nullptr) return last_known;
      // A container that was given another container's share must not take the next pod's turn too.
      const std::string& container =
          rest.front().pod->VgpuContainers(policy)[rest.front().next]->name;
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

Result<VgpuMatcher::Pods> VgpuMatcher::ListPending() {
  const DocumentValue list =
      TRY(api_.Ask("GET", setup_.cluster->PathOfPods() + UrlEscaped(",status.phase=Pending")));
  Pods pods;
  for (const DocumentValue& object : At(list, {"items"}).Items()) {
    if (auto pod = VgpuPod::From(object))
      pods.push_back({0, std::make_shared<VgpuPod>(*std::move(pod))});
  }
  return pods;
}

// An empty `phase` leaves the pod's bind phase at "allocating".
void VgpuMatcher::Annotate(const Owner& pod, std::string_view phase,
                           const std::optional<VgpuShares>& left) const {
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
  setup_.patches->Post(fmt::format("/api/v1/namespaces/{}/pods/{}", UrlEscaped(pod.pod_namespace),
                                   UrlEscaped(pod.pod_name)),
                       "a pod's bind phase", std::move(json).Finish());
  if (!phase.empty()) ReleaseNodeLock();
}

// Matching does not rely on the lock, so it does no harm to release a lock that was taken for
// another pod.
void VgpuMatcher::ReleaseNodeLock() const {
  setup_.patches->Post(NodePath(setup_.node_name), "the release of the node's lock",
                       fmt::format(R"({{"metadata":{{"annotations":{{"{}":null}}}}}})", kNodeLock));
}

Result<std::string> VgpuMatcher::PreStart(const Offer& offer, std::string_view request) {
  const std::vector<std::string> listed = TRY(messages::ReadPreStartContainerRequest(request));
  const std::set<std::string> ids(listed.begin(), listed.end());
  const std::vector<VgpuMatch> matches = matches_.With(ids);
  if (matches.empty()) TRY(CheckUnrecorded(offer.volcano, ids));
  for (const VgpuMatch& match : matches) {
    const auto pod = LookUpPods(setup_.kubelet_dir, {&match.container, 1});
    if (!pod)
      return Fail("cannot check which share the container was given: " +
                  MessageWithHint(pod.error()));
    if (!Confirms(pod->front(), match, offer.volcano.count_name)) {
      Annotate(match.container, "failed", std::nullopt);
      return Fail(fmt::format("the container was given the share of {} by mistake",
                              NameOf(match.container)),
                  "delete this pod");
    }
  }
  return "";
}

// Checks IDs that have no match, because kubelet got its stored answer from Volcano's own plugin or
// before a reboot.
Result<> VgpuMatcher::CheckUnrecorded(const config::VolcanoPolicy& policy,
                                      const std::set<std::string>& ids) const {
  const WatchCache<VgpuPod>& cache = setup_.cluster->Pods();
  cache.AwaitChange(0, 5s);
  const WatchCache<VgpuPod>::View view = cache.Snapshot();
  for (const messages::HeldDevice& device : TRY(ListAllPods(setup_.kubelet_dir)).held) {
    const auto served = [&](const WatchCache<VgpuPod>::Entry& entry) {
      const VgpuPod& pod = *entry.item;
      return pod.owner.pod_name == device.pod.pod_name &&
             pod.owner.pod_namespace == device.pod.pod_namespace && pod.bind_phase == "success" &&
             !matches_.Has(pod.owner.id, device.pod.container_name);
    };
    if (device.resource == policy.count_name && ids.contains(device.id) &&
        std::ranges::any_of(view.entries, served))
      return {};
  }
  return Fail("cannot confirm that the container was given its own share", "delete this pod");
}

void VgpuMatcher::ReleaseAbandonedLock() {
  std::map<std::string, bool> before = std::exchange(allocating_, {});
  for (const auto& [arrival, pod] : setup_.cluster->Pods().Snapshot().entries) {
    const auto known = before.extract(pod->owner.id);
    if (pod->bind_phase != "allocating") continue;
    allocating_[pod->owner.id] = pod->rejected;
    if (pod->rejected && !(known && known.mapped())) Annotate(pod->owner, "failed", std::nullopt);
  }
  // The pods that remain in `before` are gone. Those that were not rejected were deleted before
  // kubelet admitted them.
  if (std::ranges::any_of(before, [](const auto& entry) { return !entry.second; }))
    ReleaseNodeLock();
}

void VgpuMatcher::Sweep(const config::VolcanoPolicy& policy) {
  setup_.cluster->Pods().AwaitChange(0, 1s);
  const WatchCache<VgpuPod>::View view = setup_.cluster->Pods().Snapshot();
  if (view.version == 0 || !view.problem.empty()) return;
  std::set<std::string> uids;
  for (const auto& [arrival, pod] : view.entries) {
    if (pod->rejected) continue;
    uids.insert(pod->owner.id);
    // The pod's patch may still have been in the queue when this program last exited.
    const auto served = [&, &uid = pod->owner.id](const PodContainer* c) {
      return matches_.WasServed(uid, c->name);
    };
    const std::vector<const PodContainer*> containers = pod->VgpuContainers(policy);
    if (pod->bind_phase == "allocating" && pod->shares && !containers.empty() &&
        std::ranges::all_of(containers, served))
      Annotate(pod->owner, "success", Remaining(*pod->shares, std::ssize(*pod->shares)));
  }
  // A force-deleted pod keeps running for a while, and keeps its log folder for that time.
  for (const std::string& folder : ListDirectory(setup_.pod_logs))
    uids.insert(folder.substr(folder.rfind('_') + 1));
  matches_.KeepOnly(uids);
  SweepDirectories(policy, uids);
}

}  // namespace gpuward::kube::volcano
