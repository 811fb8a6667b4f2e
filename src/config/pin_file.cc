#include "config/pin_file.h"

#include <unistd.h>

#include "base/formats/json.h"
#include "base/formats/json_writer.h"
#include "base/log.h"
#include "base/system/file.h"

namespace gpuward::config {
namespace {

constexpr int kFormatVersion = 1;

Result<IndexPins> Parse(const std::string& path) {
  const DocumentValue file = TRY(ReadJsonFile(path));
  TRY(TRY(file.Member("version"))->Integer(kFormatVersion, kFormatVersion));
  IndexPins pins;
  pins.filter = TRY(file.Member("filter"))->text;
  for (const DocumentValue& pin : TRY(file.Member("pins"))->children) {
    pins.by_index[pin.key] = {TRY(TRY(pin.Member("uuid"))->Text()),
                              TRY(pin.Member("pci_address"))->text};
  }
  for (const DocumentValue& uuid : TRY(file.Member("known_uuids"))->Items()) {
    pins.known_uuids.insert(uuid.text);
  }
  return pins;
}

}  // namespace

Result<IndexPins> ReadPins(const std::string& path) {
  if (!Exists(path)) return IndexPins();
  Result<IndexPins> pins = Parse(path);
  if (pins) return pins;
  return Fail(
      "cannot tell which cards the config's indices stand for: " + pins.error().message,
      "check the indices against the cards, then remove the file to have them pinned again");
}

Result<> WritePins(const std::string& path, const IndexPins& pins) {
  if (pins.by_index.empty()) {
    if (unlink(path.c_str()) != 0 && Exists(path)) return FailWithErrno("cannot remove {}", path);
    return {};
  }
  JsonWriter json;
  json.Object([&] {
    json.Field("version", kFormatVersion);
    json.Field("filter", pins.filter);
    json.Key("pins").Object([&] {
      for (const auto& [index, pin] : pins.by_index) {
        json.Key(index).Object([&] {
          json.Field("uuid", pin.uuid);
          json.Field("pci_address", pin.pci_address);
        });
      }
    });
    json.Key("known_uuids").Array(pins.known_uuids, [&](const auto& uuid) { json.Value(uuid); });
  });
  TRY(MakeDirectories(DirectoryOf(path), 0755));
  return ReplaceFile(path, std::move(json).Finish(), 0644);
}

Result<> StoredFilter::Prepare(const FilterRules& rules) {
  just_read_.reset();
  if (!stored_ && UsesIndices(rules)) just_read_ = TRY(ReadPins(path_));
  return {};
}

void StoredFilter::Set(const FilterRules& rules) {
  if (just_read_) stored_ = just_read_;
  filter_ = DeviceFilter(rules, just_read_.value_or(filter_.CurrentPins()));
}

void StoredFilter::Resolve(std::span<const Gpu> present) {
  filter_.Resolve(present);
  if (!store_ || stored_ == filter_.CurrentPins()) return;
  stored_ = filter_.CurrentPins();
  disk_.PostReplacingPending([path = path_, pins = *stored_] {
    if (const Result<> written = WritePins(path, pins); !written) {
      LogWarning("the config's indices are pinned only until this program ends: {}",
                 MessageWithHint(written.error()));
    }
  });
}

}  // namespace gpuward::config
