/* What a model's scores for its classes mean. */
#ifndef INGOT_CLI_PROBABILITIES_H
#define INGOT_CLI_PROBABILITIES_H

#include "model/field.h"

typedef enum { SCORES_LOGITS, SCORES_PROBABILITIES, SCORES_LOG_PROBABILITIES } ScoreKind;

/* Goes by the operations that make the scores, so it is the same for all inputs and weights. */
ScoreKind ingot_score_kind(Graph *graph, const Field *field, Node *scores);

#endif
