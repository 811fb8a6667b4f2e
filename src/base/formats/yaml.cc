#include "base/formats/yaml.h"

#include <algorithm>
#include <set>
#include <sstream>

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include "base/formats/json.h"
#include "base/formats/text_file.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"

namespace gpuward {
namespace {

constexpr int kMaxDepth = 32;
constexpr int kMaxValues = 100'000;
constexpr std::size_t kMaxTextBytes = 16 * kMaxTextFileBytes;

/// A quoted "<<" is an ordinary key.
bool IsMergeKey(const YAML::Node& key) {
  return key.Tag() == "tag:yaml.org,2002:merge" || (key.Tag() == "?" && key.Scalar() == "<<");
}

/// Adds the entries of the maps under a merge key to `map`. Where a key is repeated, the value in
/// `map` has priority, and after that the value in the earliest merged map.
Result<> ApplyMergeKey(DocumentValue merged, DocumentValue& map) {
  std::set<std::string> keys;
  for (const DocumentValue& entry : map.children) keys.insert(entry.key);
  for (DocumentValue& source :
       merged.kind == DocumentValue::Kind::kList ? merged.children : std::span(&merged, 1)) {
    if (source.kind != DocumentValue::Kind::kMap)
      return source.Reject("only maps can be merged", "write it like <<: *anchor");
    for (DocumentValue& entry : source.children) {
      if (keys.insert(entry.key).second) map.children.push_back(std::move(entry));
    }
  }
  return {};
}

/// Copies yaml-cpp's graph, in which an alias shares its anchor's node, into a bounded tree.
class YamlTreeBuilder {
 public:
  /// `encoding` holds an error if the file is not valid UTF-8.
  YamlTreeBuilder(const std::string& file, Result<> encoding)
      : file_(std::make_shared<std::string>(file)), encoding_(std::move(encoding)) {}

  Result<DocumentValue> Build(const YAML::Node& node, const std::string& key, int line, int depth) {
    DocumentValue yaml;
    yaml.key = key;
    yaml.file = file_;
    yaml.line = line;
    if (depth > kMaxDepth) return yaml.Reject(fmt::format("more than {} levels deep", kMaxDepth));
    text_bytes_ += key.size() + node.Scalar().size();
    if (++values_ > kMaxValues)
      return yaml.Reject(fmt::format("over {} values once aliases are expanded", kMaxValues));
    if (text_bytes_ > kMaxTextBytes)
      return yaml.Reject(fmt::format("over {} bytes once aliases are expanded", kMaxTextBytes));
    if (node.Tag().starts_with('!') && node.Tag() != "!") {
      return yaml.Reject(Quoted(node.Tag()) + " is a YAML tag", "remove the \"!\", or quote it");
    }

    if (node.IsScalar() && node.Tag() != "tag:yaml.org,2002:null") {
      yaml.kind = DocumentValue::Kind::kText;
      yaml.text = TRY(TextOf(node));
    } else if (node.IsSequence()) {
      yaml.kind = DocumentValue::Kind::kList;
      for (const YAML::Node& item : node) {
        const int item_line = item.IsNull() ? line : item.Mark().line + 1;
        yaml.children.push_back(TRY(Build(item, key, item_line, depth + 1)));
      }
    } else if (node.IsMap()) {
      yaml.kind = DocumentValue::Kind::kMap;
      TRY(AddEntries(node, yaml, depth));
    }
    return yaml;
  }

 private:
  /// Invalid UTF-8 does no harm in a comment, so it is refused only when a scalar contains it.
  Result<std::string> TextOf(const YAML::Node& scalar) const {
    std::string text;
    std::string_view rest = Trim(scalar.Scalar());
    for (std::size_t bad = 0; (bad = FindInvalidUtf8(rest)) != std::string_view::npos;) {
      TRY(encoding_);
      // yaml-cpp decodes each of the escapes \_ and \N to one byte of Latin-1.
      AppendCharacter(text.append(rest.substr(0, bad)), static_cast<unsigned char>(rest[bad]));
      rest.remove_prefix(bad + 1);
    }
    return text.append(rest);
  }

  Result<> AddEntries(const YAML::Node& map, DocumentValue& yaml, int depth) {
    std::optional<std::ptrdiff_t> merge_position;
    for (const auto& entry : map) {
      const int line = entry.first.Mark().line + 1;
      const std::string name = TRY(Build(entry.first, yaml.key, line, depth + 1)).text;
      if (IsMergeKey(entry.first)) merge_position = std::ssize(yaml.children);
      yaml.children.push_back(TRY(Build(entry.second, name, line, depth + 1)));
    }
    TRY(yaml.CheckNoDuplicateKeys());
    if (!merge_position) return {};
    DocumentValue merged = std::move(yaml.children[*merge_position]);
    yaml.children.erase(yaml.children.begin() + *merge_position);
    return ApplyMergeKey(std::move(merged), yaml);
  }

  std::shared_ptr<const std::string> file_;
  Result<> encoding_;
  int values_ = 0;
  std::size_t text_bytes_ = 0;
};

/// Records where a document starts and how many scalars it has, without building the document.
struct DocumentScanner final : YAML::EventHandler {
  void OnDocumentStart(const YAML::Mark& mark) override { line = mark.line + 1; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override { empty = true; }
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                const std::string&) override {
    ++scalars;
    last_scalar_line = mark.line + 1;
  }
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  int line = 0;
  bool empty = false;
  int scalars = 0;
  int last_scalar_line = 1;
};

/// Refuses anything after the first document, which `YAML::Load` would silently drop. A closing
/// `---` is harmless. `YAML::LoadAll` cannot be used, because a stray comma makes it loop forever.
/// This pass also refuses a file with too many values, much faster than loading the file would.
Result<> CheckSingleDocument(const std::string& text, const std::string& file) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (int count = 0;; ++count) {
    DocumentScanner document;
    try {
      if (!parser.HandleNextDocument(document)) return {};
    } catch (const YAML::ParserException& error) {
      if (error.msg != YAML::ErrorMsg::EOF_IN_SCALAR) throw;
      return BadInput(fmt::format("{}:{}: a quote is not closed", file, document.last_scalar_line),
                      "close the quote that opens on this line or soon after it");
    }
    const bool closing_mark = count == 1 && document.empty && document.scalars == 0;
    if (count > 0 && !closing_mark) {
      return BadInput(
          fmt::format("{}:{}: text after the end of the first document", file, document.line),
          "check the indentation, and remove any \"---\" between settings");
    }
    if (document.scalars > kMaxValues)
      return BadInput(fmt::format("{}:{}: over {} values", file, document.line, kMaxValues));
  }
}

Failure SyntaxError(const YAML::Exception& error, std::string_view text, const std::string& file) {
  const std::vector<std::string_view> lines = Split(text, '\n');
  const auto number = std::clamp<std::ptrdiff_t>(error.mark.line + 1, 1, std::ssize(lines));
  const std::string_view line = lines[number - 1];
  const std::string place = fmt::format("{}:{}: not valid YAML", file, number);
  if (line.substr(0, line.find_first_not_of(" \t-")).contains('\t'))
    return BadInput(place + ": the line is indented with a tab", "indent with spaces");
  if (const Result<> plain = CheckNoHiddenSpace(line); !plain)
    return BadInput(place + ": " + plain.error().message, plain.error().hint);
  return BadInput(place + ": " + error.msg,
                  "check the indentation, quotes and brackets on this line and those before it");
}

Result<DocumentValue> Load(const std::string& text, const std::string& file, Result<> encoding) {
  try {
    TRY(CheckSingleDocument(text, file));
    return YamlTreeBuilder(file, std::move(encoding)).Build(YAML::Load(text), "", 1, 0);
  } catch (const YAML::DeepRecursion& error) {
    return BadInput(
        fmt::format("{}:{}: more than {} levels deep", file, error.mark.line + 1, kMaxDepth));
  } catch (const YAML::Exception& error) {
    return SyntaxError(error, text, file);
  }
}

void TrimScalars(DocumentValue& value) {
  value.text = std::string(Trim(value.text));
  for (DocumentValue& child : value.children) TrimScalars(child);
}

}  // namespace

Result<DocumentValue> ParseYaml(std::string_view bytes, const std::string& file) {
  // yaml-cpp decodes UTF-16, which the steps below would damage.
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    if (bytes.contains('\r') && !bytes.contains('\n'))
      return BadInput(file + ": the file is UTF-16 and its lines end in CR alone",
                      "save it as UTF-8");
    return Load(std::string(bytes), file, {});
  }

  // yaml-cpp does not treat a lone "\r" as a line ending, so a comment would hide the rest of the
  // file. It also overlooks a quote that is never closed, if the text ends with a newline.
  std::string text = NormalizeText(bytes);
  text.erase(text.find_last_not_of(" \t\n") + 1);
  TRY(CheckNoNul(text, file));
  // JSON is YAML too, but yaml-cpp cannot decode JSON's escaped surrogate pairs.
  if (Trim(text).starts_with('{')) {
    if (Result<DocumentValue> json = ParseJson(text, file)) {
      TrimScalars(*json);
      return json;
    }
  }
  return Load(text, file, CheckUtf8(text, file));
}

Result<DocumentValue> ReadYamlFile(const std::string& path) {
  return ParseYaml(TRY(ReadInputFile(path)), path);
}

}  // namespace gpuward
