#include "api/openapi.h"

#include <algorithm>

#include "api/card_document.h"
#include "api/client.h"
#include "api/fleet_documents.h"
#include "api/response.h"
#include "api/search_documents.h"
#include "base/system/process.h"

namespace gpuward::api {
namespace {

constexpr std::string_view kSchemasJson =
#include "schemas.inc"
    ;

struct ParameterDescription {
  std::string_view name;
  std::string_view type;
  std::string_view description;
  std::string_view only_on_path = {};
};

constexpr std::string_view kRunIdDescription =
    "Returns the report of this run in place of the list, and renews the run's lease.";

/// The first row that fits is used, so a row for one path comes before the general row.
constexpr auto kParameters = std::to_array<ParameterDescription>({
    {"account", "string", "Returns only the jobs of this scheduler account."},
    {"action", "string", "Returns only the commands that have this action, such as power_limit."},
    {"after", "integer", "Returns only the events that have a higher ID."},
    {"attach", "boolean", "Makes the agent open the drivers again."},
    {"before", "string", "Where the page starts. Pass the field next of the page before it."},
    {"by", "string",
     "The keys to group by, with commas: user, account, namespace, model, node, day."},
    {"clear_ecc", "string", "The ECC error counts to clear: volatile or aggregate."},
    {"clocks", "string", "The clocks to lock, such as 1410MHz or 900-1410MHz, or default."},
    {"compute_mode", "string", "The mode to set: default, exclusive_process or prohibited."},
    {"detach", "boolean", "Makes the agent close every driver."},
    {"diag", "string", "Starts a diagnostic run at this level: quick, standard or long."},
    {"diag_cancel", "string", "Stops the diagnostic run that has this ID."},
    {"diag_duration", "string", "How long the run's stress test lasts, such as 10m."},
    {"diag_lease", "string", "Stops the run once nobody has asked for its report for this long."},
    {"diag_tests", "string",
     "A comma-separated list of the tests to run, in place of the level's."},
    {"dry_run", "boolean", "Checks and plans the command, and changes nothing."},
    {"ecc", "string", "Turns ECC on or off."},
    {"exact", "boolean", "Leaves out stored minutes that lie partly outside the period."},
    {"expires", "string", "How long the token lasts, such as 30d."},
    {"force", "boolean", "Makes the change even if the GPU is in use."},
    {"format", "string", "How messages are written: json, slack or alertmanager."},
    {"free", "integer", "Returns only nodes that have at least this many free GPUs."},
    {"gpu", "string", "A comma-separated list of GPU selectors."},
    {"gpus", "integer", "The number of GPUs that each node should have.", kDeclareRoute},
    {"gpus", "boolean", "Includes each node's GPUs."},
    {"health", "string", "Returns only nodes whose worst GPU has a health in this list."},
    {"health_accept", "boolean", "Stops expecting the GPUs that are missing."},
    {"health_clear", "boolean", "Clears the findings about Xids and errors."},
    {"hosts", "string", "The host list of the nodes that may join with the token."},
    {"id", "string", "The job's ID.", kJobsRoute},
    {"id", "string", "The job's ID.", "/v1/jobs.csv"},
    {"id", "string", "The job's ID. It is required.", kFleetJobRoute},
    {"id", "string", "The card's UUID or serial number. It is required.", kCardRoute},
    {"id", "string", kRunIdDescription, kDiagRoute},
    {"id", "string", kRunIdDescription, "/v1/nodes/{node}/diag"},
    {"id", "string", "Returns only this run, and adds its reports.", kDiagSearchRoute},
    {"id", "string", "Returns only the entries of this command.", kAuditSearchRoute},
    {"id", "string", "The command's ID. A command is not run again if its ID is repeated."},
    {"job", "string", "A starting job that does not count as using the GPU. A server ignores it."},
    {"limit", "integer", "The maximum number of items to return."},
    {"metric", "string", "A comma-separated list of metric keys."},
    {"mig", "string", "Turns MIG mode on or off."},
    {"mig_create", "string", "A comma-separated list of the profiles of MIG instances to create."},
    {"mig_delete", "boolean", "Destroys the MIG instances that gpu names."},
    {"mig_profiles", "boolean", "Lists the MIG profiles, and changes nothing."},
    {"model", "string",
     "Returns only nodes that have a GPU whose name contains this text. Only such GPUs then "
     "count as free."},
    {"month", "string", "A calendar month in UTC, such as 2026-12, in place of since and until."},
    {"name", "string", "The name of the token or the target."},
    {"namespace", "string", "Returns only the pods of this Kubernetes namespace."},
    {"node", "string", "A node's name. A filter or a declaration accepts a list, as gpu[01-16]."},
    {"offset", "integer", "The number of matching jobs to skip, for paging."},
    {"on", "string", "A comma-separated list of the kinds of notification to send."},
    {"outcome", "string", "Returns only the commands that had this outcome, such as failed."},
    {"persistence", "string", "Turns persistence mode on or off."},
    {"power_limit", "string", "The power limit to set, such as 300W, or default."},
    {"processors", "integer", "The node's np in TORQUE."},
    {"properties", "string", "A comma-separated list of the node's properties in TORQUE."},
    {"public_key", "string", "The node's SubjectPublicKeyInfo in DER, written in hexadecimal."},
    {"reason", "string", "Any text that says why."},
    {"repair", "string", "Starts a repair of the GPUs with this remedy: auto, reset or reboot."},
    {"repair_cancel", "boolean", "Cancels the repairs of the GPUs."},
    {"reset", "boolean", "Resets the GPUs."},
    {"resolution", "string", "The length of each point: full, minute, hour or day."},
    {"reusable", "boolean", "Lets a join token be used more than once."},
    {"role", "string", "The token's role: viewer, operator, admin or join."},
    {"run", "integer", "Returns only this run of the job. The first run is 1."},
    {"since", "string", "The start of the period, as a time or as a duration before now."},
    {"skip_breaker", "boolean", "Starts the repair without asking the fleet's breaker."},
    {"sort", "string", "The jobs' order, highest first: start, gpu_hours, waste or energy."},
    {"state", "string", "Returns only nodes in a state of this list: up, down, drained, unknown."},
    {"timeout", "string", "The time after which no change is begun, from 1s to 10m."},
    {"ungrouped", "boolean", "Returns each entry as a group of its own."},
    {"until", "string", "The end of the period, as a time or as a duration before now."},
    {"url", "string", "Where messages are posted. It is a secret, so send it in the body."},
    {"user", "string", "Returns only the jobs of the user with this name or UID."},
    {"verbose", "boolean", "Lists each check as passed, failed or not possible."},
    {"verdict", "string",
     "Returns only runs with this verdict: pass, warning, not_tested or fail."},
    {"who", "string", "Returns only the commands whose sender's name contains this text."},
});

void WriteParameter(JsonWriter& json, const Route& route, std::string_view name, bool in_path) {
  const auto* row = std::ranges::find_if(kParameters, [&](const ParameterDescription& each) {
    return each.name == name && (each.only_on_path.empty() || each.only_on_path == route.path);
  });
  const ParameterDescription& parameter = kParameters.at(row - kParameters.begin());
  json.Field("name", name);
  json.Field("in", in_path ? "path" : "query");
  json.Field("required", in_path);
  json.Field("description", parameter.description);
  json.Key("schema").Object([&] { json.Field("type", parameter.type); });
}

void WriteResponse(JsonWriter& json, std::string_view description, std::string_view media_type,
                   std::string_view schema) {
  json.Object([&] {
    json.Field("description", description);
    json.Key("content").Object([&] {
      json.Key(media_type).Object([&] {
        json.Key("schema").Object(
            [&] { json.Field("$ref", fmt::format("#/components/schemas/{}", schema)); });
      });
    });
  });
}

void WriteOperation(JsonWriter& json, const Route& route, bool uses_tokens) {
  json.Field("summary", route.summary);
  if (uses_tokens) {
    json.Field("x-role", route.role.transform(EnumName<Role>));
    if (!route.role) json.Key("security").Verbatim("[]");
  }
  std::vector<std::string_view> names;
  if (!route.parameters.empty()) names = Split(route.parameters, ' ');
  const std::string_view variable = route.PathVariable();
  if (!variable.empty()) names.insert(names.begin(), variable);
  json.Key("parameters").Objects(names, [&](std::string_view name) {
    WriteParameter(json, route, name, name == variable);
  });
  json.Key("responses").Object([&] {
    const bool is_text = route.response.contains('/');
    WriteResponse(json.Key("200"), "The request succeeded.",
                  is_text ? route.response : "application/json", is_text ? "Text" : route.response);
    WriteResponse(json.Key("default"), "The request was refused or failed, and code says why.",
                  "application/problem+json", "Problem");
  });
}

void WritePaths(JsonWriter& json, std::span<const Route> routes, bool uses_tokens) {
  for (const Route& first : routes) {
    const bool repeated = &*std::ranges::find(routes, first.path, &Route::path) != &first;
    if (repeated || IsInternalPath(first.path)) continue;
    json.Key(first.path).Object([&] {
      for (const Route& route : routes) {
        if (route.path == first.path)
          json.Key(Lower(route.method)).Object([&] { WriteOperation(json, route, uses_tokens); });
      }
    });
  }
}

}  // namespace

std::string OpenApiJson(std::string_view title, std::string_view access_rules,
                        std::span<const Route> routes) {
  const bool uses_tokens =
      std::ranges::any_of(routes, [](const Route& route) { return route.role.has_value(); });
  return JsonObject([&](JsonWriter& json) {
    json.Field("openapi", "3.0.3");
    json.Key("info").Object([&] {
      json.Field("title", title);
      json.Field("version", Version());
      json.Field("description",
                 fmt::format("{} A POST also accepts its parameters as a form, or as a flat JSON "
                             "object. Only a reason may be empty, null or an empty list. A later "
                             "release may add fields to any response.",
                             access_rules));
    });
    if (uses_tokens) json.Key("security").Verbatim(R"([{"token":[]}])");
    json.Key("paths").Object([&] { WritePaths(json, routes, uses_tokens); });
    json.Key("components").Object([&] {
      if (uses_tokens)
        json.Key("securitySchemes").Verbatim(R"({"token":{"type":"http","scheme":"bearer"}})");
      json.Key("schemas").Verbatim(kSchemasJson);
    });
  });
}

}  // namespace gpuward::api
