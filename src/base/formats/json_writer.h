// Writes JSON whose numbers people can read: 0.37, where Boost.JSON 1.81 would write 3.7E-1.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>

namespace gpuward {

/// Appends the shortest text that parses back to the same number. A whole number that fits in 64
/// bits is written without an exponent.
void AppendNumber(std::string& text, double number);

/// Builds one JSON document in memory. Whatever bytes go in, the output is one line of valid UTF-8
/// with no control characters. NaN and infinity become null. Use a writer from one thread.
class JsonWriter {
 public:
  template <std::invocable Body>
  void Object(Body body) {
    Enclose('{', body, '}');
  }
  template <typename Range, typename Each>
  void Array(const Range& items, Each each) {
    Enclose(
        '[',
        [&] {
          for (const auto& item : items) each(item);
        },
        ']');
  }
  /// Writes an array that has an object for each item. `fields` writes that object's members.
  template <typename Range, typename Fields>
  void Objects(const Range& items, Fields fields) {
    Array(items, [&](const auto& item) { Object([&] { fields(item); }); });
  }

  JsonWriter& Key(std::string_view key);

  void Null();
  void Value(std::string_view text);
  void Value(double number);
  template <std::integral Integer>
  void Value(Integer number) {
    if constexpr (std::same_as<Integer, bool>) {
      Separate() += number ? "true" : "false";
    } else {
      Separate() += std::to_string(number);
    }
  }
  template <typename T>
  void Value(const std::optional<T>& value) {
    value ? Value(*value) : Null();
  }

  /// Inserts a value that is already valid JSON, such as another writer's output.
  void Verbatim(std::string_view document) { Separate() += document; }

  /// Writes null if the text is empty.
  void TextOrNull(std::string_view text) { text.empty() ? Null() : Value(text); }

  template <typename T>
  void Field(std::string_view key, const T& value) {
    Key(key).Value(value);
  }

  /// Returns the document, followed by a newline.
  std::string Finish() && { return std::move(text_ += '\n'); }

 private:
  template <typename Body>
  void Enclose(char open, Body body, char close) {
    Separate() += open;
    follows_value_ = false;
    body();
    text_ += close;
    follows_value_ = true;
  }
  /// Appends a comma if the next value needs one, and returns the output.
  std::string& Separate();

  std::string text_;
  bool follows_value_ = false;
};

}  // namespace gpuward
