#include "board.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From board.ld. */
extern char data_in_flash[], data_start[], data_end[], bss_end[], stack_top[];

/* From newlib's semihosting, through which a debugger or an emulator lends its files. */
void initialise_monitor_handles(void);

int main(void);

#define COPROCESSOR_ACCESS (*(volatile uint32_t*)0xE000ED88)
#define TIMER ((volatile uint32_t*)0x40000000)
enum { timer_control, timer_value, timer_reload };

/* Free RAM is filled with this at the start, which shows later how far the stack has come. */
enum { untouched = 0x5A };

void reset(void) {
  COPROCESSOR_ACCESS |= 0xF << 20; /* Turns the floating-point unit on. */
  __asm__ volatile("dsb\n isb");
  memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
  memset(data_end, 0, (size_t)(bss_end - data_end));
  memset(bss_end, untouched, (size_t)(stack_top - bss_end) - 256);
  TIMER[timer_value] = TIMER[timer_reload] = UINT32_MAX;
  TIMER[timer_control] = 1;
  initialise_monitor_handles();
  exit(main());
}

static void fault(void) { _exit(3); }

/* The C library's exit calls this. */
void _fini(void) {}

__attribute__((section(".vectors"), used)) static const struct {
  char* stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};

uint64_t board_time(void) { return (uint64_t)(UINT32_MAX - TIMER[timer_value]) * 40; }

uint32_t board_ram_used(void) {
  uint32_t longest = 0, run = 0;
  for (const char* byte = bss_end; byte < stack_top; ++byte) {
    run = *byte == untouched ? run + 1 : 0;
    if (run > longest) longest = run;
  }
  return (uint32_t)(stack_top - data_start) - longest;
}
