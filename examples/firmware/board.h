/* What the program needs of Arm's MPS2 board with a Cortex-M4, as QEMU has it. Files and printf go to the host. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

/* Nanoseconds since the start, in steps of 40. Under QEMU's `-icount shift=0`, each instruction takes one. */
uint64_t board_time(void);

/* The most bytes of RAM that have been in use: variables, the C library's heap and the stack. */
uint32_t board_ram_used(void);

#endif
