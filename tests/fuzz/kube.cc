// The fuzz targets of src/kube and of the gRPC layer.

#include <sys/socket.h>

#include <algorithm>
#include <cmath>

#include "base/formats/text_file.h"
#include "base/system/file.h"
#include "base/text/strings.h"
#include "kube/apiserver/access.h"
#include "kube/apiserver/json.h"
#include "kube/apiserver/watch.h"
#include "kube/cdi/hook/ld_cache.h"
#include "kube/dra/claim.h"
#include "kube/dra/description.h"
#include "kube/dra/prepared_claims.h"
#include "kube/offer/reoffer_guard.h"
#include "kube/plugin/messages.h"
#include "kube/volcano/annotations.h"
#include "kube/volcano/match_store.h"
#include "kube/volcano/pod.h"
#include "net/grpc/protobuf.h"
#include "net/grpc/session.h"
#include "net/tls/certificates.h"
#include "target.h"

namespace gpuward::fuzz {
namespace {

using namespace std::literals;
using namespace kube;
using grpc::RpcSession;

constexpr const char* kPod = R"({"status": {"phase": "Pending"},
"metadata": {"uid": "u", "name": "a", "annotations": {"volcano.sh/vgpu-ids-new": "GPU-a,NVIDIA,9,5:;"}},
"spec": {"initContainers": [{"name": "i", "restartPolicy": "Never",
  "resources": {"limits": {"volcano.sh/vgpu-number": 1}}}],
"containers": [{"name": "c", "env": [{"name": "CUDA_DISABLE_CONTROL"}],
  "resources": {"limits": {"volcano.sh/vgpu-number": "1", "volcano.sh/vgpu-memory": "3k"}}}]}})";

constexpr const char* kKubeconfig = R"(current-context: a
contexts: [{name: a, context: {cluster: b, user: c}}]
clusters: [{name: b, cluster: {server: "https://192.0.2.1:6443/k", certificate-authority-data: YQ==}}]
users: [{name: c, user: {token: t, client-certificate-data: Yg==, client-key: key}}]
)";

bool KubeletRequests(std::string_view input) {
  const auto preferences = messages::ReadPreferredAllocationRequest(input);
  if (Accepted(preferences)) {
    for (const PreferenceRequest& preference : *preferences) REQUIRE(preference.count <= INT32_MAX);
  }
  const auto devices = messages::ReadAllocateRequest(input);
  if (!Accepted(devices)) return false;
  // A preferred allocation response has the same shape as an allocate request.
  REQUIRE(messages::ReadAllocateRequest(messages::PreferredAllocationResponse(*devices)) ==
          *devices);
  const auto flat = messages::ReadPreStartContainerRequest(input);
  REQUIRE(flat && flat->size() == devices->size());
  return true;
}

bool PodResources(std::string_view input) {
  const auto resources = messages::ReadPodResourcesResponse(input);
  if (!Accepted(resources)) return false;
  for (const messages::HeldDevice& held : resources->held) {
    REQUIRE(input.contains(held.id));
    REQUIRE(std::ranges::count(resources->pods, held.pod.pod_name, &Owner::pod_name) > 0);
  }
  return !resources->held.empty();
}

std::string StringField(protozero::pbf_tag_type number, const std::string& value) {
  return grpc::WriteMessage([&](grpc::pbf_writer& message) { message.add_string(number, value); });
}

std::string PodResourcesSeed() {
  const std::string claim =
      StringField(2, "c") + StringField(4, StringField(2, "gpuward.io") + StringField(4, "gpu-a"));
  const std::string container = grpc::WritePair("main", grpc::WritePair("a.example/b", "GPU-a::0"));
  return StringField(
      1, grpc::WritePair("train-0", "ml") + StringField(3, container + StringField(5, claim)));
}

/// A session, and the other end of its socket.
struct Connection {
  explicit Connection(RpcSession::Role role) {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    own = Fd(ends[0]);
    other = Fd(ends[1]);
    session.emplace(role, own.Get());
  }

  /// Sends the bytes to the session, and returns what the session has written since the last call.
  std::string Exchange(std::string_view bytes) {
    REQUIRE(WriteAll(other.Get(), bytes.substr(0, 1 << 15)));
    session->Transfer();
    std::array<char, 1 << 15> said;
    return {said.data(),
            std::max<std::size_t>(read(other.Get(), said.data(), said.size()) + 1, 1) - 1};
  }

  Fd own;
  Fd other;
  std::optional<RpcSession> session;
};

/// Echoes the first request, and refuses the others. Returns the number of requests.
std::size_t Serve(RpcSession& server, std::string_view input) {
  const std::vector<grpc::RpcRequest> requests = server.TakeRequests();
  for (const grpc::RpcRequest& request : requests) {
    REQUIRE(request.message.size() <= input.size());
    const bool first = &request == &requests.front();
    if (first) server.Send(request.call, request.message);
    server.Finish(request.call, first ? Result<>() : BadInput(request.message));
  }
  return requests.size();
}

/// Makes two calls, and checks that the first echoes `message`. Returns the bytes that the client
/// and the server sent.
std::pair<std::string, std::string> Converse(std::string_view message) {
  Connection client(RpcSession::Role::kClient);
  Connection server(RpcSession::Role::kServer);
  client.session->StartCall("/a.B/C", message);
  client.session->StartCall("/a.B/D", "100%");
  const std::string asked = client.Exchange("");
  std::string answered = server.Exchange(asked);
  REQUIRE(Serve(*server.session, asked) == 2);
  answered += server.Exchange("");
  client.Exchange(answered);
  const auto answers = client.session->TakeAnswers();
  REQUIRE(answers && answers->size() == 2 && answers->front() == message);
  REQUIRE(!answers->back() && answers->back().error().message.starts_with("100%"));
  return {asked, answered};
}

bool GrpcServer(std::string_view input) {
  Connection server(RpcSession::Role::kServer);
  server.Exchange(input);
  const std::size_t served = Serve(*server.session, input);
  server.Exchange("");
  return served > 0;
}

bool GrpcClient(std::string_view input) {
  Converse(input.substr(0, 4096));
  Connection client(RpcSession::Role::kClient);
  client.session->StartCall("/a.B/C", "");
  client.session->StartCall("/a.B/D", "");
  client.Exchange("");
  client.Exchange(input);
  const auto answers = client.session->TakeAnswers();
  // Callers match the answers to their requests by position.
  REQUIRE(!answers || answers->size() == 2);
  return answers && Accepted(answers->front());
}

std::string Http2Frame(char type, char flags, char stream, std::string_view payload) {
  return std::string{0, 0, static_cast<char>(payload.size()), type, flags, 0, 0, 0, stream}.append(
      payload);
}

/// Returns the bytes of a server that answers both calls (streams 1 and 3), and also a stream that
/// it has pushed.
std::string PushingServer() {
  const auto end = [](char stream) {
    return Http2Frame(1, 5, stream, "\0\13grpc-status\1"s + "0");
  };
  return Http2Frame(4, 0, 0, "") + Http2Frame(5, 4, 1, "\0\0\0\2\x82"sv) + end(2) +
         Http2Frame(0, 0, 1, "\0\0\0\0\0"sv) + end(1) + end(3);
}

bool VolcanoShares(std::string_view input) {
  const std::array gpus{volcano::RegisteredGpu{std::string(input), 1, 1, std::string(input)}};
  const std::string registered = volcano::EncodeRegister(gpus);
  REQUIRE(Split(registered, ',').size() == 6 && Split(registered, ':').size() == 2);

  REQUIRE(volcano::DecodeRegister(registered).size() == 1);
  for (const volcano::RegisteredGpu& gpu : volcano::DecodeRegister(input))
    REQUIRE(gpu.memory_units >= 0 && input.contains(gpu.uuid));
  const auto shares = volcano::DecodeShares(input);
  if (!shares) return false;
  REQUIRE(volcano::DecodeShares(volcano::EncodeShares(*shares)) == shares);
  for (const auto& container : *shares) {
    for (const volcano::VgpuShare& share : container)
      REQUIRE(share.memory_units >= 0 && share.cores >= 0 && !share.uuid.empty());
  }
  return true;
}

bool VolcanoPod(std::string_view input) {
  const Result<DocumentValue> object = ParseJson(input);
  const auto pod = Accepted(object) ? volcano::VgpuPod::From(*object) : std::nullopt;
  if (!pod) return false;
  const config::VolcanoPolicy policy;
  bool served = false;
  for (const auto& [container, shares] : pod->VgpuRequests(policy)) {
    if (!Accepted(shares)) continue;
    REQUIRE(std::ranges::count(*pod->shares, *shares) > 0 && !shares->empty());
    REQUIRE(container->kind == volcano::PodContainer::Kind::kInit ||
            std::ssize(*shares) == container->limits.at(policy.count_name));
    served = true;
  }
  return served;
}

// The input has one event on each line.
bool WatchEvents(std::string_view input) {
  WatchCache<volcano::VgpuPod> cache;
  std::string version = "1";
  for (const std::string_view line : Split(input, '\n')) {
    const bool broken = version.empty();
    const auto before = cache.Snapshot();
    ApplyWatchEvent(line, version, cache);
    REQUIRE(!broken || (version.empty() && cache.Snapshot().version == before.version));
    REQUIRE(version.empty() || ParseJson(line));
    REQUIRE(cache.Snapshot().entries.size() <= before.entries.size() + 1);
  }
  return !version.empty() && !cache.Snapshot().entries.empty();
}

std::string Event(std::string_view type) {
  std::string pod = kPod;
  std::erase(pod, '\n');
  pod.insert(pod.find(R"("uid")"), R"("resourceVersion": "2", )");
  return fmt::format(R"({{"type": "{}", "object": {}}})", type, pod);
}

bool DraRequest(std::string_view input) {
  const auto claims = dra::ReadClaimsRequest(input);
  if (!Accepted(claims)) return false;
  for (const auto& [claim_namespace, uid, name] : *claims)
    REQUIRE(input.contains(claim_namespace) && input.contains(uid) && input.contains(name));
  // Two messages that are joined are one, with the claims of both.
  const auto more =
      dra::ReadClaimsRequest(StringField(1, grpc::WritePair("ml", "u")).append(input));
  REQUIRE(more && more->size() == claims->size() + 1 && more->front().uid == "u");
  return !claims->empty();
}

// A prepared claim is also stored, and has to be there after a restart.
bool DraClaim(std::string_view input) {
  const Result<DocumentValue> object = ParseJson(input);
  if (!Accepted(object)) return false;
  const auto prepared = dra::ReadAllocation({"ml", "u", "a"}, *object, "gpu01");
  if (!Accepted(prepared)) return false;
  const std::string path = Put("prepared.json", R"({"version":1,"boot_id":"other","claims":{}})");
  REQUIRE(dra::PreparedClaims(path, "boot").Put("u", *prepared));
  const dra::PreparedClaims::Claims again = dra::PreparedClaims(path, "boot").All();
  const auto gist = [](const dra::AllocatedDevice& a) {
    return std::tuple(a.request, a.device, a.share_id, a.memory_bytes, a.admin);
  };
  REQUIRE(again.contains("u") &&
          std::ranges::equal(again.at("u").devices, prepared->devices, {}, gist, gist));
  return true;
}

std::string ClaimOn(std::string_view pool) {
  return fmt::format(
      R"({{"metadata": {{"uid": "u"}}, "status": {{"allocation": {{"devices": {{"results": [)"
      R"({{"driver": "a.example"}}, {{"driver": "gpuward.io", "pool": "{}", "request": "r/one",)"
      R"("device": "gpu-a", "shareID": "s", "adminAccess": true,)"
      R"("consumedCapacity": {{"memory": "3Gi"}}}}]}}}}}}}})",
      pool);
}

bool KubeValues(std::string_view input) {
  const std::string version = dra::SemanticVersion(input);
  REQUIRE(dra::SemanticVersion(version) == version);
  for (const OfferedDevice::IdStyle id_style :
       {OfferedDevice::IdStyle::kPlain, OfferedDevice::IdStyle::kNumbered}) {
    const OfferedDevice offered{"card0", id_style, 2};
    REQUIRE(offered.Has(input) == (input == offered.IdOf(0) || input == offered.IdOf(1)));
  }
  const auto quantity = dra::ReadQuantity(input);
  REQUIRE(!quantity || (*quantity >= 0 && std::isfinite(*quantity)));
  return quantity.has_value();
}

/// Whether a kubeconfig could lead to a file outside its own directory.
bool NamesOtherFiles(const DocumentValue& value) {
  const bool is_path = value.key == "certificate-authority" || value.key == "client-certificate" ||
                       value.key == "client-key" || value.key == "tokenFile";
  return (is_path && value.text.contains('/')) ||
         std::ranges::any_of(value.children, NamesOtherFiles);
}

bool Kubeconfig(std::string_view input) {
  if (const auto bytes = net::FromBase64(input)) REQUIRE(bytes->size() * 4 <= input.size() * 3);
  if (NamesOtherFiles(ParseYaml(NormalizeText(input), "").value_or(DocumentValue()))) return false;
  Put("kube/key", "key");
  const auto found = FindAccess(Put("kube/config", input));
  if (!Accepted(found)) return false;
  const ApiServerAccess& access = **found;
  // These two values go into a request's header.
  REQUIRE(access.token.find_first_of("\r\n") == std::string::npos);
  REQUIRE(access.prefix.find_first_of(" \r\n") == std::string::npos);
  REQUIRE(!access.server.host.empty() && access.server.port > 0);
  return true;
}

std::string WithServer(std::string_view url) {
  std::string file = kKubeconfig;
  const std::size_t start = file.find("https:");
  return file.replace(start, file.find('"', start) - start, url);
}

bool TermsFile(std::string_view input) {
  const Result<ReofferGuard> guard = ReofferGuard::Read(Put("terms.json", input));
  if (!Accepted(guard)) return false;
  const std::string json = guard->Json();
  REQUIRE(IsJson(json));
  // Escapes and explicit keys can spell what no UUID and no resource's name is.
  if (input.find_first_of("\\?") != std::string_view::npos) return true;
  const Result<ReofferGuard> again = ReofferGuard::Read(Put("terms.json", json));
  REQUIRE(again && again->Json() == json);
  return true;
}

bool ClaimsFile(std::string_view input) {
  const std::string path = Put("claims.json", input);
  dra::PreparedClaims claims(path, "boot");
  if (claims.All().empty()) return false;
  REQUIRE(claims.Put("new", dra::PreparedClaim{"a/b"}));
  const auto gist = [](const dra::PreparedClaims::Claims::value_type& entry) {
    return std::tuple(entry.first, entry.second.name, entry.second.devices.size());
  };
  REQUIRE(
      std::ranges::equal(dra::PreparedClaims(path, "boot").All(), claims.All(), {}, gist, gist));
  return true;
}

// The cache comes from a container's image.
bool LdCache(std::string_view input) {
  const cdi::LibraryPaths libraries{{"libcuda.so.1", "/usr/lib64/libcuda.so.1"}};
  const Result<std::string> cache = cdi::AddToLdCache(input, libraries);
  if (!Accepted(cache)) return false;
  REQUIRE(cache->contains("/usr/lib64/libcuda.so.1"));
  REQUIRE(cdi::AddToLdCache(*cache, libraries) == *cache);
  return true;
}

bool MatchesFile(std::string_view input) {
  const std::string path = Put("matches.json", input);
  volcano::VgpuMatchStore store(path);
  if (!store.WasServed("u", "c")) return false;
  REQUIRE(store.Add({{OwnerKind::kPod, "new"}}));
  const volcano::VgpuMatchStore again(path);
  REQUIRE(again.WasServed("u", "c") && again.With({"a"}).size() == store.With({"a"}).size());
  return true;
}

}  // namespace

Targets KubeTargets() {
  const auto [asked, answered] = Converse("message");
  return {
      {"kubelet_requests",
       KubeletRequests,
       {StringField(1, grpc::WritePair("GPU-a::0", "GPU-b") + "\x18\x02") + StringField(1, "")},
       {"\x0a\x05x", "\x0f"}},
      {"pod_resources", PodResources, {PodResourcesSeed()}, {"\x0a\x01\x1a"}},
      {"grpc_server", GrpcServer, {asked}, {"GET / HTTP/1.1\r\n\r\n"}},
      {"grpc_client", GrpcClient, {answered}, {PushingServer(), "HTTP/1.1 400\r\n\r\n"}},
      {"volcano_shares",
       VolcanoShares,
       {"GPU-a,NVIDIA,1024,50:GPU-b,NVIDIA,0,0:;;GPU-a,,1,1"},
       {"GPU-a,NVIDIA,-1,0:", "a,b"}},
      {"volcano_pod", VolcanoPod, {kPod}, {"{}", "["}},
      {"watch_events",
       WatchEvents,
       {Event("ADDED") + '\n' + Event("BOOKMARK"), Event("DELETED") + '\n' + Event("MODIFIED")},
       {Event("ADDED") + '\n' + Event("DELETED"), Event("ERROR") + '\n' + Event("ADDED"),
        Event("BOOKMARK"), Event("OTHER"), "{"}},
      {"dra_request",
       DraRequest,
       {StringField(1, grpc::WritePair("ml", "u") + StringField(3, "a"))},
       {"", "\x0a\x01\x1a"}},
      {"dra_claim", DraClaim, {ClaimOn("gpu01")}, {ClaimOn("gpu02"), "{}"}},
      {"kube_values", KubeValues, {"3Gi", "500M", "1.5e3"}, {"card0::1", "1mi", "-1Gi", "1e308Ei"}},
      {"kubeconfig",
       Kubeconfig,
       {kKubeconfig},
       {"current-context: a", WithServer(R"(https://a/b\r\nc)")}},
      {"kube_terms",
       TermsFile,
       {R"({"version":1,"terms":{"a":{"gpu":"a","resource":"Volcano vGPUs","replicas":2,"id":"a",)"
        R"("memory_factor":10}}})"},
       {R"({"version":1})"}},
      {"kube_claims",
       ClaimsFile,
       {R"({"version":1,"boot_id":"boot","claims":{"u":{"name":"a/b","devices":[{"request":"r",)"
        R"("device":"d","share_id":"s","memory_bytes":1024,"admin":true}]}}})"},
       {R"({"version":1,"boot_id":"other","claims":{"u":{}}})"}},
      {"ld_cache",
       LdCache,
       {*cdi::AddToLdCache("",
                           {{"libc.so.6", "/lib/libc.so.6"}, {"libz.so.10", "/lib/libz.so.10"}})},
       {"ld.so-1.7.0", "glibc-ld.so.cache1.1"}},
      {"vgpu_matches",
       MatchesFile,
       {R"({"version":1,"matches":[{"uid":"u","namespace":"n","pod":"p","container":"c",)"
        R"("init":false,"ids":["a"]}]})"},
       {R"({"version":1})"}},
  };
}

}  // namespace gpuward::fuzz
