#include "kube/dra/slice_publisher.h"

#include <algorithm>

#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "net/tls/certificates.h"

namespace gpuward::kube::dra {
namespace {

constexpr std::string_view kSlices = "/apis/resource.k8s.io/v1/resourceslices";
constexpr std::string_view kContentAnnotation = "gpuward.io/content";
constexpr std::size_t kMaxDevices = 128;  // The limit is for one slice.

}  // namespace

std::optional<ResourceSlicePublisher::Slice> ResourceSlicePublisher::Slice::From(
    const DocumentValue& object) {
  const DocumentValue& metadata = At(object, {"metadata"});
  return Slice{At(metadata, {"name"}).text, At(metadata, {"resourceVersion"}).text,
               At(metadata, {"annotations", kContentAnnotation}).text,
               ParseInteger(At(object, {"spec", "pool", "generation"}).text).value_or(0)};
}

ResourceSlicePublisher::ResourceSlicePublisher(const std::string& kubeconfig, std::string node_name)
    : api_(kubeconfig),
      node_name_(std::move(node_name)),
      slices_(WatchCache<Slice>::Start(
          kubeconfig, fmt::format("{}?fieldSelector={}", kSlices,
                                  UrlEscaped(fmt::format("spec.nodeName={},spec.driver={}",
                                                         node_name_, kDraDriver))))) {}

std::string ResourceSlicePublisher::Sync(const Offer& offer) {
  const WatchCache<Slice>::View view = slices_->Snapshot();
  if (!view.problem.empty() && view.version == 0)
    return "cannot watch the ResourceSlices: " + view.problem;
  if (view.version == 0 || SinceBoot() < retry_at_) return problem_;

  std::vector<std::string_view> devices;
  for (const auto& [name, device] : offer.dra) {
    if (!device.description.empty()) devices.push_back(device.description);
  }
  Pool pool{devices, (devices.size() + kMaxDevices - 1) / kMaxDevices,
            net::Sha256(Join(devices, "")).substr(0, 16)};
  const auto current = [&](const WatchCache<Slice>::Entry& entry) {
    return entry.item->content_hash == pool.content_hash &&
           entry.item->generation == view.entries.front().item->generation;
  };
  const Result<> written =
      view.entries.size() == pool.slice_count && std::ranges::all_of(view.entries, current)
          ? Result<>()
          : Write(std::move(pool), view);
  if (written) backoff_.Reset();
  retry_at_ = SinceBoot() + (written ? std::chrono::milliseconds() : backoff_.Next());
  // A conflict means only that the watch was behind, and the next try will have caught up.
  const bool raced =
      !written &&
      (written.error().system_code == EEXIST || written.error().system_code == ENOENT) &&
      ++conflicts_ < 3;
  if (written) conflicts_ = 0;
  return problem_ = written || raced
                        ? ""
                        : "cannot publish the ResourceSlices: " + MessageWithHint(written.error());
}

Result<> ResourceSlicePublisher::Write(Pool pool, const WatchCache<Slice>::View& view) {
  std::map<std::string, std::string> versions;
  for (const auto& [arrival, slice] : view.entries) {
    versions[slice->name] = slice->version;
    generation_ = std::max(generation_, slice->generation);
  }
  pool.generation = ++generation_;
  pool.node_uid = At(TRY(api_.ReadNode(node_name_)), {"metadata", "uid"}).text;
  // If one slice is refused, the others are still written, so that their unhealthy devices are
  // withdrawn.
  Result<> outcome;
  const auto note = [&](const Result<DocumentValue>& answer) {
    if (outcome && !answer) outcome = Failure(answer.error());
  };
  for (std::size_t number = 0; number < pool.slice_count; ++number) {
    const auto old = versions.extract(NameOf(number));
    note(old ? api_.Ask("PUT", fmt::format("{}/{}", kSlices, UrlEscaped(old.key())), kJson,
                        JsonOf(pool, number, old.mapped()))
             : api_.Ask("POST", kSlices, kJson, JsonOf(pool, number, "")));
  }
  for (const auto& [name, version] : versions)
    note(api_.Ask("DELETE", fmt::format("{}/{}", kSlices, UrlEscaped(name))));
  return outcome;
}

std::string ResourceSlicePublisher::JsonOf(const Pool& pool, std::size_t number,
                                           const std::string& version) const {
  const auto rest = std::span(pool.devices).subspan(number * kMaxDevices);
  JsonWriter json;
  json.Object([&] {
    json.Field("apiVersion", "resource.k8s.io/v1");
    json.Field("kind", "ResourceSlice");
    json.Key("metadata").Object([&] {
      json.Field("name", NameOf(number));
      if (!version.empty()) json.Field("resourceVersion", version);
      json.Key("annotations").Object([&] { json.Field(kContentAnnotation, pool.content_hash); });
      json.Key("ownerReferences")
          .Objects(std::span(&pool.node_uid, 1), [&](const std::string& uid) {
            json.Field("apiVersion", "v1");
            json.Field("kind", "Node");
            json.Field("name", node_name_);
            json.Field("uid", uid);
          });
    });
    json.Key("spec").Object([&] {
      json.Field("driver", kDraDriver);
      json.Field("nodeName", node_name_);
      json.Key("pool").Object([&] {
        json.Field("name", node_name_);
        json.Field("generation", pool.generation);
        json.Field("resourceSliceCount", pool.slice_count);
      });
      json.Key("devices").Array(rest.first(std::min(rest.size(), kMaxDevices)),
                                [&](std::string_view device) { json.Verbatim(device); });
    });
  });
  return std::move(json).Finish();
}

std::string ResourceSlicePublisher::NameOf(std::size_t number) const {
  return fmt::format("{:.230}-gpuward-{}", node_name_, number);
}

}  // namespace gpuward::kube::dra
