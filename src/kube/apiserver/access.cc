#include "kube/apiserver/access.h"

#include "base/formats/text_file.h"
#include "base/formats/yaml.h"
#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "net/tls/certificates.h"

namespace gpuward::kube {
namespace {

constexpr std::string_view kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount";
constexpr const char* kSystemAuthorities = "/etc/ssl/certs/ca-certificates.crt";
constexpr std::size_t kMaxPemBytes = std::size_t{4} << 20;

std::string TextAt(const DocumentValue& map, std::string_view key) {
  const DocumentValue* value = map.Find(key);
  return value ? value->text : "";
}

/// Finds the context, cluster or user with this name, in the first file that has it.
Result<const DocumentValue*> Named(const std::vector<DocumentValue>& files, const std::string& kind,
                                   const DocumentValue& name) {
  static const DocumentValue none;
  for (const DocumentValue& file : files) {
    const DocumentValue* list = file.Find(kind + "s");
    for (const DocumentValue& entry : list ? list->Items() : none.Items()) {
      if (TextAt(entry, "name") == name.text) return entry.Member(kind);
    }
  }
  return name.Reject(fmt::format("there is no {} {}", kind, Quoted(name.text)));
}

Result<std::string> FileNamedBy(const DocumentValue& value) {
  return ReadFile(
      value.text.starts_with('/') ? value.text : DirectoryOf(*value.file) + "/" + value.text,
      kMaxPemBytes);
}

/// Returns the text of KEY-data, or else of the file that KEY names. Returns an empty string if the
/// map has neither key.
Result<std::string> PemAt(const DocumentValue& map, const std::string& key) {
  if (const std::string data = TextAt(map, key + "-data"); !data.empty()) {
    auto bytes = net::FromBase64(data);
    if (!bytes) return map.Find(key + "-data")->Reject("it is not base64");
    return *std::move(bytes);
  }
  return TextAt(map, key).empty() ? "" : FileNamedBy(*map.Find(key));
}

Result<> RefuseAnyOf(const DocumentValue& map, std::initializer_list<std::string_view> keys,
                     std::string_view hint) {
  for (const std::string_view key : keys) {
    const DocumentValue* value = map.Find(key);
    if (value && (!value->children.empty() || (!value->text.empty() && value->text != "false")))
      return value->Reject("gpuward does not support this", std::string(hint));
  }
  return {};
}

Result<ApiServerAccess> ReadCluster(const DocumentValue& cluster) {
  TRY(RefuseAnyOf(
      cluster, {"insecure-skip-tls-verify", "proxy-url", "tls-server-name"},
      "give an address that the server's certificate names, and its certificate-authority"));
  const DocumentValue& server = *TRY(cluster.Member("server"));
  std::string_view url = server.text;
  while (url.ends_with('/')) url.remove_suffix(1);
  const std::size_t path = std::min(url.find('/', 8), url.size());
  const auto servers = net::ParseServers(url.substr(0, path), 443);
  if (!url.starts_with("https://") || !servers || url.contains(' ') || Printable(url) != url)
    return server.Reject("expected an address like https://192.0.2.1:6443");
  ApiServerAccess access{servers->front(), std::string(url.substr(path)),
                         TRY(PemAt(cluster, "certificate-authority"))};
  if (access.authorities.empty())
    access.authorities = TRY(ReadFile(kSystemAuthorities, kMaxPemBytes));
  return access;
}

Result<> ReadUser(const DocumentValue& user, ApiServerAccess& access) {
  TRY(RefuseAnyOf(user, {"exec", "auth-provider", "username"},
                  "give a token, a tokenFile or a client certificate"));
  access.certificate = TRY(PemAt(user, "client-certificate"));
  access.key = TRY(PemAt(user, "client-key"));
  access.token = TextAt(user, "tokenFile").empty() ? TextAt(user, "token")
                                                   : TRY(FileNamedBy(*user.Find("tokenFile")));
  return {};
}

Result<ApiServerAccess> FromKubeconfig(const std::string& list) {
  std::vector<DocumentValue> files;
  const auto paths = Split(list, ':');
  for (const std::string_view path : paths) {
    if (paths.size() == 1 || Exists(std::string(path)))
      files.push_back(TRY(ReadYamlFile(std::string(path))));
  }
  for (const DocumentValue& file : files) {
    if (TextAt(file, "current-context").empty()) continue;
    const DocumentValue& context = *TRY(Named(files, "context", *file.Find("current-context")));
    ApiServerAccess access =
        TRY(ReadCluster(*TRY(Named(files, "cluster", *TRY(context.Member("cluster"))))));
    TRY(ReadUser(*TRY(Named(files, "user", *TRY(context.Member("user")))), access));
    return access;
  }
  return BadInput(list + " has no current-context", "set one with `kubectl config use-context`");
}

Result<ApiServerAccess> FromPod(const std::string& host) {
  const auto port =
      ParseInteger(GetEnvironmentVariable("KUBERNETES_SERVICE_PORT").value_or("")).value_or(443);
  return ApiServerAccess{
      .server = {host, static_cast<std::uint16_t>(port)},
      .authorities = TRY(ReadFile(fmt::format("{}/ca.crt", kServiceAccount), kMaxPemBytes)),
      .token = TRY(ReadFile(fmt::format("{}/token", kServiceAccount), kMaxPemBytes))};
}

}  // namespace

Result<std::optional<ApiServerAccess>> FindAccess(const std::string& kubeconfig) {
  const auto host = GetEnvironmentVariable("KUBERNETES_SERVICE_HOST");
  if (kubeconfig.empty() && !host) return std::nullopt;
  ApiServerAccess access = TRY(kubeconfig.empty() ? FromPod(*host) : FromKubeconfig(kubeconfig));
  access.token = std::string(Trim(NormalizeText(access.token)));
  TRY(CheckUtf8(access.token, "the API server's token"));
  if (access.token.contains('\n')) return BadInput("the API server's token has more than one line");
  return access;
}

}  // namespace gpuward::kube
