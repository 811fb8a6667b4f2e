#include "agent/drain/drain_file.h"

#include "api/response.h"
#include "base/formats/json.h"
#include "base/log.h"
#include "base/system/file.h"

namespace gpuward::agent {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::size_t kMaxFileBytes = 65536;

}  // namespace

std::string DrainRecordJson(const DrainRecord& record) {
  return api::JsonObject([&](JsonWriter& json) {
    json.Field("version", kFormatVersion);
    json.Field("by_operator", record.by_operator);
    json.Field("operator_reason", record.operator_reason);
    json.Field("found_scheduler", EnumName(record.found_scheduler));
    json.Field("drained_by_gpuward", record.drained_by_gpuward);
  });
}

std::optional<DrainRecord> ParseDrainRecord(std::string_view json) {
  const Result<DocumentValue> file = ParseJson(json, "the record of the drain");
  if (!file || At(*file, {"version"}).text != std::to_string(kFormatVersion)) return std::nullopt;
  return DrainRecord{
      At(*file, {"by_operator"}).text == "true", At(*file, {"operator_reason"}).text,
      ParseEnum<Scheduler>(At(*file, {"found_scheduler"}).text).value_or(Scheduler::kNone),
      At(*file, {"drained_by_gpuward"}).text == "true"};
}

DrainFile::DrainFile(std::string path) : path_(std::move(path)) {
  if (path_.empty() || !Exists(path_)) return;
  const auto record = ParseDrainRecord(ReadFile(path_, kMaxFileBytes).value_or(""));
  if (!record) LogWarning("{} cannot be read, so only the server knows of a drain", path_);
  stored_ = record.value_or(DrainRecord());
}

DrainFile::~DrainFile() {
  if (disk_) disk_->Drain(std::chrono::seconds(1));
}

void DrainFile::Store(const DrainRecord& record) {
  if (record == stored_) return;
  stored_ = record;
  if (path_.empty()) return;
  if (!disk_) disk_.emplace();
  disk_->PostReplacingPending([path = path_, json = DrainRecordJson(record)] {
    Result<> written = MakeDirectories(DirectoryOf(path), 0755);
    if (written) written = ReplaceFile(path, json, 0644);
    if (!written)
      LogWarning("a restart of the agent will forget the state of the node's drain: {}",
                 MessageWithHint(written.error()));
  });
}

}  // namespace gpuward::agent
