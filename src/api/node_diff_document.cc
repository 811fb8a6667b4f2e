#include "api/node_diff_document.h"

#include "api/response.h"
#include "api/text_array.h"
#include "model/host_ranges.h"
#include "model/node_diff_text.h"

namespace gpuward::api {
namespace {

void WriteNodes(JsonWriter& json, std::span<const std::string> nodes) {
  json.Field("hosts", FoldHostNames(nodes));
  WriteTexts(json.Key("nodes"), nodes);
}

void WriteSubset(JsonWriter& json, const GpuSubset& gpus) {
  json.Field("vendor", gpus.vendor.transform(EnumName<Vendor>));
  json.Key("model").TextOrNull(gpus.model);
  json.Key("gpus");
  gpus.indices ? json.Array(*gpus.indices, [&](int index) { json.Value(index); }) : json.Null();
}

void WriteGroup(JsonWriter& json, const NodeGroup& group) {
  json.Key("models").Objects(group.models, [&](const ModelCount& model) {
    json.Field("vendor", EnumName(model.vendor));
    json.Key("model").TextOrNull(model.model);
    json.Field("count", model.count);
  });
  WriteNodes(json, group.nodes);
  json.Field("title", DescribeGroup(group));
  json.Field("compared_nodes", group.compared_nodes);
  json.Key("differences").Objects(group.differences, [&](const Difference& difference) {
    json.Field("property", EnumName(difference.property));
    json.Field("value", difference.value);
    json.Key("usual").TextOrNull(difference.usual);
    WriteSubset(json, difference.gpus);
    WriteNodes(json, difference.nodes);
    json.Field("place", DescribePlace(group, difference.nodes, difference.gpus));
    json.Field("message", DescribeDifference(difference));
  });
  json.Key("not_compared").Objects(group.not_compared, [&](const NotCompared& gap) {
    json.Field("reason", EnumName(gap.reason));
    json.Key("missing_properties").Array(gap.properties, [&](ComparedProperty property) {
      json.Value(EnumName(property));
    });
    WriteSubset(json, gap.gpus);
    WriteNodes(json, gap.nodes);
    json.Field("place", DescribePlace(group, gap.nodes, gap.gpus));
    json.Field("message", DescribeNotCompared(gap));
  });
}

}  // namespace

std::string NodeDiffJson(const NodeDiff& diff) {
  return JsonObject([&](JsonWriter& json) {
    json.Field("simulated", diff.simulated);
    json.Key("groups").Objects(diff.groups,
                               [&](const NodeGroup& group) { WriteGroup(json, group); });
    json.Key("duplicate_uuids").Objects(diff.duplicate_uuids, [&](const SharedUuid& shared) {
      json.Field("uuid", shared.uuid);
      WriteNodes(json, shared.nodes);
    });
    WriteTexts(json.Key("duplicate_messages"), DescribeDuplicates(diff.duplicate_uuids));
    json.Field("summary", SummarizeDiff(diff));
  });
}

}  // namespace gpuward::api
