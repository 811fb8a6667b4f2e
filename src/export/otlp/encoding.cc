#include "export/otlp/encoding.h"

#include <algorithm>

#include "base/text/unicode.h"

namespace gpuward::exporter::otlp {
namespace {

enum KeyValueField : pbf_tag_type { kKey = 1, kValue = 2 };
enum AnyValueField : pbf_tag_type { kStringValue = 1, kBoolValue = 2, kIntValue = 3 };
enum ScopeField : pbf_tag_type { kScopeName = 1, kScopeVersion = 2 };
// A request has a list of groups by resource, and each of those has a list of groups by scope.
constexpr pbf_tag_type kResourceGroups = 1;
constexpr pbf_tag_type kResource = 1;
constexpr pbf_tag_type kResourceAttributes = 1;
constexpr pbf_tag_type kScopeGroups = 2;
constexpr pbf_tag_type kScope = 1;

constexpr std::string_view kSimulatedKey = "gpuward.simulated";

std::string EncodeResource(const Node& node, std::span<const Attribute> given) {
  std::vector<Attribute> all{{"service.name", "gpuward"},
                             {"service.version", node.agent.version},
                             {"service.instance.id", node.name},
                             {"host.name", node.name}};
  all.insert(all.end(), given.begin(), given.end());
  std::string resource;
  AttributeWriter attributes(resource, kResourceAttributes);
  for (auto each = all.begin(); each != all.end(); ++each) {
    const bool is_last = std::ranges::count(each, all.end(), each->key, &Attribute::key) == 1;
    if (is_last && each->key != kSimulatedKey) attributes.Text(each->key, each->value);
  }
  attributes.Flag(kSimulatedKey, !node.simulation.empty());
  return resource;
}

}  // namespace

void AddText(pbf_writer& message, pbf_tag_type field, std::string_view text) {
  std::string repaired;
  if (!std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) {
    while (!text.empty()) AppendCharacter(repaired, TakeCharacter(text));
    text = repaired;
  }
  if (!text.empty()) message.add_string(field, text.begin(), text.size());
}

void AddTime(pbf_writer& message, pbf_tag_type field, WallTime time) {
  message.add_fixed64(field, std::chrono::nanoseconds(time.time_since_epoch()).count());
}

void AttributeWriter::Text(std::string_view key, std::string_view value) {
  if (value.empty()) return;
  pbf_writer message(bytes_);
  pbf_writer pair(message, field_);
  AddText(pair, kKey, key);
  pbf_writer any(pair, kValue);
  AddText(any, kStringValue, value);
}

void AttributeWriter::Integer(std::string_view key, std::int64_t value) {
  pbf_writer message(bytes_);
  pbf_writer pair(message, field_);
  AddText(pair, kKey, key);
  pbf_writer(pair, kValue).add_int64(kIntValue, value);
}

void AttributeWriter::Flag(std::string_view key, bool value) {
  pbf_writer message(bytes_);
  pbf_writer pair(message, field_);
  AddText(pair, kKey, key);
  pbf_writer(pair, kValue).add_bool(kBoolValue, value);
}

std::string EncodeRequest(const Node& node, std::span<const Attribute> resource_attributes,
                          std::string_view records) {
  const std::string scope = grpc::WriteMessage([&](pbf_writer& group) {
    pbf_writer message(group, kScope);
    AddText(message, kScopeName, "gpuward");
    AddText(message, kScopeVersion, node.agent.version);
  });
  return grpc::WriteMessage([&](pbf_writer& request) {
    pbf_writer group(request, kResourceGroups);
    group.add_message(kResource, EncodeResource(node, resource_attributes));
    group.add_bytes_vectored(kScopeGroups, scope, records);
  });
}

std::string HardwareName(std::optional<int> index) {
  return index ? "GPU " + std::to_string(*index) : "";
}

}  // namespace gpuward::exporter::otlp
