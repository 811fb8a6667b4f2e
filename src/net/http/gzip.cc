#include "net/http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <new>

#include "net/http/message.h"

namespace gpuward::net {

bool AcceptsGzip(std::string_view accept_encoding) {
  return AcceptWeightOf(accept_encoding, "gzip") > 0;
}

std::string Gzip(std::string_view bytes) {
  constexpr int kLevel = 2;
  constexpr int kWindowWithGzipHeader = 14 + 16;
  constexpr int kMemoryLevel = 6;
  z_stream stream{};
  if (deflateInit2(&stream, kLevel, Z_DEFLATED, kWindowWithGzipHeader, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  packed.shrink_to_fit();
  deflateEnd(&stream);
  return packed;
}

}  // namespace gpuward::net
