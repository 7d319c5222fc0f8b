// Nested loops over matrices and images: strides and bounds that are invariant at some depth.

#include <stdint.h>

void matrix_multiply(float *restrict c, const float *a, const float *b, int rows, int inner,
                     int columns) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      float sum = 0;
      for (int k = 0; k < inner; k++)
        sum += a[i * inner + k] * b[k * columns + j];
      c[i * columns + j] = sum;
    }
}

void matrix_multiply_tiled(int32_t *restrict c, const int16_t *a, const int16_t *b, int rows,
                           int inner, int columns) {
  for (int i = 0; i + 2 <= rows; i += 2)
    for (int j = 0; j + 3 <= columns; j += 3) {
      int32_t tile[2][3] = {{0}};
      for (int k = 0; k < inner; k++)
        for (int y = 0; y < 2; y++)
          for (int x = 0; x < 3; x++)
            tile[y][x] += a[(i + y) * inner + k] * b[k * columns + j + x];
      for (int y = 0; y < 2; y++)
        for (int x = 0; x < 3; x++)
          c[(i + y) * columns + j + x] = tile[y][x];
    }
}

void transpose(int16_t *restrict out, const int16_t *in, int rows, int columns) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      out[j * rows + i] = in[i * columns + j];
}

void convolve_3x3(uint8_t *restrict out, const uint8_t *in, const int8_t *weights, int width,
                  int height, int stride, int shift) {
  for (int y = 1; y + 1 < height; y++)
    for (int x = 1; x + 1 < width; x++) {
      int sum = 0;
      for (int dy = 0; dy < 3; dy++)
        for (int dx = 0; dx < 3; dx++)
          sum += in[(y + dy - 1) * stride + x + dx - 1] * weights[dy * 3 + dx];
      sum >>= shift;
      out[y * stride + x] = sum < 0 ? 0 : sum > 255 ? 255 : sum;
    }
}

void stencil_7_points(int32_t *restrict out, const int32_t *in, int nx, int ny, int nz, int centre,
                      int side) {
  for (int z = 1; z + 1 < nz; z++)
    for (int y = 1; y + 1 < ny; y++)
      for (int x = 1; x + 1 < nx; x++) {
        int at = (z * ny + y) * nx + x;
        int32_t around = in[at - 1] + in[at + 1] + in[at - nx] + in[at + nx] + in[at - nx * ny] +
                         in[at + nx * ny];
        out[at] = centre * in[at] + side * around;
      }
}

void eliminate(float *matrix, int size) {
  for (int pivot = 0; pivot < size; pivot++)
    for (int row = pivot + 1; row < size; row++) {
      float factor = matrix[row * size + pivot] / matrix[pivot * size + pivot];
      for (int column = pivot; column < size; column++)
        matrix[row * size + column] -= factor * matrix[pivot * size + column];
    }
}
