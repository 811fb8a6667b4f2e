// Reads and writes protobuf messages by field number, with protozero and with no generated code.
// Any thread may call these functions.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward::grpc {

using protozero::pbf_writer;

/// Returns every value of a field that holds strings or messages. The values are views of
/// `message`.
inline std::vector<std::string_view> ReadFields(std::string_view message,
                                                protozero::pbf_tag_type number) {
  std::vector<std::string_view> values;
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next(number, protozero::pbf_wire_type::length_delimited);) {
    const protozero::data_view value = reader.get_view();
    values.emplace_back(value.data(), value.size());
  }
  return values;
}

/// Returns a copy of every value of a repeated string field.
inline std::vector<std::string> ReadStrings(std::string_view message,
                                            protozero::pbf_tag_type number) {
  const std::vector<std::string_view> values = ReadFields(message, number);
  return {values.begin(), values.end()};
}

/// Returns the value of a string field, which is empty if the field is absent.
inline std::string ReadString(std::string_view message, protozero::pbf_tag_type number) {
  const std::vector<std::string_view> values = ReadFields(message, number);
  return values.empty() ? "" : std::string(values.back());
}

/// Calls `read`, and returns an error if it meets a damaged message. The three functions above
/// throw in that case, so call them only within this one.
template <typename Read>
Result<std::invoke_result_t<Read>> CatchDamage(Read read) {
  try {
    return read();
  } catch (const protozero::exception& error) {
    return BadInput(fmt::format("the message is damaged: {}", error.what()));
  }
}

/// Returns the message that `write` produces. Use this for a nested message that may be empty,
/// because protozero's own nested writers leave such a message out.
template <typename Write>
std::string WriteMessage(Write write) {
  std::string bytes;
  pbf_writer writer(bytes);
  write(writer);
  return bytes;
}

/// Returns a message whose fields 1 and 2 are strings, such as an entry of a map.
inline std::string WritePair(const std::string& first, const std::string& second) {
  return WriteMessage([&](pbf_writer& pair) {
    pair.add_string(1, first);
    pair.add_string(2, second);
  });
}

}  // namespace gpuward::grpc
