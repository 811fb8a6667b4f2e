#pragma once

#include <string>
#include <string_view>

namespace gpuward::net {

/// By the value of an Accept-Encoding header.
bool TakesGzip(std::string_view accept_encoding);

/// Tuned for speed: metrics text is so repetitive that more effort gains little.
std::string Gzip(std::string_view bytes);

}  // namespace gpuward::net
