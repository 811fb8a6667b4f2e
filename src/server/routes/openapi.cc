// The OpenAPI description, from the table of routes.

#include <algorithm>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "server/routes/table.h"

namespace gpuward::server {
namespace {

/// A type is a JSON type or a schema's name. "[]" after it makes a list, and "?" allows null.
struct Item {
  std::string_view name;
  std::string_view type;
  std::string_view meaning = {};
};

constexpr auto kParameters = std::to_array<Item>({
    {"after", "integer", "Only events with a higher id"},
    {"attach", "boolean", "Opens the drivers again"},
    {"clear_ecc", "string", "volatile or aggregate"},
    {"clocks", "string", "1410MHz, 900-1410MHz or default"},
    {"compute_mode", "string", "default, exclusive_process or prohibited"},
    {"detach", "boolean", "Lets go of every driver"},
    {"dry_run", "boolean", "Only checks and plans"},
    {"ecc", "string", "on or off"},
    {"expires", "string", "After how long, such as 30d"},
    {"force", "boolean", "Even if the GPU is in use"},
    {"free", "integer", "The least number of free GPUs"},
    {"gpu", "string", "Selectors, with commas between"},
    {"gpus", "string", "In a declaration, how many. Otherwise true, to list each node's"},
    {"health", "string", "Of a node's worst GPU. Several with commas between"},
    {"health_accept", "boolean", "Stops expecting the GPUs that are missing"},
    {"health_clear", "boolean", "Forgets Xids and errors"},
    {"hosts", "string", "The host list that a join token is for"},
    {"id", "string", "A command's. One that is sent again with the same id is not run again"},
    {"job", "string", "Has a meaning only on an agent's own socket"},
    {"limit", "integer", "At most this many of the newest"},
    {"mig", "string", "on or off"},
    {"mig_create", "string", "Profiles, with commas between"},
    {"mig_delete", "boolean", "Destroys the instances that gpu names"},
    {"mig_profiles", "boolean", "Lists the profiles, and changes nothing"},
    {"model", "string", "Part of a GPU's name"},
    {"name", "string", "A token's"},
    {"node", "string", "A name. In a filter or a declaration, a host list such as gpu[01-16]"},
    {"persistence", "string", "on or off"},
    {"power_limit", "string", "300W or default"},
    {"processors", "integer", "TORQUE's np"},
    {"properties", "string", "TORQUE's, with commas between"},
    {"public_key", "string", "A SubjectPublicKeyInfo in DER, in hexadecimal"},
    {"reason", "string", "Any text"},
    {"reset", "boolean", "Resets the GPUs"},
    {"reusable", "boolean", "Whether a join token outlasts its use"},
    {"role", "string", "viewer, operator, admin or join"},
    {"since", "string", "A time, or a duration ago"},
    {"state", "string", "up, down, drained or unknown. Several with commas between"},
    {"timeout", "string", "Nothing is begun after it. From 1s to 10m"},
    {"until", "string", "A time, or a duration ago"},
});

/// Each with its fields, as "name:type" with spaces between.
constexpr auto kSchemas = std::to_array<Item>({
    {"Object", ""},
    {"Problem", "type:string title:string status:integer code:string detail:string"},
    {"Target", "targets:string[] labels:object"},
    {"Summary",
     "nodes:object simulated_nodes:integer expected_gpus:integer missing_gpus:integer "
     "free_gpus:integer unseen_gpus:integer health:object allocation:object metrics:object"},
    {"Map", "nodes:MapNode[]"},
    {"MapNode",
     "node:string state:string simulated:boolean model:string? reason:string? missing_gpus:integer "
     "index:integer?[] health:string?[] trouble:string?[] allocation:string?[] "
     "utilization_ratio:number?[] memory_used_ratio:number?[]"},
    {"Nodes", "nodes:Node[]"},
    {"Node",
     "node:string simulated:boolean state:string reason:string? since:string? drained:boolean "
     "address:string? reported_at:string? version:string? health:string? trouble:string? "
     "model:string? expected_gpus:integer declared_gpus:integer? missing_gpus:integer "
     "free_gpus:integer utilization_ratio:number? power_watts:number? host:string? "
     "refused_hosts:RefusedHost[]"},
    {"RefusedHost", "host:string? address:string gpus:string[] refused_at:string"},
    {"NodeDocument", "node:string source:string simulated:boolean time:string"},
    {"Receipt",
     "node:string? simulated:boolean id:string time:string who:string from:string? gpu:string? "
     "orders:Order[] force:boolean dry_run:boolean job:string? outcome:string code:string? "
     "message:string? hint:string? changes:Change[]"},
    {"Order", "action:string value:string?"},
    {"Change",
     "index:integer? uuid:string? action:string before:string? wanted:string? after:string? "
     "outcome:string message:string?"},
    {"Audit", "node:string? commands:Receipt[]"},
    {"Tokens", "tokens:Token[]"},
    {"Token",
     "name:string role:string created:string creator:string expires:string? hosts:string? "
     "reusable:boolean"},
    {"Enrolment", "node:string authority:string certificate:string"},
});

std::vector<std::string_view> WordsIn(std::string_view text) {
  return text.empty() ? std::vector<std::string_view>() : Split(text, ' ');
}

void WriteType(JsonWriter& json, std::string_view type) {
  json.Object([&] {
    if (type.ends_with("[]")) {
      json.Field("type", "array");
      WriteType(json.Key("items"), type.substr(0, type.size() - 2));
    } else if (type[0] < 'a') {
      json.Field("$ref", fmt::format("#/components/schemas/{}", type));
    } else {
      json.Field("type", type.substr(0, type.find('?')));
      if (type.ends_with('?')) json.Field("nullable", true);
    }
  });
}

void WriteSchema(JsonWriter& json, const Item& schema) {
  const auto fields = WordsIn(schema.type);
  json.Field("type", "object");
  if (fields.empty()) return;
  json.Key("required").Array(fields, [&](std::string_view field) {
    json.Value(Split(field, ':')[0]);
  });
  json.Key("properties").Object([&] {
    for (const std::string_view field : fields)
      WriteType(json.Key(Split(field, ':')[0]), Split(field, ':')[1]);
  });
}

void WriteResponse(JsonWriter& json, std::string_view description, std::string_view media_type,
                   std::string_view type) {
  json.Object([&] {
    json.Field("description", description);
    json.Key("content").Object(
        [&] { json.Key(media_type).Object([&] { WriteType(json.Key("schema"), type); }); });
  });
}

void WriteOperation(JsonWriter& json, const Route& route) {
  json.Field("summary", route.summary);
  json.Field("x-role", route.role.transform(Word<Role>));
  if (!route.role) json.Key("security").Array(WordsIn(""), [](std::string_view) {});

  std::vector<std::string_view> names = WordsIn(route.parameters);
  const bool variable = route.path.contains('{');
  if (variable) names.insert(names.begin(), route.path.substr(route.path.find('{') + 1, 4));
  json.Key("parameters").Objects(names, [&](const std::string_view& name) {
    const Item& parameter =
        kParameters.at(std::ranges::find(kParameters, name, &Item::name) - kParameters.begin());
    const bool in_path = variable && &name == names.data();
    json.Field("name", name);
    json.Field("in", in_path ? "path" : "query");
    json.Field("required", in_path);
    json.Field("description", parameter.meaning);
    WriteType(json.Key("schema"), parameter.type);
  });
  json.Key("responses").Object([&] {
    const bool text = route.gives.contains('/');
    WriteResponse(json.Key("200"), "Done", text ? route.gives : "application/json",
                  text ? "string" : route.gives);
    WriteResponse(json.Key("default"), "Refused or failed; code says why",
                  "application/problem+json", "Problem");
  });
}

void WritePaths(JsonWriter& json) {
  for (const Route& first : Routes()) {
    if (&*std::ranges::find(Routes(), first.path, &Route::path) != &first) continue;
    json.Key(first.path).Object([&] {
      for (const Route& route : Routes()) {
        if (route.path == first.path)
          json.Key(Lower(route.method)).Object([&] { WriteOperation(json, route); });
      }
    });
  }
}

void WriteComponents(JsonWriter& json) {
  json.Key("securitySchemes").Object([&] {
    json.Key("token").Object([&] {
      json.Field("type", "http");
      json.Field("scheme", "bearer");
    });
  });
  json.Key("schemas").Object([&] {
    for (const Item& schema : kSchemas)
      json.Key(schema.name).Object([&] { WriteSchema(json, schema); });
  });
}

}  // namespace

std::string OpenApiJson() {
  JsonWriter json;
  json.Object([&] {
    json.Field("openapi", "3.0.3");
    json.Key("info").Object([&] {
      json.Field("title", "gpuward's fleet server");
      json.Field("version", Version());
      json.Field("description",
                 "A POST also takes its parameters as a form, or as a flat JSON object. Only a "
                 "reason may be empty, null or an empty list. x-role is "
                 "the least role that an operation takes. Fields may be added to any answer.");
    });
    json.Key("security").Objects(WordsIn("token"), [&](std::string_view name) {
      json.Key(name).Array(WordsIn(""), [](std::string_view) {});
    });
    json.Key("paths").Object([&] { WritePaths(json); });
    json.Key("components").Object([&] { WriteComponents(json); });
  });
  return std::move(json).Finish();
}

}  // namespace gpuward::server
