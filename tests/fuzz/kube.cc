// The targets of src/kube.

#include <sys/socket.h>

#include <algorithm>
#include <cmath>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/text/text_file.h"
#include "kube/apiserver/access.h"
#include "kube/apiserver/json.h"
#include "kube/apiserver/watch.h"
#include "kube/cdi/hook/ld_cache.h"
#include "kube/dra/book.h"
#include "kube/dra/claim.h"
#include "kube/dra/description.h"
#include "kube/offer/tenure.h"
#include "kube/plugin/messages.h"
#include "kube/volcano/annotations.h"
#include "kube/volcano/ledger.h"
#include "kube/volcano/pod.h"
#include "net/grpc/protobuf.h"
#include "net/grpc/session.h"
#include "target.h"

namespace gpuward::fuzz {
namespace {

using namespace std::literals;
using namespace kube;
using grpc::Session;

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
  const auto wishes = messages::ReadPreferredAllocationRequest(input);
  if (Accepted(wishes)) {
    for (const Wish& wish : *wishes) REQUIRE(wish.count <= INT32_MAX);
  }
  const auto devices = messages::ReadAllocateRequest(input);
  if (!Accepted(devices)) return false;
  // That answer has the same shape as this request.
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

std::string Field(protozero::pbf_tag_type number, const std::string& value) {
  return grpc::Message([&](grpc::pbf_writer& message) { message.add_string(number, value); });
}

std::string PodResourcesSeed() {
  const std::string claim = Field(2, "c") + Field(4, Field(2, "gpuward.io") + Field(4, "gpu-a"));
  const std::string container = grpc::Pair("main", grpc::Pair("a.example/b", "GPU-a::0"));
  return Field(1, grpc::Pair("train-0", "ml") + Field(3, container + Field(5, claim)));
}

/// A session, and the other end of its socket.
struct Connection {
  explicit Connection(Session::Role role) {
    std::array<int, 2> ends{};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    own = Fd(ends[0]);
    other = Fd(ends[1]);
    session.emplace(role, own.Get());
  }

  /// Gives it the bytes, and returns what it has said since.
  std::string Exchange(std::string_view bytes) {
    REQUIRE(WriteAll(other.Get(), bytes.substr(0, 1 << 15)));
    session->Transfer();
    std::array<char, 1 << 15> said;
    return {said.data(),
            std::max<std::size_t>(read(other.Get(), said.data(), said.size()) + 1, 1) - 1};
  }

  Fd own;
  Fd other;
  std::optional<Session> session;
};

/// Returns the first message, and refuses the others. Gives how many there were.
std::size_t Serve(Session& server, std::string_view input) {
  const std::vector<grpc::Request> requests = server.TakeRequests();
  for (const grpc::Request& request : requests) {
    REQUIRE(request.message.size() <= input.size());
    const bool first = &request == &requests.front();
    if (first) server.Send(request.call, request.message);
    server.Finish(request.call, first ? Result<>() : BadInput(request.message));
  }
  return requests.size();
}

/// What the client and the server say in two calls with this message, which has to come back.
std::pair<std::string, std::string> Converse(std::string_view message) {
  Connection client(Session::Role::kClient);
  Connection server(Session::Role::kServer);
  client.session->Ask("/a.B/C", message);
  client.session->Ask("/a.B/D", "100%");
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
  Connection server(Session::Role::kServer);
  server.Exchange(input);
  const std::size_t served = Serve(*server.session, input);
  server.Exchange("");
  return served > 0;
}

bool GrpcClient(std::string_view input) {
  Converse(input.substr(0, 4096));
  Connection client(Session::Role::kClient);
  client.session->Ask("/a.B/C", "");
  client.session->Ask("/a.B/D", "");
  client.Exchange("");
  client.Exchange(input);
  const auto answers = client.session->TakeAnswers();
  // Whoever asked takes the answers by their position.
  REQUIRE(!answers || answers->size() == 2);
  return answers && Accepted(answers->front());
}

std::string Http2Frame(char type, char flags, char stream, std::string_view payload) {
  return std::string{0, 0, static_cast<char>(payload.size()), type, flags, 0, 0, 0, stream}.append(
      payload);
}

/// It answers both calls, which are streams 1 and 3, and a third that it has made up.
std::string PushingServer() {
  const auto end = [](char stream) {
    return Http2Frame(1, 5, stream, "\0\13grpc-status\1"s + "0");
  };
  return Http2Frame(4, 0, 0, "") + Http2Frame(5, 4, 1, "\0\0\0\2\x82"sv) + end(2) +
         Http2Frame(0, 0, 1, "\0\0\0\0\0"sv) + end(1) + end(3);
}

bool VolcanoShares(std::string_view input) {
  const std::array gpus{volcano::Registration{std::string(input), 1, 1, std::string(input)}};
  const std::string registered = volcano::EncodeRegister(gpus);
  REQUIRE(Split(registered, ',').size() == 6 && Split(registered, ':').size() == 2);

  REQUIRE(volcano::DecodeRegister(registered).size() == 1);
  for (const volcano::Registration& gpu : volcano::DecodeRegister(input))
    REQUIRE(gpu.memory_units >= 0 && input.contains(gpu.uuid));
  const auto shares = volcano::DecodeShares(input);
  if (!shares) return false;
  REQUIRE(volcano::DecodeShares(volcano::EncodeShares(*shares)) == shares);
  for (const auto& container : *shares) {
    for (const volcano::Share& share : container)
      REQUIRE(share.memory_units >= 0 && share.cores >= 0 && !share.uuid.empty());
  }
  return true;
}

bool VolcanoPod(std::string_view input) {
  const Result<Yaml> object = ParseJson(input);
  const auto pod = Accepted(object) ? volcano::Pod::From(*object) : std::nullopt;
  if (!pod) return false;
  const config::VolcanoPolicy policy;
  bool served = false;
  for (const auto& [container, shares] : pod->Demands(policy)) {
    if (!Accepted(shares)) continue;
    REQUIRE(std::ranges::count(*pod->shares, *shares) > 0 && !shares->empty());
    REQUIRE(container->kind == volcano::Container::Kind::kInit ||
            std::ssize(*shares) == container->limits.at(policy.count_name));
    served = true;
  }
  return served;
}

// An event on each line.
bool WatchEvents(std::string_view input) {
  Mirror<volcano::Pod> mirror;
  std::string version = "1";
  for (const std::string_view line : Split(input, '\n')) {
    const bool broken = version.empty();
    const auto before = mirror.Look();
    TakeEvent(line, version, mirror);
    REQUIRE(!broken || (version.empty() && mirror.Look().version == before.version));
    REQUIRE(version.empty() || ParseJson(line));
    REQUIRE(mirror.Look().entries.size() <= before.entries.size() + 1);
  }
  return !version.empty() && !mirror.Look().entries.empty();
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
  for (const auto& [place, uid, name] : *claims)
    REQUIRE(input.contains(place) && input.contains(uid) && input.contains(name));
  // Two messages that are joined are one, with the claims of both.
  const auto more = dra::ReadClaimsRequest(Field(1, grpc::Pair("ml", "u")).append(input));
  REQUIRE(more && more->size() == claims->size() + 1 && more->front().uid == "u");
  return !claims->empty();
}

// What is prepared is also stored, and has to be there after a restart.
bool DraClaim(std::string_view input) {
  const Result<Yaml> object = ParseJson(input);
  if (!Accepted(object)) return false;
  const auto prepared = dra::ReadAllocation({"ml", "u", "a"}, *object, "gpu01");
  if (!Accepted(prepared)) return false;
  const std::string path = Put("prepared.json", R"({"version":1,"boot_id":"other","claims":{}})");
  REQUIRE(dra::Book(path, "boot").Put("u", *prepared));
  const dra::Book::Claims again = dra::Book(path, "boot").All();
  const auto gist = [](const dra::Allocated& a) {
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
  for (const Lot::Style style : {Lot::Style::kUsual, Lot::Style::kSlotted}) {
    const Lot lot{"card0", style, 2};
    REQUIRE(lot.Has(input) == (input == lot.IdOf(0) || input == lot.IdOf(1)));
  }
  const auto quantity = dra::ReadQuantity(input);
  REQUIRE(!quantity || (*quantity >= 0 && std::isfinite(*quantity)));
  return quantity.has_value();
}

/// Whether a kubeconfig could lead to a file outside its own directory.
bool NamesOtherFiles(const Yaml& value) {
  const bool is_path = value.key == "certificate-authority" || value.key == "client-certificate" ||
                       value.key == "client-key" || value.key == "tokenFile";
  return (is_path && value.text.contains('/')) ||
         std::ranges::any_of(value.children, NamesOtherFiles);
}

bool Kubeconfig(std::string_view input) {
  if (NamesOtherFiles(ParseYaml(CleanText(input), "").value_or(Yaml()))) return false;
  Put("kube/key", "key");
  const auto found = FindAccess(Put("kube/config", input));
  if (!Accepted(found)) return false;
  const Access& access = **found;
  // These two go into a request's head.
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
  const Result<Tenure> tenure = Tenure::Read(Put("terms.json", input));
  if (!Accepted(tenure)) return false;
  const std::string json = tenure->Json();
  REQUIRE(IsJson(json));
  // Escapes and explicit keys can spell what no UUID and no resource's name is.
  if (input.find_first_of("\\?") != std::string_view::npos) return true;
  const Result<Tenure> again = Tenure::Read(Put("terms.json", json));
  REQUIRE(again && again->Json() == json);
  return true;
}

bool ClaimsFile(std::string_view input) {
  const std::string path = Put("claims.json", input);
  dra::Book book(path, "boot");
  if (book.All().empty()) return false;
  REQUIRE(book.Put("new", dra::Prepared{"a/b"}));
  const auto gist = [](const dra::Book::Claims::value_type& entry) {
    return std::tuple(entry.first, entry.second.name, entry.second.devices.size());
  };
  REQUIRE(std::ranges::equal(dra::Book(path, "boot").All(), book.All(), {}, gist, gist));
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
  volcano::Ledger ledger(path);
  if (!ledger.WasServed("u", "c")) return false;
  REQUIRE(ledger.Add({{OwnerKind::kPod, "new"}}));
  const volcano::Ledger again(path);
  REQUIRE(again.WasServed("u", "c") && again.With({"a"}).size() == ledger.With({"a"}).size());
  return true;
}

}  // namespace

Targets KubeTargets() {
  const auto [asked, answered] = Converse("message");
  return {
      {"kubelet_requests",
       KubeletRequests,
       {Field(1, grpc::Pair("GPU-a::0", "GPU-b") + "\x18\x02") + Field(1, "")},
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
       {Field(1, grpc::Pair("ml", "u") + Field(3, "a"))},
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
