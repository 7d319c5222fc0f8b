// More loop invariants than there are registers: is each better reloaded, or computed again?

#include <stdint.h>

// Every invariant is one instruction away from a value that stays live anyway.
uint32_t cheap_invariants(const uint32_t *in, int count, uint32_t a, uint32_t b) {
  uint32_t sum = 0;
  for (int i = 0; i < count; i++) {
#pragma clang loop unroll(full)
    for (uint32_t k = 1; k <= 7; k++)
      sum = (sum ^ (a + k)) * (b - k) + in[i];
  }
  return sum;
}

// Here a reload is cheaper than the division behind it.
uint32_t costly_invariants(const uint32_t *in, int count, uint32_t a) {
  uint32_t sum = 0;
  for (int i = 0; i < count; i++) {
#pragma clang loop unroll(full)
    for (uint32_t k = 3; k < 27; k += 2)
      sum = (sum ^ in[i]) * (a / k);
  }
  return sum;
}

// Only a rare branch wants the invariants.
void cold_invariants(uint32_t *data, int count, uint32_t a, uint32_t b) {
  for (int i = 0; i < count; i++) {
    if (__builtin_expect(data[i] == 0, 0)) {
#pragma clang loop unroll(full)
      for (int k = 1; k <= 12; k++)
        data[count + k * i] ^= (a << k) + b;
    }
    data[i] += a;
  }
}

// Constants too wide for an immediate, which the allocator can rematerialise.
uint32_t wide_constants(const uint32_t *in, int count) {
  uint32_t lanes[4] = {0};
  for (int i = 0; i < count; i++)
    for (uint32_t k = 0; k < 4; k++) {
      uint32_t mixed = (lanes[k] ^ in[i]) * (0x9E3779B1u + 0x10002u * k) + 0x7F4A7C15u * (k + 1);
      lanes[k] = __builtin_rotateleft32(mixed, 13) ^ (0x85EBCA6Bu >> k);
    }
  return lanes[0] ^ lanes[1] ^ lanes[2] ^ lanes[3];
}

// The call leaves only the callee-saved registers.
void invariants_across_calls(void (*visit)(int, int, int, int), int count, int x, int y) {
  for (int i = 0; i < count; i++) {
    visit(x + 1, y + 1, x * y, i);
    visit(x - 1, y - 1, x ^ y, i);
    visit(x << 2, y << 2, x - y, i);
    visit(x >> 1, y >> 1, x | y, i);
  }
}

// One multiply gives both halves, and only one of them is wanted in the loop.
uint32_t two_results(uint32_t *data, int count, uint32_t a, uint32_t b) {
  uint64_t product = (uint64_t)a * b;
  data[count] = (uint32_t)(product >> 32);
  uint32_t sum = 0;
  for (int i = 0; i < count; i++)
    sum = sum * (uint32_t)product + data[i];
  return sum;
}

void convert_colours(uint8_t *restrict out, const uint8_t *in, int count, const int16_t *matrix,
                     int bias) {
  for (int i = 0; i < count; i++, in += 3, out += 3)
    for (int channel = 0; channel < 3; channel++) {
      const int16_t *row = matrix + 4 * channel;
      out[channel] = (row[0] * in[0] + row[1] * in[1] + row[2] * in[2] + row[3] * bias) >> 8;
    }
}
