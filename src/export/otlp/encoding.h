// Encodes the parts that OTLP's metrics and logs have in common. The field numbers are those of
// opentelemetry-proto 1.x. These functions do no I/O.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/node.h"
#include "net/grpc/protobuf.h"

namespace gpuward::exporter::otlp {

using protozero::pbf_tag_type;
using protozero::pbf_writer;

/// The body of a request. Two bodies of one signal, one after the other, make a valid body.
struct Batch {
  std::string body = {};
  std::int64_t items = 0;  ///< The number of its data points or log records.
};

/// Adds a string field. The text may be any bytes: invalid UTF-8, for which a receiver would refuse
/// the whole request, becomes U+FFFD. Empty text adds nothing.
void AddText(pbf_writer& message, pbf_tag_type field, std::string_view text);

void AddTime(pbf_writer& message, pbf_tag_type field, WallTime time);

/// Appends attributes to `bytes`, as the repeated field `field` of some message.
class AttributeWriter {
 public:
  AttributeWriter(std::string& bytes, pbf_tag_type field) : bytes_(bytes), field_(field) {}

  /// An empty value adds nothing.
  void Text(std::string_view key, std::string_view value);
  void Integer(std::string_view key, std::int64_t value);
  void Flag(std::string_view key, bool value);

 private:
  std::string& bytes_;
  pbf_tag_type field_;
};

/// Returns a request of either signal, whose resource is the node. `records` holds the metrics or
/// the log records, each as the field `kRecordField`.
std::string EncodeRequest(const Node& node, std::span<const Attribute> resource_attributes,
                          std::string_view records);
inline constexpr pbf_tag_type kRecordField = 2;

/// Returns the value of `hw.name`, such as "GPU 2".
std::string HardwareName(std::optional<int> index);

}  // namespace gpuward::exporter::otlp
