#include "agent/control/override_file.h"

#include <algorithm>

#include "base/log.h"
#include "base/system/file.h"

namespace gpuward::agent {
namespace {

auto IsFor(const std::string& uuid, Action action) {
  return [&uuid, action](const wire::SettingOverride& entry) {
    return entry.uuid == uuid && entry.action == action;
  };
}

}  // namespace

OverrideFile::OverrideFile(std::string path, const std::string& boot_id)
    : path_(std::move(path)), record_{boot_id} {
  auto stored = wire::DecodeSettingOverrides(ReadFile(path_, std::size_t{1} << 20).value_or(""));
  if (stored && stored->boot_id == boot_id) record_ = *std::move(stored);
}

OverrideFile::~OverrideFile() { disk_.Drain(std::chrono::seconds(1)); }

std::optional<wire::SettingOverride> OverrideFile::Find(const std::string& uuid,
                                                        Action action) const {
  const auto found = std::ranges::find_if(record_.overrides, IsFor(uuid, action));
  if (found == record_.overrides.end()) return std::nullopt;
  return *found;
}

void OverrideFile::Put(wire::SettingOverride entry) {
  std::erase_if(record_.overrides, IsFor(entry.uuid, entry.action));
  record_.overrides.push_back(std::move(entry));
  Store();
}

void OverrideFile::Erase(const std::string& uuid, Action action) {
  if (std::erase_if(record_.overrides, IsFor(uuid, action)) > 0) Store();
}

void OverrideFile::Store() {
  disk_.PostReplacingPending([path = path_, bytes = wire::Encode(record_)] {
    if (const Result<> written = ReplaceFile(path, bytes, 0644); !written)
      LogWarning("a restart of the agent will apply control.settings over the last change: {}",
                 MessageWithHint(written.error()));
  });
}

}  // namespace gpuward::agent
