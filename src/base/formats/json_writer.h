// Writes JSON that people can read too: 0.37 and 1048576000, where Boost.JSON 1.81 gives 3.7E-1.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>

namespace gpuward {

/// Appends a number in its shortest form that reads back the same, without an exponent if whole.
void AppendNumber(std::string& text, double number);

/// Output is one line of valid UTF-8 with no control character in it, whatever bytes go in.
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
  /// An array with an object for each item.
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

  /// A document that this class has written.
  void Verbatim(std::string_view document) { Separate() += document; }

  /// Empty text stands for an unknown value.
  void TextOrNull(std::string_view text) { text.empty() ? Null() : Value(text); }

  template <typename T>
  void Field(std::string_view key, const T& value) {
    Key(key).Value(value);
  }

  /// The document and a newline.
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
  std::string& Separate();

  std::string text_;
  bool follows_value_ = false;
};

}  // namespace gpuward
