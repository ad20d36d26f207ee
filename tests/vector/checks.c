/* All checks as one translation unit, so that an architecture's intrinsics are parsed once. */
#include "check.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ingot_pack.h"
#include "ingot_vector.h"

#include "halves.h"
#include "integers.h"
#include "mathematics.h"
#include "memory_access.h"
#include "ops.h"
#include "pack.h"

INGOT_VECTOR_END
