#include "base/yaml.h"

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include "base/text.h"
#include "base/text_file.h"

namespace gpuward {
namespace {

constexpr int kDeepest = 32;
constexpr int kMostValues = 100'000;
constexpr std::size_t kMostTextBytes = 16 * kLargestTextFile;

/// Of the quoted scalar that `text` starts with. True of a block scalar, which has none.
bool QuoteIsClosed(std::string_view text) {
  const std::size_t open = text.find_first_of("\"'|>");
  if (open == std::string_view::npos || text[open] == '|' || text[open] == '>') return true;
  for (std::size_t i = open + 1; i < text.size(); ++i) {
    if (text[open] == '"' ? text[i] == '\\' : text.substr(i).starts_with("''")) {
      ++i;
    } else if (text[i] == text[open]) {
      return true;
    }
  }
  return false;
}

/// Copies yaml-cpp's graph, in which an alias shares its anchor's node, into a bounded tree.
class TreeBuilder {
 public:
  TreeBuilder(std::string_view text, const std::string& file)
      : lines_(Split(text, '\n')), file_(std::make_shared<std::string>(file)) {}

  Result<Yaml> Build(const YAML::Node& node, const std::string& key, int line, int depth) {
    Yaml yaml;
    yaml.key = key;
    yaml.file = file_;
    yaml.line = line;
    if (depth > kDeepest) return yaml.Refuse(fmt::format("more than {} levels deep", kDeepest));
    text_bytes_ += key.size() + node.Scalar().size();
    if (++values_ > kMostValues)
      return yaml.Refuse(fmt::format("over {} values once aliases are expanded", kMostValues));
    if (text_bytes_ > kMostTextBytes)
      return yaml.Refuse(fmt::format("over {} bytes once aliases are expanded", kMostTextBytes));
    if (node.Tag().starts_with('!') && node.Tag() != "!") {
      return yaml.Refuse(Quoted(node.Tag()) + " is a YAML tag", "remove the \"!\", or quote it");
    }

    if (node.IsScalar()) {
      TRY(CheckOnOneLine(node, yaml));
      yaml.kind = Yaml::Kind::kText;
      yaml.text = Trim(node.Scalar());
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
  // YAML lets a value run on over the next lines. It only ever does by mistake, and swallows them.
  Result<> CheckOnOneLine(const YAML::Node& scalar, const Yaml& yaml) const {
    const std::string_view line = lines_.at(scalar.Mark().line);
    const std::string_view rest =
        line.substr(std::min<std::size_t>(scalar.Mark().column, line.size()));
    const bool plain = scalar.Tag() != "!";
    if (plain && !rest.contains(scalar.Scalar())) {
      return yaml.Refuse("the value runs on into the next line",
                         "check that line's indentation, or add a comma");
    }
    if (!plain && !QuoteIsClosed(rest)) return yaml.Refuse("a quote is not closed on its line");
    return {};
  }

  Result<> AddEntries(const YAML::Node& map, Yaml& yaml, int depth) {
    std::map<std::string, int> first_lines;
    for (const auto& entry : map) {
      const int line = entry.first.Mark().line + 1;
      const std::string name = TRY(Build(entry.first, yaml.key, line, depth + 1)).text;
      Yaml child = TRY(Build(entry.second, name, line, depth + 1));
      if (const auto [first, fresh] = first_lines.emplace(name, child.line); !fresh) {
        return child.Refuse(fmt::format("already given on line {}", first->second),
                            "merge the two, since one would be ignored");
      }
      yaml.children.push_back(std::move(child));
    }
    return {};
  }

  std::vector<std::string_view> lines_;
  std::shared_ptr<const std::string> file_;
  int values_ = 0;
  std::size_t text_bytes_ = 0;
};

/// Notes where a document starts and how many texts it has, without building it.
struct DocumentStart final : YAML::EventHandler {
  void OnDocumentStart(const YAML::Mark& mark) override { line = mark.line + 1; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override { empty = true; }
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t,
                const std::string&) override {
    ++texts;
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
};

/// Refuses anything after the first document, which `YAML::Load` would silently drop. A closing
/// `---` is harmless. `YAML::LoadAll` is no help: it never returns from a stray comma.
/// Too many values are found here in a fraction of the time that loading them takes.
Result<> Survey(const std::string& text, const std::string& file) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (int count = 0;; ++count) {
    DocumentStart document;
    if (!parser.HandleNextDocument(document)) return {};
    const bool closing_mark = count == 1 && document.empty && document.texts == 0;
    if (count > 0 && !closing_mark) {
      return Refuse(
          fmt::format("{}:{}: text after the end of the first document", file, document.line),
          "check the indentation, and remove any \"---\" between settings");
    }
    if (document.texts > kMostValues)
      return Refuse(fmt::format("{}:{}: over {} values", file, document.line, kMostValues));
  }
}

Result<Yaml> ParseWithoutTabs(const std::string& text, const std::string& file) {
  try {
    TRY(Survey(text, file));
    return TreeBuilder(text, file).Build(YAML::Load(text), "", 1, 0);
  } catch (const YAML::DeepRecursion& error) {
    return Refuse(
        fmt::format("{}:{}: more than {} levels deep", file, error.mark.line + 1, kDeepest));
  } catch (const YAML::Exception& error) {
    const auto lines = std::ranges::count(text, '\n');
    const auto line = std::clamp<std::ptrdiff_t>(error.mark.line + 1, 1, lines);
    return Refuse(fmt::format("{}:{}: not valid YAML: {}", file, line, error.msg),
                  "check the indentation, quotes and brackets on this line and those before it");
  }
}

std::string ExpandTabs(std::string_view text, std::size_t width) {
  std::string expanded;
  for (const std::string_view line : Split(text, '\n')) {
    const std::size_t start = expanded.size();
    bool indenting = true;
    for (const char c : line) {
      indenting = indenting && (c == ' ' || c == '\t' || c == '-');
      if (c != '\t') {
        expanded += c;
      } else {
        expanded.append(indenting ? width - (expanded.size() - start) % width : 1, ' ');
      }
    }
    expanded += '\n';
  }
  if (text.ends_with('\n')) expanded.pop_back();
  return expanded;
}

const Yaml* FirstDifference(const Yaml& a, const Yaml& b) {
  if (a.kind != b.kind || a.key != b.key || a.text != b.text) return &a;
  const std::size_t shared = std::min(a.children.size(), b.children.size());
  for (std::size_t i = 0; i < shared; ++i) {
    if (const Yaml* found = FirstDifference(a.children[i], b.children[i])) return found;
  }
  if (a.children.size() == b.children.size()) return nullptr;
  return &(a.children.size() > shared ? a : b).children[shared];
}

}  // namespace

Result<> Yaml::AllowOnly(std::span<const std::string_view> keys) const {
  if (kind != Kind::kMap && kind != Kind::kEmpty) {
    return Refuse("expected \"key: value\" settings, with a space after each colon",
                  "the keys here are " + Join(keys, ", "));
  }
  for (const Yaml& child : children) {
    if (std::ranges::find(keys, child.key) != keys.end()) continue;
    return gpuward::Refuse(fmt::format("{}: unknown key {}{}", child.Place(), Quoted(child.key),
                                       key.empty() ? "" : " under " + key),
                           fmt::format("the nearest valid key is \"{}\"; all are {}",
                                       Nearest(child.key, keys), Join(keys, ", ")));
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
  if (!member) return Refuse(fmt::format("\"{}\" is missing", name));
  return member;
}

std::span<const Yaml> Yaml::Items() const {
  if (kind == Kind::kList || kind == Kind::kEmpty) return children;
  return {this, 1};
}

Result<std::string> Yaml::Text() const {
  if (kind == Kind::kList) return Refuse("expected one value, not a list");
  if (kind == Kind::kMap) {
    return Refuse("expected a value, not \"key: value\"", "quote a value that contains \": \"");
  }
  if (text.empty()) return Refuse("the value is missing");
  return text;
}

Result<std::int64_t> Yaml::Integer(std::int64_t least, std::int64_t most) const {
  const auto number = ParseNumber(TRY(Text()));
  if (!number || *number < static_cast<double>(least) || *number > static_cast<double>(most) ||
      *number != static_cast<double>(static_cast<std::int64_t>(*number))) {
    return Refuse(fmt::format("{} is not a whole number from {} to {}", Quoted(text), least, most));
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
  return Refuse("unknown value " + Quoted(text),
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

Failure Yaml::Refuse(std::string_view cause, std::string cure) const {
  return gpuward::Refuse(
      fmt::format("{}: {}{}{}", Place(), key.substr(0, 80), key.empty() ? "" : ": ", cause),
      std::move(cure));
}

Result<Yaml> ParseYaml(std::string_view text, const std::string& file) {
  const std::string usual = ExpandTabs(text, 8);
  Result<Yaml> reading = ParseWithoutTabs(usual, file);
  if (!text.contains('\t')) return reading;
  for (const std::size_t width : {4, 2}) {
    const std::string expanded = ExpandTabs(text, width);
    if (expanded == usual) continue;
    Result<Yaml> other = ParseWithoutTabs(expanded, file);
    if (!other) continue;
    if (!reading) {
      reading = std::move(other);
    } else if (const Yaml* difference = FirstDifference(*reading, *other)) {
      return difference->Refuse("tabs and spaces are mixed, and the meaning depends on tab width",
                                "indent with spaces only");
    }
  }
  return reading;
}

Result<Yaml> ReadYamlFile(const std::string& path) {
  return ParseYaml(TRY(ReadTextFile(path)), path);
}

}  // namespace gpuward
