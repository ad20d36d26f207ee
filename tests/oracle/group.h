/* Reads a group of cases from fixtures/. Any trouble fails the test. */
#ifndef INGOT_ORACLE_GROUP_H
#define INGOT_ORACLE_GROUP_H

#include "fixture.h"

typedef struct {
  json_t *settings; /* of each case */
  float *values;    /* of all their tensors, in order */
  size_t *starts;   /* of each case's values */
} Group;

Group group_open(const char *name);
void group_close(Group *group);

/* The case must not outlive the group or the context. */
Case group_case(const Group *group, size_t index, Context *context);

#endif
