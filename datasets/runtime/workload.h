// What a driver needs to define workloads. docs/execution.md has an example.

#pragma once

#include <stddef.h>
#include <stdint.h>

// Starts a workload's body. Each begins with the same seed, an empty heap and fresh globals.
#define WORKLOAD(name)                                                                             \
  void workload_##name(void);                                                                      \
  __attribute__((used, section(".workloads"))) static void (*const entry_##name)(void) =           \
      workload_##name;                                                                             \
  void workload_##name(void)

// Zeroed memory that lasts until the workload ends.
void *zeroed(size_t size);

uint32_t random_word(void);
void *random_bytes(size_t size);
// Whole numbers from -8 to 7, whose sums and products are exact in any order.
float *random_floats(size_t count);
// Words of a small vocabulary, which compress about as well as prose.
void *random_text(size_t size);

// These add to the workload's checksum.
void check(uint32_t value);
void check_bytes(const void *bytes, size_t size);
// Takes -0 for 0, as -ffast-math does.
void check_floats(const float *values, size_t count);

// Ends the workload as failed.
_Noreturn void abort(void);
