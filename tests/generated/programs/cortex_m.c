/* Starts a Cortex-M with its floating-point unit on, and hands over to the C library. Link .vectors at address 0. */
#include <stddef.h>
#include <stdint.h>

void _start(void);

static void reset(void) {
  *(volatile uint32_t *)0xe000ed88 |= 0xfu << 20; /* CPACR: full access to coprocessors 10 and 11 */
  __asm__ volatile("dsb\nisb");
  _start();
}

/* For printf. The heap that qemu offers is not always above the program, as the C library assumes. */
void *_sbrk(ptrdiff_t bytes) {
  static _Alignas(8) char heap[1 << 20];
  static ptrdiff_t used;
  if (bytes > (ptrdiff_t)sizeof heap - used) return (void *)-1;
  used += bytes;
  return heap + used - bytes;
}

static uint64_t first_stack[32];

__attribute__((section(".vectors"))) const struct {
  void *stack;
  void (*reset)(void);
} vectors = {first_stack + 32, reset};
