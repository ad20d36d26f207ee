/* Starts a Cortex-M with its floating-point unit on, and hands over to the C library. Link .vectors at address 0. */
#include <stdint.h>

void _start(void);

static void reset(void) {
  *(volatile uint32_t *)0xe000ed88 |= 0xfu << 20; /* CPACR: full access to coprocessors 10 and 11 */
  __asm__ volatile("dsb\nisb");
  _start();
}

static uint64_t first_stack[32];

__attribute__((section(".vectors"))) const struct {
  void *stack;
  void (*reset)(void);
} vectors = {first_stack + 32, reset};
