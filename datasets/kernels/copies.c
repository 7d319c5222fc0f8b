// Loops around memcpy and memset, which become low-overhead loops on Armv8.1-M.

#include <stddef.h>
#include <stdint.h>

void copy_rows(uint8_t *out, const uint8_t *in, int rows, size_t width, int out_stride,
               int in_stride) {
  for (int y = 0; y < rows; y++)
    __builtin_memcpy(out + y * out_stride, in + y * in_stride, width);
}

void clear_rows(uint32_t *out, int rows, size_t width, int stride) {
  for (int y = 0; y < rows; y++)
    __builtin_memset(out + y * stride, 0, width * sizeof *out);
}

void pad_image(uint8_t *out, const uint8_t *in, int rows, size_t width, size_t border) {
  for (int y = 0; y < rows; y++, in += width, out += width + 2 * border) {
    __builtin_memset(out, in[0], border);
    __builtin_memcpy(out + border, in, width);
    __builtin_memset(out + border + width, in[width - 1], border);
  }
}

struct record {
  uint32_t key;
  uint32_t fields[7];
};

int copy_matching(struct record *restrict out, const struct record *in, int count, uint32_t mask) {
  int kept = 0;
  for (int i = 0; i < count; i++)
    if (in[i].key & mask)
      out[kept++] = in[i];
  return kept;
}

// Pairs of a length and a distance; a distance of zero means that literal bytes follow.
size_t expand_matches(uint8_t *out, const uint8_t *in, size_t size) {
  size_t written = 0;
  for (size_t at = 0; at + 2 <= size;) {
    size_t length = in[at], distance = in[at + 1];
    at += 2;
    if (distance == 0) {
      __builtin_memcpy(out + written, in + at, length);
      at += length;
    } else {
      for (size_t k = 0; k < length; k++)
        out[written + k] = out[written + k - distance];
    }
    written += length;
  }
  return written;
}
