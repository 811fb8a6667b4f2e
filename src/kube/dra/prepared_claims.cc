#include "kube/dra/prepared_claims.h"

#include "base/formats/json_writer.h"
#include "base/log.h"
#include "base/system/file.h"
#include "base/text/strings.h"
#include "kube/apiserver/json.h"

namespace gpuward::kube::dra {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;

}  // namespace

PreparedClaims::PreparedClaims(std::string path, std::string boot_id)
    : path_(std::move(path)), boot_id_(std::move(boot_id)) {
  if (const Result<> read = Exists(path_) ? Read() : Result<>(); !read)
    LogWarning("{} is ignored: {}", path_, MessageWithHint(read.error()));
}

PreparedClaims::Claims PreparedClaims::All() const {
  const std::scoped_lock lock(mutex_);
  return claims_;
}

Result<> PreparedClaims::Put(const std::string& uid, std::optional<PreparedClaim> claim) {
  const std::scoped_lock lock(mutex_);
  Claims next = claims_;
  if (claim) {
    next[uid] = *std::move(claim);
  } else if (next.erase(uid) == 0) {
    return {};
  }
  TRY(Write(next));
  claims_ = std::move(next);
  return {};
}

Result<> PreparedClaims::Read() {
  const DocumentValue file = TRY(ParseJson(TRY(ReadFile(path_, kMaxFileBytes))));
  TRY(TRY(file.Member("version"))->Integer(kFormatVersion, kFormatVersion));
  if (At(file, {"boot_id"}).text != boot_id_) return {};
  for (const DocumentValue& entry : At(file, {"claims"}).children) {
    PreparedClaim& claim = claims_[entry.key] = {At(entry, {"name"}).text};
    for (const DocumentValue& device : At(entry, {"devices"}).Items()) {
      const auto text = [&](std::string_view key) { return At(device, {key}).text; };
      claim.devices.push_back({text("request"), text("device"), text("share_id"),
                               ParseNumber(text("memory_bytes")), text("admin") == "true"});
    }
  }
  return {};
}

Result<> PreparedClaims::Write(const Claims& claims) const {
  JsonWriter json;
  const auto write_device = [&](const AllocatedDevice& device) {
    json.Field("request", device.request);
    json.Field("device", device.device);
    json.Field("share_id", device.share_id);
    json.Field("memory_bytes", device.memory_bytes);
    json.Field("admin", device.admin);
  };
  json.Object([&] {
    json.Field("version", kFormatVersion);
    json.Field("boot_id", boot_id_);
    json.Key("claims").Object([&] {
      for (const auto& [uid, claim] : claims) {
        json.Key(uid).Object([&] {
          json.Field("name", claim.name);
          json.Key("devices").Objects(claim.devices, write_device);
        });
      }
    });
  });
  TRY(MakeDirectories(DirectoryOf(path_), 0755));
  return ReplaceFile(path_, std::move(json).Finish(), 0644);
}

}  // namespace gpuward::kube::dra
