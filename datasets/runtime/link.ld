/* 16 MiB from `memory_start`. The counter tells code apart by address: the drivers', then the
   dataset's, a unit after another, then the libraries'. */

ENTRY(reset)

SECTIONS {
  .vectors 0 : { KEEP(*(.vectors)) }
  .text memory_start : {
    driver-*.o(.text .text.*)
    measured_start = .;
    INCLUDE units.ld
    measured_end = .;
    *(.text .text.*)
  }
  /* A copy's length in instructions depends on how its source is aligned. */
  .rodata : ALIGN(256) {
    workloads_start = .;
    KEEP(*(.workloads))
    workloads_end = .;
    *(.rodata .rodata.*)
  }
  data_image = ALIGN(16);

  /* Data has a fixed place, so that the size of the code cannot move it. */
  .data memory_start + 4M : AT(data_image) { data_start = .; *(.data .data.*) . = ALIGN(4); data_end = .; }
  .bss : AT(ADDR(.bss)) { *(.bss .bss.* COMMON) . = ALIGN(4); bss_end = .; }
  .noinit (NOLOAD) : { *(.noinit) }
  heap_start = ALIGN(4K);
  heap_end = memory_start + 15M;
  stack_top = memory_start + 16M;
  ASSERT(heap_start <= heap_end, "the program's data is larger than 11 MiB")

  /DISCARD/ : { *(.ARM.exidx* .ARM.extab*) }
}
