// Workloads for zlib: each of its three searches for matches, inflation, and the checksums.

#include "zlib.h"
#include "workload.h"

enum { SIZE = 4096, ROOM = 2 * SIZE };

static z_stream deflated(int level, int strategy) {
  z_stream stream = {.next_in = random_text(SIZE), .avail_in = SIZE};
  stream.next_out = zeroed(stream.avail_out = ROOM);
  if (deflateInit2(&stream, level, Z_DEFLATED, 11, 4, strategy) != Z_OK ||
      deflate(&stream, Z_FINISH) != Z_STREAM_END)
    abort();
  check_bytes(stream.next_out -= stream.total_out, stream.total_out);
  return stream;
}

WORKLOAD(deflate_fast) { deflated(1, Z_DEFAULT_STRATEGY); }
WORKLOAD(deflate_slow) { deflated(6, Z_DEFAULT_STRATEGY); }
WORKLOAD(deflate_rle) { deflated(6, Z_RLE); }

WORKLOAD(deflate_and_inflate) {
  z_stream packed = deflated(1, Z_DEFAULT_STRATEGY);
  uLongf size = SIZE;
  Bytef *text = zeroed(SIZE);
  if (uncompress(text, &size, packed.next_out, packed.total_out) != Z_OK)
    abort();
  check_bytes(text, size);
}

WORKLOAD(crc32) { check(crc32(0, random_bytes(SIZE), SIZE)); }
WORKLOAD(adler32) { check(adler32(1, random_bytes(SIZE), SIZE)); }
