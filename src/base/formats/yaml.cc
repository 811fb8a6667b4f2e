#include "base/formats/yaml.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <sstream>

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include "base/formats/json.h"
#include "base/text/strings.h"
#include "base/text/text_file.h"
#include "base/text/unicode.h"

namespace gpuward {
namespace {

constexpr int kDeepest = 32;
constexpr int kMaxValues = 100'000;
constexpr std::size_t kMaxTextBytes = 16 * kLargestTextFile;

/// A quoted "<<" is an ordinary key.
bool IsMergeKey(const YAML::Node& key) {
  return key.Tag() == "tag:yaml.org,2002:merge" || (key.Tag() == "?" && key.Scalar() == "<<");
}

/// Adds the entries of a merge key's maps. The map's own keys win, and then the earlier maps'.
Result<> Merge(Yaml merged, Yaml& map) {
  std::set<std::string> keys;
  for (const Yaml& entry : map.children) keys.insert(entry.key);
  for (Yaml& source : merged.kind == Yaml::Kind::kList ? merged.children : std::span(&merged, 1)) {
    if (source.kind != Yaml::Kind::kMap)
      return source.Reject("only maps can be merged", "write it like <<: *anchor");
    for (Yaml& entry : source.children) {
      if (keys.insert(entry.key).second) map.children.push_back(std::move(entry));
    }
  }
  return {};
}

/// Copies yaml-cpp's graph, in which an alias shares its anchor's node, into a bounded tree.
class TreeBuilder {
 public:
  /// `encoding` says why the file is not valid Unicode, if that is so.
  TreeBuilder(const std::string& file, Result<> encoding)
      : file_(std::make_shared<std::string>(file)), encoding_(std::move(encoding)) {}

  Result<Yaml> Build(const YAML::Node& node, const std::string& key, int line, int depth) {
    Yaml yaml;
    yaml.key = key;
    yaml.file = file_;
    yaml.line = line;
    if (depth > kDeepest) return yaml.Reject(fmt::format("more than {} levels deep", kDeepest));
    text_bytes_ += key.size() + node.Scalar().size();
    if (++values_ > kMaxValues)
      return yaml.Reject(fmt::format("over {} values once aliases are expanded", kMaxValues));
    if (text_bytes_ > kMaxTextBytes)
      return yaml.Reject(fmt::format("over {} bytes once aliases are expanded", kMaxTextBytes));
    if (node.Tag().starts_with('!') && node.Tag() != "!") {
      return yaml.Reject(Quoted(node.Tag()) + " is a YAML tag", "remove the \"!\", or quote it");
    }

    if (node.IsScalar() && node.Tag() != "tag:yaml.org,2002:null") {
      yaml.kind = Yaml::Kind::kText;
      yaml.text = TRY(TextOf(node));
    } else if (node.IsSequence()) {
      yaml.kind = Yaml::Kind::kList;
      for (const YAML::Node& item : node) {
        const int item_line = item.IsNull() ? line : item.Mark().line + 1;
        yaml.children.push_back(TRY(Build(item, key, item_line, depth + 1)));
      }
    } else if (node.IsMap()) {
      yaml.kind = Yaml::Kind::kMap;
      TRY(AddEntries(node, yaml, depth));
    }
    return yaml;
  }

 private:
  /// Bytes of another encoding do no harm in a comment, so they are refused only here.
  Result<std::string> TextOf(const YAML::Node& scalar) const {
    std::string text;
    std::string_view rest = Trim(scalar.Scalar());
    for (std::size_t bad = 0; (bad = FindInvalidUtf8(rest)) != std::string_view::npos;) {
      TRY(encoding_);
      // yaml-cpp gives the escapes \_ and \N as one byte of Latin-1.
      AppendCharacter(text.append(rest.substr(0, bad)), static_cast<unsigned char>(rest[bad]));
      rest.remove_prefix(bad + 1);
    }
    return text.append(rest);
  }

  Result<> AddEntries(const YAML::Node& map, Yaml& yaml, int depth) {
    std::optional<std::ptrdiff_t> merge_position;
    for (const auto& entry : map) {
      const int line = entry.first.Mark().line + 1;
      const std::string name = TRY(Build(entry.first, yaml.key, line, depth + 1)).text;
      if (IsMergeKey(entry.first)) merge_position = std::ssize(yaml.children);
      yaml.children.push_back(TRY(Build(entry.second, name, line, depth + 1)));
    }
    TRY(yaml.CheckKeysDiffer());
    if (!merge_position) return {};
    Yaml merged = std::move(yaml.children[*merge_position]);
    yaml.children.erase(yaml.children.begin() + *merge_position);
    return Merge(std::move(merged), yaml);
  }

  std::shared_ptr<const std::string> file_;
  Result<> encoding_;
  int values_ = 0;
  std::size_t text_bytes_ = 0;
};

/// Notes where a document starts and how many texts it has, without building it.
struct DocumentStart final : YAML::EventHandler {
  void OnDocumentStart(const YAML::Mark& mark) override { line = mark.line + 1; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override { empty = true; }
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                const std::string&) override {
    ++texts;
    last_text_line = mark.line + 1;
  }
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  int line = 0;
  bool empty = false;
  int texts = 0;
  int last_text_line = 1;
};

/// Refuses anything after the first document, which `YAML::Load` would silently drop. A closing
/// `---` is harmless. `YAML::LoadAll` is no help: it never returns from a stray comma.
/// Too many values are found here in a fraction of the time that loading them takes.
Result<> Survey(const std::string& text, const std::string& file) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (int count = 0;; ++count) {
    DocumentStart document;
    try {
      if (!parser.HandleNextDocument(document)) return {};
    } catch (const YAML::ParserException& error) {
      if (error.msg != YAML::ErrorMsg::EOF_IN_SCALAR) throw;
      return BadInput(fmt::format("{}:{}: a quote is not closed", file, document.last_text_line),
                      "close the quote that opens on this line or soon after it");
    }
    const bool closing_mark = count == 1 && document.empty && document.texts == 0;
    if (count > 0 && !closing_mark) {
      return BadInput(
          fmt::format("{}:{}: text after the end of the first document", file, document.line),
          "check the indentation, and remove any \"---\" between settings");
    }
    if (document.texts > kMaxValues)
      return BadInput(fmt::format("{}:{}: over {} values", file, document.line, kMaxValues));
  }
}

Failure RefuseSyntax(const YAML::Exception& error, std::string_view text, const std::string& file) {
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

Result<Yaml> Load(const std::string& text, const std::string& file, Result<> encoding) {
  try {
    TRY(Survey(text, file));
    return TreeBuilder(file, std::move(encoding)).Build(YAML::Load(text), "", 1, 0);
  } catch (const YAML::DeepRecursion& error) {
    return BadInput(
        fmt::format("{}:{}: more than {} levels deep", file, error.mark.line + 1, kDeepest));
  } catch (const YAML::Exception& error) {
    return RefuseSyntax(error, text, file);
  }
}

void TrimTexts(Yaml& value) {
  value.text = std::string(Trim(value.text));
  for (Yaml& child : value.children) TrimTexts(child);
}

}  // namespace

Result<> Yaml::AllowOnly(std::span<const std::string_view> keys) const {
  if (kind != Kind::kMap && kind != Kind::kEmpty) {
    return Reject("expected \"key: value\" settings, with a space after each colon",
                  "the keys here are " + Join(keys, ", "));
  }
  for (const Yaml& child : children) {
    if (std::ranges::find(keys, child.key) != keys.end()) continue;
    return BadInput(fmt::format("{}: unknown key {}{}", child.Place(), Quoted(child.key),
                                key.empty() ? "" : " under " + key),
                    fmt::format("the nearest valid key is \"{}\"; all are {}",
                                Nearest(child.key, keys), Join(keys, ", ")));
  }
  return {};
}

Result<> Yaml::CheckKeysDiffer() const {
  std::map<std::string_view, int> first_lines;
  for (const Yaml& child : children) {
    if (const auto [first, fresh] = first_lines.emplace(child.key, child.line); !fresh) {
      return child.Reject(fmt::format("already given on line {}", first->second),
                          "merge the two, since one would be ignored");
    }
  }
  return {};
}

const Yaml* Yaml::Find(std::string_view name) const {
  if (kind != Kind::kMap) return nullptr;
  const auto found = std::ranges::find(children, name, &Yaml::key);
  return found == children.end() ? nullptr : &*found;
}

Result<const Yaml*> Yaml::Member(std::string_view name) const {
  const Yaml* member = Find(name);
  if (!member) return Reject(fmt::format("\"{}\" is missing", name));
  return member;
}

std::span<const Yaml> Yaml::Items() const {
  if (kind == Kind::kList || kind == Kind::kEmpty) return children;
  return {this, 1};
}

Result<std::string> Yaml::Text() const {
  if (kind == Kind::kList) return Reject("expected one value, not a list");
  if (kind == Kind::kMap) {
    return Reject("expected a value, not \"key: value\"", "quote a value that contains \": \"");
  }
  if (text.empty()) return Reject("the value is missing");
  return text;
}

Result<std::int64_t> Yaml::Integer(std::int64_t least, std::int64_t most) const {
  const auto number = ParseNumber(TRY(Text()));
  if (!number || *number < static_cast<double>(least) || *number > static_cast<double>(most) ||
      *number != static_cast<double>(static_cast<std::int64_t>(*number))) {
    return Reject(fmt::format("{} is not a whole number from {} to {}", Quoted(text), least, most));
  }
  return static_cast<std::int64_t>(*number);
}

Result<bool> Yaml::Boolean() const {
  constexpr std::array<std::string_view, 6> kWords{"true", "false", "yes", "no", "on", "off"};
  return TRY(OneOf(kWords)) % 2 == 0;
}

Result<std::size_t> Yaml::OneOf(std::span<const std::string_view> words) const {
  const auto found = std::ranges::find(words, Lower(TRY(Text())));
  if (found != words.end()) return found - words.begin();
  return Reject("unknown value " + Quoted(text),
                fmt::format("the nearest valid value is \"{}\"; all are {}", Nearest(text, words),
                            Join(words, ", ")));
}

Result<std::vector<std::size_t>> Yaml::SomeOf(std::span<const std::string_view> words) const {
  std::vector<std::size_t> positions;
  for (const Yaml& item : Items()) {
    const std::string written = TRY(item.Text());
    Yaml word = item;
    for (const std::string_view piece : Split(written, ',')) {
      word.text = Trim(piece);
      positions.push_back(TRY(word.OneOf(words)));
    }
  }
  return positions;
}

std::string Yaml::Place() const { return fmt::format("{}:{}", *file, line); }

Failure Yaml::Reject(std::string_view cause, std::string hint) const {
  return BadInput(
      fmt::format("{}: {}{}{}", Place(), key.substr(0, 80), key.empty() ? "" : ": ", cause),
      std::move(hint));
}

Result<Yaml> ParseYaml(std::string_view bytes, const std::string& file) {
  // yaml-cpp decodes UTF-16, which the steps below would damage.
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    if (bytes.contains('\r') && !bytes.contains('\n'))
      return BadInput(file + ": it is UTF-16 whose lines end in CR alone", "save it as UTF-8");
    return Load(std::string(bytes), file, {});
  }

  // yaml-cpp takes no lone "\r" for a line end, so a comment would hide all that follows it. It
  // also overlooks a quote that is never closed, if the text ends with a line end.
  std::string text = CleanText(bytes);
  text.erase(text.find_last_not_of(" \t\n") + 1);
  TRY(CheckNoNul(text, file));
  // JSON is YAML too, but yaml-cpp lacks its surrogate pairs.
  if (Trim(text).starts_with('{')) {
    if (Result<Yaml> json = ParseJson(text, file)) {
      TrimTexts(*json);
      return json;
    }
  }
  return Load(text, file, CheckUtf8(text, file));
}

Result<Yaml> ReadYamlFile(const std::string& path) {
  return ParseYaml(TRY(ReadInputFile(path)), path);
}

}  // namespace gpuward
