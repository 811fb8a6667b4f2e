// Writes the JSON document of a card's life. Fields may be added, here and in api/schemas.yaml, but
// never changed. Any thread may call this function.
#pragma once

#include <string>
#include <string_view>

#include "model/card_life.h"

namespace gpuward::api {

inline constexpr std::string_view kCardRoute = "/v1/card";

std::string CardJson(const CardLife& life);

}  // namespace gpuward::api
