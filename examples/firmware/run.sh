#!/usr/bin/env bash
# Builds firmware for a Cortex-M4 with 64 KB of RAM, and runs it under QEMU. docs/c.md has the steps before it.
# Usage: run.sh [SOURCES...]   The default is keyword.c, with the model.c of the current folder.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
(($# > 0)) || set -- "$here/keyword.c" model.c

# ISO C keeps a multiplication and an addition apart unless it is told otherwise.
arm-none-eabi-gcc -std=c99 -O2 -ffp-contract=fast -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 \
  -Wall -Wextra -pedantic -ffunction-sections -fdata-sections -I. -I"$here" "$@" "$here/board.c" \
  --specs=nano.specs --specs=rdimon.specs -nostartfiles -Wl,--defsym=RAM_BYTES="${RAM_BYTES:-65536}" \
  -T "$here/board.ld" -Wl,--gc-sections -lm -o firmware.elf
arm-none-eabi-size firmware.elf
qemu-system-arm -machine mps2-an386 -display none -monitor none -serial none -icount shift=0 \
  -semihosting-config enable=on,target=native -kernel firmware.elf
