#include "kube/apiserver/json.h"

#include <boost/json/src.hpp>

namespace gpuward::kube {
namespace {

namespace json = boost::json;

constexpr std::size_t kDeepest = 64;

Yaml Convert(const json::value& value, std::string_view key,
             const std::shared_ptr<const std::string>& file) {
  Yaml yaml;
  yaml.key = key;
  yaml.file = file;
  if (const json::object* object = value.if_object()) {
    yaml.kind = Yaml::Kind::kMap;
    yaml.children.reserve(object->size());
    for (const auto& [name, member] : *object) {
      if (name != "managedFields")
        yaml.children.push_back(Convert(member, {name.data(), name.size()}, file));
    }
  } else if (const json::array* array = value.if_array()) {
    yaml.kind = Yaml::Kind::kList;
    yaml.children.reserve(array->size());
    for (const json::value& item : *array) yaml.children.push_back(Convert(item, key, file));
  } else if (!value.is_null()) {
    yaml.kind = Yaml::Kind::kText;
    const json::string* text = value.if_string();
    yaml.text = text ? std::string(text->data(), text->size()) : json::serialize(value);
  }
  return yaml;
}

}  // namespace

Result<Yaml> ParseJson(std::string_view text) {
  json::monotonic_resource memory;
  json::parse_options options;
  options.max_depth = kDeepest;
  json::error_code error;
  const json::value value = json::parse({text.data(), text.size()}, error, &memory, options);
  if (error) return Fail("it is not JSON: " + error.message());
  return Convert(value, "", std::make_shared<std::string>("the document"));
}

const Yaml& At(const Yaml& object, std::initializer_list<std::string_view> path) {
  static const Yaml none = *ParseJson("null");
  const Yaml* value = &object;
  for (const std::string_view key : path) value = value ? value->Find(key) : nullptr;
  return value ? *value : none;
}

}  // namespace gpuward::kube
