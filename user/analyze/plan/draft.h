/* A set of changes that is being worked out. Each step adds to it for the victims that need more.
 */
#pragma once

#include "analyze/fix.h"
#include "analyze/plan/contenders.h"

struct draft {
    const struct contenders *contenders;
    struct weight_tree tree; /* with the changes so far */
    /* For each victim, the wait ratio that relieves it. It is INFINITY for one that is left out. */
    double *aims;
    const struct contender *only; /* the one victim that it is for, whatever that costs others */
    double unrequested;           /* cores of the pool */
    struct fix *changes; /* a request is that of the container, or of a pod that has its own */
    size_t change_count;
};

/* It is for all the victims, or with `only` for that one. */
struct draft draft_new(const struct contenders *contenders, const struct weight_tree *tree,
                       const struct contender *only, double max_wait);
void draft_free(struct draft *draft);

/* Gives a batch culprit the least request or weight, if that counts against a victim. */
void lower_batch(struct draft *draft, const struct contender *culprit);
/* Returns the cores by which the pool is too small for requests that match the victims' peaks. */
double raise_requests(struct draft *draft);
/* For the victims whose culprit no request counts against. */
void change_weights(struct draft *draft);
/* The limit leaves the culprit most of the CPU time that the victims do not use. */
void limit_culprit(struct draft *draft, const struct contender *culprit);
