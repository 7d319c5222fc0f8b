// Workloads for LZ4 and xxHash.

#include "lz4.h"
#include "workload.h"
#include "xxhash.h"

enum { SIZE = 8192, ROOM = 2 * SIZE };

WORKLOAD(lz4_round_trip) {
  char *packed = zeroed(ROOM), *text = zeroed(SIZE);
  int size = LZ4_compress_default(random_text(SIZE), packed, SIZE, ROOM);
  if (LZ4_decompress_safe(packed, text, size, SIZE) != SIZE)
    abort();
  check_bytes(packed, size);
  check_bytes(text, SIZE);
}

WORKLOAD(lz4_stream) {
  LZ4_stream_t *stream = LZ4_createStream();
  char *text = random_text(SIZE), *packed = zeroed(ROOM);
  for (int at = 0; at < SIZE; at += 1024)
    check_bytes(packed, LZ4_compress_fast_continue(stream, text + at, packed, 1024, ROOM, 1));
}

WORKLOAD(xxh32) { check(XXH32(random_bytes(SIZE), SIZE - 3, 1)); }
WORKLOAD(xxh64) {
  XXH64_hash_t hash = XXH64(random_bytes(SIZE), SIZE - 3, 1);
  check_bytes(&hash, sizeof hash);
}
