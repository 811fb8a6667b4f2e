// Protobuf's wire format, by field number. Protozero does the bytes.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward::grpc {

using protozero::pbf_writer;

/// The values of a field that is text or a message. They are views of `message`.
inline std::vector<std::string_view> Fields(std::string_view message,
                                            protozero::pbf_tag_type number) {
  std::vector<std::string_view> values;
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next(number, protozero::pbf_wire_type::length_delimited);) {
    const protozero::data_view value = reader.get_view();
    values.emplace_back(value.data(), value.size());
  }
  return values;
}

inline std::vector<std::string> Texts(std::string_view message, protozero::pbf_tag_type number) {
  const std::vector<std::string_view> values = Fields(message, number);
  return {values.begin(), values.end()};
}

inline std::string Text(std::string_view message, protozero::pbf_tag_type number) {
  const std::vector<std::string_view> values = Fields(message, number);
  return values.empty() ? "" : std::string(values.back());
}

/// Those three throw on a damaged message, so call them within this.
template <typename Read>
Result<std::invoke_result_t<Read>> Guarded(Read read) {
  try {
    return read();
  } catch (const protozero::exception& error) {
    return BadInput(fmt::format("the message is damaged: {}", error.what()));
  }
}

/// Unlike protozero's nested writers, this keeps a message that is empty.
template <typename Write>
std::string Message(Write write) {
  std::string bytes;
  pbf_writer writer(bytes);
  write(writer);
  return bytes;
}

/// A map's entry, and the start of many messages.
inline std::string Pair(const std::string& first, const std::string& second) {
  return Message([&](pbf_writer& pair) {
    pair.add_string(1, first);
    pair.add_string(2, second);
  });
}

}  // namespace gpuward::grpc
