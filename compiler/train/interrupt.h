/* Lets SIGINT and SIGTERM wait for the end of a step. */
#ifndef INGOT_TRAIN_INTERRUPT_H
#define INGOT_TRAIN_INTERRUPT_H

#include <stdbool.h>

void ingot_defer_interrupts(void);

/* Whether one has arrived. */
bool ingot_is_interrupted(void);

/* Ends the process by that signal, or else by SIGTERM, so that its parent can tell. */
void ingot_obey_interrupt(void);

#endif
