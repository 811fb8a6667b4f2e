// Compresses the bodies of HTTP responses. Any thread may call these functions.
#pragma once

#include <string>
#include <string_view>

namespace gpuward::net {

/// Whether the value of an `Accept-Encoding` header allows gzip.
bool AcceptsGzip(std::string_view accept_encoding);

/// Compresses for speed, because metrics text is so repetitive that more effort gains little.
std::string Gzip(std::string_view bytes);

}  // namespace gpuward::net
