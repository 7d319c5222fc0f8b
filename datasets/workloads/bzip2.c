// Workloads for bzip2, which sorts a block in one way below 10,000 bytes and in another above.

#include "bzlib.h"
#include "workload.h"

// The dataset leaves these out, as they hold no code.
#include "crctable.c"
#include "randtable.c"

void bz_internal_error(int code) { abort(); }

static void round_trip(unsigned size) {
  unsigned packed_size = 2 * size;
  char *packed = zeroed(packed_size), *text = zeroed(size);
  if (BZ2_bzBuffToBuffCompress(packed, &packed_size, random_text(size), size, 1, 0, 0) != BZ_OK ||
      BZ2_bzBuffToBuffDecompress(text, &size, packed, packed_size, 0, 0) != BZ_OK)
    abort();
  check_bytes(packed, packed_size);
  check_bytes(text, size);
}

WORKLOAD(bzip2_fallback_sort) { round_trip(1500); }
WORKLOAD(bzip2_main_sort) { round_trip(10240); }
