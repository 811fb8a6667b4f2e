#include "base/formats/json.h"

#include <algorithm>
#include <deque>

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/src.hpp>

#include "base/system/file.h"

namespace gpuward {
namespace {

namespace json = boost::json;

constexpr std::size_t kMaxDepth = 64;
constexpr std::size_t kMaxStoredFileBytes = std::size_t{16} << 20;

/// Builds the tree from the parser's events. Boost.JSON's own document would be a second copy, and
/// it does not keep line numbers, repeated keys or the spelling of numbers.
class JsonTreeBuilder {
 public:
  JsonTreeBuilder(const std::string& file, std::string_view ignored_key)
      : file_(std::make_shared<std::string>(file)), ignored_key_(ignored_key) {}

  void NextLine() { ++line_; }
  int Line() const { return line_; }

  /// Call this only after the parser has finished.
  DocumentValue TakeDocument() { return std::move(values_.front()); }

  /// Holds an error if this builder stopped the parser.
  const Result<>& StopReason() const { return stop_reason_; }

  using Piece = json::string_view;
  using Code = json::error_code;

  // Boost.JSON prescribes the names of these constants and of the functions after them.
  // NOLINTBEGIN(readability-identifier-naming)
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;
  // NOLINTEND(readability-identifier-naming)

  static bool on_document_begin(Code&) { return true; }
  static bool on_document_end(Code&) { return true; }
  static bool on_comment_part(Piece, Code&) { return true; }
  static bool on_comment(Piece, Code&) { return true; }

  bool on_object_begin(Code&) { return Open(DocumentValue::Kind::kMap); }
  bool on_array_begin(Code&) { return Open(DocumentValue::Kind::kList); }
  bool on_array_end(std::size_t count, Code&) {
    Close(count);
    return true;
  }
  bool on_object_end(std::size_t count, Code& code) {
    DocumentValue& map = Close(count);
    if (!ignored_key_.empty())
      std::erase_if(map.children,
                    [&](const DocumentValue& member) { return member.key == ignored_key_; });
    stop_reason_ = map.CheckNoDuplicateKeys();
    if (!stop_reason_) code = json::error::syntax;
    return stop_reason_.has_value();
  }

  bool on_key_part(Piece piece, std::size_t, Code&) { return Append(piece); }
  bool on_key(Piece piece, std::size_t, Code&) {
    Append(piece);
    key_ = std::exchange(text_, {});
    return true;
  }

  bool on_string_part(Piece piece, std::size_t, Code&) { return Append(piece); }
  bool on_number_part(Piece piece, Code&) { return Append(piece); }
  bool on_string(Piece piece, std::size_t, Code&) { return AddText(piece); }
  bool on_int64(std::int64_t, Piece piece, Code&) { return AddText(piece); }
  bool on_uint64(std::uint64_t, Piece piece, Code&) { return AddText(piece); }
  bool on_double(double, Piece piece, Code&) { return AddText(piece); }
  bool on_bool(bool value, Code&) { return AddText(value ? "true" : "false"); }
  bool on_null(Code&) {
    Add(DocumentValue::Kind::kEmpty);
    return true;
  }

 private:
  bool Append(Piece piece) {
    text_.append(piece.data(), piece.size());
    return true;
  }

  DocumentValue& Add(DocumentValue::Kind kind) {
    const bool in_list = !open_.empty() && open_.back()->kind == DocumentValue::Kind::kList;
    DocumentValue& value = values_.emplace_back();
    value.kind = kind;
    value.key = in_list ? open_.back()->key : key_;
    value.file = file_;
    value.line = line_;
    return value;
  }

  bool AddText(Piece last_piece) {
    Append(last_piece);
    Add(DocumentValue::Kind::kText).text = std::exchange(text_, {});
    return true;
  }

  bool Open(DocumentValue::Kind kind) {
    open_.push_back(&Add(kind));
    return true;
  }

  /// Moves the last `count` values into the innermost open list or map, which it returns.
  DocumentValue& Close(std::size_t count) {
    DocumentValue& parent = *open_.back();
    open_.pop_back();
    parent.children.assign(std::move_iterator(values_.end() - static_cast<std::ptrdiff_t>(count)),
                           std::move_iterator(values_.end()));
    values_.resize(values_.size() - count);
    return parent;
  }

  std::shared_ptr<const std::string> file_;
  std::string_view ignored_key_;
  int line_ = 0;
  std::string key_;
  std::string text_;
  std::deque<DocumentValue> values_;  ///< Each open list or map, followed by its children so far.
  std::vector<DocumentValue*> open_;
  Result<> stop_reason_;
};

}  // namespace

Result<DocumentValue> ParseJson(std::string_view text, const std::string& file,
                                std::string_view ignored_key) {
  json::parse_options options;
  options.max_depth = kMaxDepth;
  json::basic_parser<JsonTreeBuilder> parser(options, file, ignored_key);
  JsonTreeBuilder& builder = parser.handler();
  json::error_code code;
  // The parser gets one line at a time, so that the builder knows each value's line.
  do {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size()) + 1);
    text.remove_prefix(line.size());
    builder.NextLine();
    const std::size_t used =
        parser.done() ? 0 : parser.write_some(!text.empty(), line.data(), line.size(), code);
    if (!code && line.find_first_not_of(" \t\r\n", used) != std::string_view::npos)
      code = json::error::extra_data;
  } while (!code && !text.empty());
  TRY(builder.StopReason());
  if (code)
    return BadInput(fmt::format("{}:{}: not valid JSON: {}", file, builder.Line(), code.message()));
  return builder.TakeDocument();
}

Result<DocumentValue> ReadJsonFile(const std::string& path) {
  return ParseJson(TRY(ReadFile(path, kMaxStoredFileBytes)), path);
}

const DocumentValue& At(const DocumentValue& object, std::initializer_list<std::string_view> path) {
  static const DocumentValue none = *ParseJson("null", "the document");
  const DocumentValue* value = &object;
  for (const std::string_view key : path) value = value ? value->Find(key) : nullptr;
  return value ? *value : none;
}

}  // namespace gpuward
