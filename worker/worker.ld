/* Gives each of LLVM's writable globals a page of its own, so that reads of one can be watched. */
SECTIONS {
  .spread.data : SUBALIGN(4096) {
    SpreadDataBegin = .;
    *(.data.[!r]*)
    . = ALIGN(4096);
    SpreadDataEnd = .;
  }
} INSERT AFTER .data;

SECTIONS {
  /* Guards, pass IDs and once-flags belong to no option, and a page each would slow the start. */
  .bss.unwatched (NOLOAD) : { *(.bss._ZGV* .bss._Z*2IDE .bss._ZL*Initialize*PassFlag) }
  .spread.bss (NOLOAD) : SUBALIGN(4096) {
    SpreadBssBegin = .;
    *(.bss.*)
    . = ALIGN(4096);
    SpreadBssEnd = .;
  }
} INSERT AFTER .bss;
