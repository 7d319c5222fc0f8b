// Filters, matrix products and particle sums, with a tile of results for each work-item.

#include "work_item.h"

KERNEL fir_16_taps(global float *restrict out, global const float *restrict in,
                   global const float *restrict taps, int count) {
  int channel = work_item();
  for (int i = 0; i < count; i++) {
    float sum = 0;
#pragma unroll
    for (int k = 0; k < 16; k++)
      sum += in[channel * count + i + k] * taps[channel * 16 + k];
    out[channel * count + i] = sum;
  }
}

static inline void multiply_tile(global float *c, global const float *a, global const float *b,
                                 int inner, int columns) {
  enum { TILE = 6 };
  int row = work_item() * TILE;
  for (int column = 0; column < columns; column += TILE) {
    float tile[TILE * TILE] = {0};
    for (int k = 0; k < inner; k++) {
#pragma unroll
      for (int t = 0; t < TILE * TILE; t++)
        tile[t] += a[(row + t / TILE) * inner + k] * b[k * columns + column + t % TILE];
    }
#pragma unroll
    for (int t = 0; t < TILE * TILE; t++)
      c[(row + t / TILE) * columns + column + t % TILE] = tile[t];
  }
}

KERNEL matrix_multiply(global float *c, global const float *a, global const float *b, int inner,
                       int columns) {
  multiply_tile(c, a, b, inner, columns);
}

CROWDED KERNEL crowded_matrix_multiply(global float *c, global const float *a,
                                       global const float *b, int inner, int columns) {
  multiply_tile(c, a, b, inner, columns);
}

KERNEL convolve_3x3(global int *restrict out, global const uchar *restrict in,
                    global const int *restrict weights, int height, int stride) {
  int x = work_item() + 1;
  for (int y = 1; y + 1 < height; y++) {
    int sum = 0;
#pragma unroll
    for (int t = 0; t < 9; t++)
      sum += in[(y + t / 3 - 1) * stride + x + t % 3 - 1] * weights[t];
    out[y * stride + x] = sum;
  }
}

KERNEL attract(global float4 *forces, global const float4 *bodies, int count, float cutoff) {
  float4 self = bodies[work_item()], force = 0;
  for (int i = 0; i < count; i++) {
    float4 apart = bodies[i] - self;
    float squared = apart.x * apart.x + apart.y * apart.y + apart.z * apart.z;
    if (squared > 0 && squared < cutoff * cutoff) {
      float inverse = __builtin_amdgcn_rsqf(squared);
      force += apart * (bodies[i].w * self.w * inverse * inverse * inverse);
    }
  }
  forces[work_item()] = force;
}

// Compares that feed selects, whose encoding is shorter when the condition is in vcc.
KERNEL count_in_bins(global uint8 *out, global const uint *in, int count, uint width) {
  uint start = in[work_item()];
  uint8 edges = start + width * (uint8)(1, 2, 3, 4, 5, 6, 7, 8), totals = 0;
  for (int i = 0; i < count; i++)
    totals += (uint8)in[i] < edges ? edges - in[i] : (uint8)1;
  out[work_item()] = totals;
}

KERNEL copy_rows(global uint4 *out, global const uint4 *in, int rows, int width, int stride) {
  for (int y = 0; y < rows; y++)
    for (int x = work_item(); x < width; x += GROUP_SIZE)
      out[y * stride + x] = in[y * width + x];
}
