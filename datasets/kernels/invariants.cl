// Loop invariants in vector registers, which cost occupancy first and spills later.

#include "work_item.h"

static inline uint mix_rounds(global const uint *in, int count, int rounds) {
  uint seed = in[work_item()], sum = 0;
  for (int i = 0; i < count; i++) {
    sum += in[i];
#pragma unroll
    for (int k = 1; k <= rounds; k++)
      sum = (sum ^ (seed + k)) * 33;
  }
  return sum;
}

KERNEL few_invariants(global uint *out, global const uint *in, int count) {
  out[work_item()] = mix_rounds(in, count, 8);
}

KERNEL many_invariants(global uint *out, global const uint *in, int count) {
  out[work_item()] = mix_rounds(in, count, 48);
}

CROWDED KERNEL crowded_invariants(global uint *out, global const uint *in, int count) {
  out[work_item()] = mix_rounds(in, count, 72);
}

// The invariants are the same in every lane, so they crowd the scalar registers.
KERNEL uniform_invariants(global uint *data, int count, uint a, uint b) {
  uint value = data[work_item()];
  for (int i = 0; i < count; i++) {
#pragma unroll
    for (uint k = 1; k <= 56; k++)
      value = (value ^ (a + k)) * (b - k);
  }
  data[work_item()] = value;
}

// Only a divergent, rare branch wants the invariants.
KERNEL cold_invariants(global float *out, global const float *in, int count, float limit) {
  float scale = in[work_item()], sum = 0;
  for (int i = 0; i < count; i++) {
    sum += in[i] * scale;
    if (sum > limit) {
#pragma unroll
      for (int k = 1; k <= 16; k++)
        out[work_item() + k * count] = sum * (scale + k);
      sum = 0;
    }
  }
  out[work_item()] = sum;
}
