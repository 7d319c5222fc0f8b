// Workloads for the C functions of the `kernels` dataset.

#include "workload.h"

struct record;
void copy_rows(uint8_t *, const uint8_t *, int, size_t, int, int);
void clear_rows(uint32_t *, int, size_t, int);
void pad_image(uint8_t *, const uint8_t *, int, size_t, size_t);
int copy_matching(struct record *, const struct record *, int, uint32_t);
void fir_q15(int16_t *, const int16_t *, const int16_t *, int, int);
void fir_12_taps(int32_t *, const int16_t *, const int16_t *, int);
void fir_decimate(float *, const float *, const float *, int, int, int);
void biquad_cascade(int32_t *, int, const int32_t *, int32_t *, int, int);
int32_t lms_update(int16_t *, const int16_t *, const int16_t *, int, int, int);
void autocorrelate(int32_t *, const int16_t *, int, int);
uint32_t cheap_invariants(const uint32_t *, int, uint32_t, uint32_t);
uint32_t costly_invariants(const uint32_t *, int, uint32_t);
void cold_invariants(uint32_t *, int, uint32_t, uint32_t);
uint32_t wide_constants(const uint32_t *, int);
void invariants_across_calls(void (*)(int, int, int, int), int, int, int);
uint32_t two_results(uint32_t *, int, uint32_t, uint32_t);
void convert_colours(uint8_t *, const uint8_t *, int, const int16_t *, int);
void matrix_multiply(float *, const float *, const float *, int, int, int);
void matrix_multiply_tiled(int32_t *, const int16_t *, const int16_t *, int, int, int);
void transpose(int16_t *, const int16_t *, int, int);
void convolve_3x3(uint8_t *, const uint8_t *, const int8_t *, int, int, int, int);
void stencil_7_points(int32_t *, const int32_t *, int, int, int, int, int);

// Makes `call` with `out` pointing at `size` seeded bytes, and checks them afterwards.
#define WRITES(name, size, call)                                                                   \
  WORKLOAD(name) {                                                                                 \
    void *out = random_bytes(size);                                                                \
    call;                                                                                          \
    check_bytes(out, size);                                                                        \
  }

// Ten bits wide, so that no signed sum overflows.
static int16_t *samples(int count) {
  int16_t *values = random_bytes(2 * count);
  for (int i = 0; i < count; i++)
    values[i] >>= 6;
  return values;
}

static int32_t *wide_samples(int count) {
  int32_t *values = random_bytes(4 * count);
  for (int i = 0; i < count; i++)
    values[i] >>= 12;
  return values;
}

WRITES(copy_rows, 640, copy_rows(out, random_bytes(768), 16, 37, 40, 48))
WRITES(clear_rows, 1024, clear_rows(out, 16, 13, 16))
WRITES(pad_image, 688, pad_image(out, random_bytes(592), 16, 37, 3))
WRITES(copy_matching, 2048, check(copy_matching(out, random_bytes(2048), 64, 1)))

WRITES(fir_q15, 128, fir_q15(out, samples(96), samples(29), 64, 29))
WRITES(fir_12_taps, 400, fir_12_taps(out, samples(112), samples(12), 100))
WRITES(fir_decimate, 64, fir_decimate(out, random_floats(64), random_floats(15), 16, 15, 3))
WRITES(biquad_cascade, 256, biquad_cascade(out, 64, wide_samples(15), zeroed(48), 3, 1))
WORKLOAD(lms_update) {
  int16_t *taps = samples(19);
  check(lms_update(taps, samples(64), samples(40), 40, 19, 9000));
  check_bytes(taps, 38);
}
WRITES(autocorrelate, 48, autocorrelate(out, samples(120), 120, 12))

WORKLOAD(cheap_invariants) { check(cheap_invariants(random_bytes(400), 100, 12345, 6789)); }
WORKLOAD(costly_invariants) { check(costly_invariants(random_bytes(400), 100, 987654321)); }
WORKLOAD(cold_invariants) {
  uint32_t *data = random_bytes(4 * 13 * 100);
  data[7] = data[61] = 0;
  cold_invariants(data, 100, 12345, 6789);
  check_bytes(data, 4 * 13 * 100);
}
WORKLOAD(wide_constants) { check(wide_constants(random_bytes(400), 100)); }
static void visit(int a, int b, int c, int d) { check(a), check(b), check(c), check(d); }
WORKLOAD(invariants_across_calls) { invariants_across_calls(visit, 50, 123, 456); }
WRITES(two_results, 404, check(two_results(out, 100, 0x9E3779B1, 0x85EBCA6B)))
WRITES(convert_colours, 300, convert_colours(out, random_bytes(300), 100, samples(12), 16))

WRITES(matrix_multiply, 396, matrix_multiply(out, random_floats(90), random_floats(110), 9, 10, 11))
WRITES(matrix_multiply_tiled, 576,
       matrix_multiply_tiled(out, samples(204), samples(204), 12, 17, 12))
WRITES(transpose, 874, transpose(out, samples(437), 19, 23))
WRITES(convolve_3x3, 480, convolve_3x3(out, random_bytes(480), random_bytes(9), 37, 12, 40, 7))
WRITES(stencil_7_points, 3192, stencil_7_points(out, wide_samples(798), 19, 7, 6, -6, 1))
