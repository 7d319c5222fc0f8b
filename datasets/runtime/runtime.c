// Starts a bare core and runs the workloads in turn. It reports by semihosting, a line for each.

#include "workload.h"

// From link.ld.
extern void (*const workloads_start[])(void), (*const workloads_end[])(void);
extern uint32_t data_image[], data_start[], data_end[], bss_end[];
extern char heap_start[], heap_end[], stack_top[];

static uint32_t seed = 0x2545F491, checksum = 0x811C9DC5;
static char *heap = heap_start;

enum { WRITE_STRING = 0x04, GET_COMMAND_LINE = 0x15, EXIT = 0x18, EXIT_NORMALLY = 0x20026 };

static void host(uint32_t operation, const void *argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register const void *r1 __asm__("r1") = argument;
#if __ARM_ARCH_PROFILE == 'M'
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
#else
  __asm__ volatile("svc 0x123456" : "+r"(r0) : "r"(r1) : "memory", "lr");
#endif
}

static _Noreturn void stop(const char *line) {
  host(WRITE_STRING, line);
  for (;;)
    host(EXIT, (void *)EXIT_NORMALLY);
}

void abort(void) { stop("stopped: called abort\n"); }
void fault(void) { stop("stopped: faulted\n"); }

void *zeroed(size_t size) {
  if (size > (size_t)(heap_end - heap))
    stop("stopped: ran out of heap\n");
  char *block = heap;
  heap += (size + 15) & ~15u;
  return __builtin_memset(block, 0, (size_t)(heap - block));
}

void *malloc(size_t size) { return zeroed(size); }
void *calloc(size_t count, size_t size) { return zeroed(count * size); }
void free(void *block) { (void)block; }

uint32_t random_word(void) {
  seed ^= seed << 13;
  seed ^= seed >> 17;
  return seed ^= seed << 5;
}

void *random_bytes(size_t size) {
  uint32_t *words = zeroed(size);
  for (size_t i = 0; 4 * i < size; i++)
    words[i] = random_word();
  return words;
}

float *random_floats(size_t count) {
  float *values = zeroed(count * sizeof *values);
  for (size_t i = 0; i < count; i++)
    values[i] = (float)((int32_t)random_word() >> 28);
  return values;
}

void *random_text(size_t size) {
  char *text = zeroed(size);
  for (size_t at = 0; at < size;) {
    uint32_t word = (random_word() & random_word() & 0xFF) + 1;
    for (uint32_t letters = word * 0x9E3779B1u >> (word & 15); letters && at < size; letters >>= 4)
      text[at++] = "etaoinshrdlucmfw"[letters & 15];
    if (at < size)
      text[at++] = ' ';
  }
  return text;
}

void check(uint32_t value) {
  checksum = (__builtin_rotateleft32(checksum, 5) ^ value) * 0x01000193u;
}

void check_bytes(const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++)
    check(((const uint8_t *)bytes)[i]);
}

void check_floats(const float *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint32_t bits;
    __builtin_memcpy(&bits, values + i, sizeof bits);
    check(bits << 1 ? bits : 0);
  }
}

// The counter watches for this function's first instruction.
__attribute__((noinline)) void report_checksum(void) {
  char line[] = "checksum: 00000000\n";
  for (int digit = 0; digit < 8; digit++)
    line[17 - digit] = "0123456789abcdef"[checksum >> 4 * digit & 15];
  host(WRITE_STRING, line);
}

// The command line is the number of workloads to skip, so that a run can resume after a fault.
static size_t first_workload(void) {
  char digits[12] = "";
  uintptr_t request[] = {(uintptr_t)digits, sizeof digits};
  host(GET_COMMAND_LINE, request);
  size_t first = 0;
  for (const char *digit = digits; *digit; digit++)
    first = 10 * first + (size_t)(*digit - '0');
  return first;
}

void run_workloads(void) {
  for (size_t next = first_workload(); workloads_start + next < workloads_end; next++) {
    const uint32_t *initial = data_image;
    for (volatile uint32_t *word = data_start; word < bss_end; word++)
      *word = word < data_end ? *initial++ : 0;
    workloads_start[next]();
    report_checksum();
  }
  stop("");
}

#if __ARM_ARCH_PROFILE == 'M'

void reset(void) {
#ifdef __ARM_FP
  // CPACR: turns on floating point and MVE.
  *(volatile uint32_t *)0xE000ED88 = 0xF << 20;
  __asm__ volatile("isb" ::: "memory");
#endif
  run_workloads();
}

// With the other handlers off, every fault becomes a HardFault.
__attribute__((used, section(".vectors"))) static void (*const vectors[])(void) = {
    (void (*)(void))stack_top, reset, fault, fault};

#else

// Unaligned access needs normal memory, and so the MMU. It maps the 16 MiB of link.ld in place.
__attribute__((section(".noinit"), aligned(16384))) static volatile uint32_t sections[4096];

void start_mmu(void) {
  uint32_t first = (uintptr_t)sections >> 24 << 4;
  for (uint32_t section = first; section < first + 16; section++)
    sections[section] = section << 20 | 0xC0E;
  __asm__ volatile("mcr p15, 0, %0, c2, c0, 0\n" // TTBR0
                   "mcr p15, 0, %1, c3, c0, 0\n" // DACR
                   "mrc p15, 0, r0, c1, c0, 0\n" // SCTLR
                   "orr r0, r0, #1\n"
                   "mcr p15, 0, r0, c1, c0, 0\n"
                   "isb"
                   :
                   : "r"(sections), "r"(1)
                   : "r0", "memory");
}

__attribute__((naked, aligned(32))) void reset(void) {
  __asm__("0: b 1f\n"
          ".rept 7\n b 2f\n .endr\n"
          "1: adr r0, 0b\n"
          "mcr p15, 0, r0, c12, c0, 0\n" // VBAR
          "mov r0, #0xF << 20\n"
          "mcr p15, 0, r0, c1, c0, 2\n" // CPACR
          "isb\n"
          "mov r0, #1 << 30\n"
          "vmsr fpexc, r0\n"
          "ldr sp, =stack_top\n"
          "bl start_mmu\n"
          "b run_workloads\n"
          "2: ldr sp, =stack_top\n"
          "b fault\n"
          ".ltorg");
}

#endif
