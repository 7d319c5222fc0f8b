// Calls rocPRIM's device-wide algorithms on ELEMENT, so that their kernels are instantiated.
// Nothing here is meant to run.

#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>

struct Buffers {
  void *scratch;
  size_t scratch_bytes;
  ELEMENT *in, *other_in, *out;
  int *keys_in, *keys_out;
  unsigned *offsets, *found;
  unsigned count;
};

#define CALL(algorithm, ...) (void)rocprim::algorithm(b.scratch, b.scratch_bytes, __VA_ARGS__)

void order(Buffers &b) {
  CALL(radix_sort_pairs, b.in, b.out, b.keys_in, b.keys_out, b.count);
  CALL(merge, b.in, b.other_in, b.out, b.count, b.count);
  CALL(unique, b.in, b.out, b.found, b.count);
}

void accumulate(Buffers &b) {
  rocprim::plus<ELEMENT> add;
  unsigned *starts = b.offsets, *ends = b.offsets + 1;
  CALL(reduce, b.in, b.out, b.count, add);
  CALL(inclusive_scan, b.in, b.out, b.count, add);
  CALL(segmented_reduce, b.in, b.out, b.count, starts, ends, add, ELEMENT{});
  CALL(segmented_inclusive_scan, b.in, b.out, b.count, starts, ends, add);
}

void group(Buffers &b) {
  constexpr unsigned bins = 256;
  CALL(reduce_by_key, b.keys_in, b.in, b.count, b.keys_out, b.out, b.found);
  CALL(histogram_even, b.in, b.count, b.keys_out, bins + 1, ELEMENT{0}, ELEMENT{bins});
}
