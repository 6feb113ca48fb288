/*
 * Pods' CPU requests. A node shows a request only as a weight, so these are estimates. All are in
 * cores, and weights are on cgroup v2's scale.
 */
#pragma once

#include "analyze/whatif/sizing.h"

/* As the kubelet sets a pod's weight. */
double weight_for_request(double cores, unsigned version);
/* On cgroup v2 a weight stands for a range of 26m, and this is its middle. */
double request_for_weight(double weight, unsigned version);
/* The cpu.shares that the kubelet, or an older runc, turns into this cpu.weight. */
double shares_for_weight(double weight);

/* What a workload's pod requests, and the part of that which its other containers do. */
double pod_request(const struct snapshot *snapshot, const struct workload *workload);
double others_request(const struct snapshot *snapshot, const struct workload *workload);
/* The difference of those two. */
double container_request(const struct snapshot *snapshot, const struct workload *workload);
/* The same for every workload, in linear time. The caller frees it. */
double *container_requests(const struct snapshot *snapshot);
/*
 * The CPUs of a pool that no pod has requested. It is negative if the weights claim more than there
 * are. The scheduler admits no such requests, so the weights then do not show how much room is
 * left.
 */
double unrequested_cores(const struct snapshot *snapshot, enum pool pool);

/* What a workload that waits behind others would use if it did not. */
struct unhindered_use {
    double mean;
    bool is_hidden; /* by a backlog, so that `mean` is only a lower bound */
    double threads; /* the CPUs that it would use at once */
    /* These two are from before the stall, or 0. */
    double needed_limit;
    double usual_contention;
};

/* Twice its mean. Unlike a measured peak, this is not thrown off by one hiccup of the node. */
double usual_peak(const struct unhindered_use *use);

/* Batch work takes all that it gets, whatever it did before. */
struct unhindered_use unhindered_use_of(const struct measured_demand *demand, bool is_batch);

/*
 * Requests for a container that waits too long with the one it has. The first matches its peak. The
 * second is for when that leaves it waiting behind neighbors whose threads are always runnable.
 */
double modest_request(const struct unhindered_use *use, double present);
double ample_request(const struct unhindered_use *use, double present);

/* The request that grants the given share, from 0 to 1, of a raise. It is rounded down. */
double granted_request(double present, double wanted, double share);
