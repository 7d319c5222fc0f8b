// Filters: coefficients and state that want to stay in registers for the whole loop.

#include <stdint.h>

static int16_t saturate_q15(int32_t value) {
  return value > INT16_MAX ? INT16_MAX : value < INT16_MIN ? INT16_MIN : value;
}

void fir_q15(int16_t *restrict out, const int16_t *in, const int16_t *taps, int count, int length) {
  for (int i = 0; i < count; i++) {
    int32_t sum = 0;
    for (int k = 0; k < length; k++)
      sum += in[i + k] * taps[k];
    out[i] = saturate_q15(sum >> 15);
  }
}

// The twelve taps are hoisted, and no core has twelve registers to spare.
void fir_12_taps(int32_t *restrict out, const int16_t *in, const int16_t *taps, int count) {
  for (int i = 0; i < count; i++) {
    int32_t sum = 0;
#pragma clang loop unroll(full)
    for (int k = 0; k < 12; k++)
      sum += in[i + k] * taps[k];
    out[i] = sum;
  }
}

void fir_decimate(float *restrict out, const float *in, const float *taps, int count, int length,
                  int factor) {
  for (int i = 0; i + 4 <= count; i += 4) {
    const float *window = in + i * factor;
    float sums[4] = {0};
    for (int k = 0; k < length; k++)
      for (int lane = 0; lane < 4; lane++)
        sums[lane] += window[lane * factor + k] * taps[k];
    for (int lane = 0; lane < 4; lane++)
      out[i + lane] = sums[lane];
  }
}

void biquad_cascade(int32_t *samples, int count, const int32_t *restrict coefficients,
                    int32_t *restrict state, int stages, int shift) {
  for (int stage = 0; stage < stages; stage++, coefficients += 5, state += 4) {
    const int32_t *c = coefficients;
    for (int i = 0; i < count; i++) {
      int64_t sum = (int64_t)c[0] * samples[i];
      for (int k = 0; k < 4; k++)
        sum += (int64_t)c[k + 1] * state[k];
      state[1] = state[0];
      state[0] = samples[i];
      state[3] = state[2];
      state[2] = samples[i] = (int32_t)(sum >> (31 - shift));
    }
  }
}

int32_t lms_update(int16_t *restrict taps, const int16_t *in, const int16_t *wanted, int count,
                   int length, int rate) {
  int32_t error = 0;
  for (int i = 0; i < count; i++) {
    int32_t sum = 0;
    for (int k = 0; k < length; k++)
      sum += in[i + k] * taps[k];
    error = (wanted[i] - (sum >> 15)) * rate >> 15;
    for (int k = 0; k < length; k++)
      taps[k] = saturate_q15(taps[k] + (error * in[i + k] >> 15));
  }
  return error;
}

void autocorrelate(int32_t *restrict out, const int16_t *in, int count, int lags) {
  for (int lag = 0; lag < lags; lag++) {
    int64_t sum = 0;
    for (int i = lag; i < count; i++)
      sum += in[i] * in[i - lag];
    out[lag] = (int32_t)(sum >> 8);
  }
}
