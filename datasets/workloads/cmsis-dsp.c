// Workloads for CMSIS-DSP's filters, matrices and FFTs. Sizes are uneven, so that loop tails run.
//
// The library is built with -ffast-math, which lets a back end round differently. So a workload
// uses floats only where every step is exact.

#include "dsp/filtering_functions.h"
#include "dsp/matrix_functions.h"
#include "workload.h"

typedef float32_t f32_t;

// Every buffer is this long, which leaves room for vector loads past the end of the data.
enum { LENGTH = 512, BLOCK = 66, TAPS = 24, ROWS = 11, INNER = 14, COLUMNS = 10 };

#define EMPTY(type) ((type##_t *)zeroed(LENGTH * sizeof(type##_t)))
#define SEEDED(type) seeded_##type()
#define CHECK(type, out)                                                                           \
  _Generic(out,                                                                                    \
      f32_t *: check_floats((f32_t *)out, LENGTH),                                                 \
      default: check_bytes(out, LENGTH * sizeof *out))

// An eighth of full scale, so that sums seldom saturate.
#define SEEDER(type)                                                                               \
  static type##_t *seeded_##type(void) {                                                           \
    type##_t *values = random_bytes(LENGTH * sizeof *values);                                      \
    for (int i = 0; i < LENGTH; i++)                                                               \
      values[i] >>= 3;                                                                             \
    return values;                                                                                 \
  }
SEEDER(q7)
SEEDER(q15)
SEEDER(q31)
static f32_t *seeded_f32(void) { return random_floats(LENGTH); }

// The statements read `in` and write `out`.
#define RUN(name, type, ...)                                                                       \
  WORKLOAD(name##_##type) {                                                                        \
    type##_t *in = SEEDED(type), *out = EMPTY(type);                                               \
    __VA_ARGS__;                                                                                   \
    CHECK(type, out);                                                                              \
  }

#define SLIDE(name, type) RUN(name, type, arm_##name##_##type(in, BLOCK, SEEDED(type), 23, out))
SLIDE(conv, q7)
SLIDE(conv, q15)
SLIDE(conv, q31)
SLIDE(conv_fast, q15)
SLIDE(correlate, q15)
SLIDE(correlate, q31)
SLIDE(correlate, f32)
SLIDE(correlate_fast, q15)

// The arguments after `type` are those of the filter's `init`.
#define FILTER(name, type, ...)                                                                    \
  RUN(name, type, arm_##name##_instance_##type filter;                                             \
      arm_##name##_init_##type(&filter, __VA_ARGS__);                                              \
      arm_##name##_##type(&filter, in, out, BLOCK))
FILTER(fir, q15, TAPS, SEEDED(q15), EMPTY(q15), BLOCK)
FILTER(fir_decimate, q15, TAPS, 3, SEEDED(q15), EMPTY(q15), BLOCK)
FILTER(fir_decimate, f32, TAPS, 3, SEEDED(f32), EMPTY(f32), BLOCK)
FILTER(fir_interpolate, q15, 3, TAPS, SEEDED(q15), EMPTY(q15), BLOCK)
FILTER(fir_interpolate, q31, 3, TAPS, SEEDED(q31), EMPTY(q31), BLOCK)
FILTER(fir_lattice, q15, 9, SEEDED(q15), EMPTY(q15))
FILTER(iir_lattice, q31, 9, SEEDED(q31), SEEDED(q31), EMPTY(q31), BLOCK)

RUN(biquad_32x64, q31, arm_biquad_cas_df1_32x64_ins_q31 filter;
    arm_biquad_cas_df1_32x64_init_q31(&filter, 3, SEEDED(q31), EMPTY(q63), 1);
    arm_biquad_cas_df1_32x64_q31(&filter, in, out, BLOCK))

static int32_t delays[] = {0, 3, 4, 9, 17, 22, 30};
RUN(fir_sparse, q15, arm_fir_sparse_instance_q15 filter;
    arm_fir_sparse_init_q15(&filter, 7, SEEDED(q15), EMPTY(q15), delays, 30, BLOCK);
    arm_fir_sparse_q15(&filter, in, out, EMPTY(q15), EMPTY(q31), BLOCK))

// The table of reciprocals is not in the dataset, so seeded numbers stand in for it.
#define ADAPT(name, type, ...)                                                                     \
  RUN(name, type,                                                                                  \
      arm_##name##_instance_##type filter = {.numTaps = TAPS,                                      \
                                             .pState = EMPTY(type),                                \
                                             .pCoeffs = SEEDED(type),                              \
                                             __VA_ARGS__};                                         \
      arm_##name##_##type(&filter, in, SEEDED(type), out, EMPTY(type), BLOCK))
ADAPT(lms, q15, .mu = 1 << 11)
ADAPT(lms, q31, .mu = 1 << 27)
ADAPT(lms_norm, q15, .mu = 1 << 11, .recipTable = SEEDED(q15))

#define MATRIX(type, rows, columns, data) &(arm_matrix_instance_##type){rows, columns, data}
#define MULTIPLY(name, type, ...)                                                                  \
  RUN(name, type,                                                                                  \
      check(arm_##name##_##type(MATRIX(type, ROWS, INNER, in),                                     \
                                MATRIX(type, INNER, COLUMNS, SEEDED(type)),                        \
                                MATRIX(type, ROWS, COLUMNS, out) __VA_OPT__(, ) __VA_ARGS__)))
MULTIPLY(mat_mult, q15, EMPTY(q15))
MULTIPLY(mat_mult, q31)
MULTIPLY(mat_mult, f32)
MULTIPLY(mat_mult_fast, q15, EMPTY(q15))
MULTIPLY(mat_cmplx_mult, q15, EMPTY(q15))
MULTIPLY(mat_cmplx_mult, f32)

RUN(mat_vec_mult, q7, arm_mat_vec_mult_q7(MATRIX(q7, 19, 23, in), SEEDED(q7), out))
RUN(mat_trans, q31, check(arm_mat_trans_q31(MATRIX(q31, 19, 23, in), MATRIX(q31, 23, 19, out))))

// Seeded numbers stand in for the twiddle factors too.
#define BUTTERFLIES(name, type)                                                                    \
  void arm_##name##_##type(type##_t *, uint32_t, const type##_t *, uint32_t);                      \
  RUN(name, type, arm_##name##_##type(out = in, 256, SEEDED(type), 1))
BUTTERFLIES(radix4_butterfly, q15)
BUTTERFLIES(radix4_butterfly, q31)
