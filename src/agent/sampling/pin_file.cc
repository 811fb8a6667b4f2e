#include "agent/sampling/pin_file.h"

#include <unistd.h>

#include "base/file.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/yaml.h"

namespace gpuward::agent {
namespace {

constexpr int kFormatVersion = 1;

Result<const Yaml*> Member(const Yaml& map, std::string_view key) {
  const Yaml* member = map.Find(key);
  if (!member) return map.Refuse(fmt::format("\"{}\" is missing", key));
  return member;
}

Result<Pins> Parse(const std::string& path) {
  const Yaml file = TRY(ReadYamlFile(path));
  TRY(TRY(Member(file, "version"))->Integer(kFormatVersion, kFormatVersion));
  Pins pins;
  pins.filter = TRY(Member(file, "filter"))->text;
  for (const Yaml& pin : TRY(Member(file, "pins"))->children) {
    pins.by_index[pin.key] = {TRY(TRY(Member(pin, "uuid"))->Text()),
                              TRY(Member(pin, "pci_address"))->text};
  }
  for (const Yaml& uuid : TRY(Member(file, "known_uuids"))->Items()) {
    pins.known_uuids.insert(uuid.text);
  }
  return pins;
}

}  // namespace

Result<Pins> ReadPins(const std::string& path) {
  if (!Exists(path)) return Pins();
  Result<Pins> pins = Parse(path);
  if (pins) return pins;
  return Fail("cannot tell which cards the config's indices stand for: " + pins.error().message,
              "check the indices against the cards, then remove the file to have them pinned anew");
}

Result<> WritePins(const std::string& path, const Pins& pins) {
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

Result<> StoredFilter::Prepare(const config::Filter& rules) {
  just_read_.reset();
  if (!stored_ && UsesIndices(rules)) just_read_ = TRY(ReadPins(path_));
  return {};
}

void StoredFilter::Set(const config::Filter& rules) {
  if (just_read_) stored_ = just_read_;
  filter_ = DeviceFilter(rules, just_read_.value_or(filter_.CurrentPins()));
}

void StoredFilter::Resolve(std::span<const Gpu> present) {
  filter_.Resolve(present);
  if (!store_ || stored_ == filter_.CurrentPins()) return;
  stored_ = filter_.CurrentPins();
  disk_.Supersede([path = path_, pins = *stored_] {
    if (const Result<> written = WritePins(path, pins); !written) {
      LogWarning("the config's indices are pinned only until the agent ends: {}",
                 OneLine(written.error()));
    }
  });
}

}  // namespace gpuward::agent
