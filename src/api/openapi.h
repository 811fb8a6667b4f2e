// Generates a program's OpenAPI description from its table of routes and from api/schemas.yaml.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "api/router.h"

namespace gpuward::api {

/// `access_rules` is a sentence or two for the description's readers on who may use the routes.
std::string OpenApiJson(std::string_view title, std::string_view access_rules,
                        std::span<const Route> routes);

}  // namespace gpuward::api
