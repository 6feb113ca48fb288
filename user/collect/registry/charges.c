/* Adds the kernel's charges to accounts, or holds them until their member has an account. */
#include "collect/registry/records.h"

/* Returns the member of a charged cgroup, or NULL. The lookup also keeps a removed cgroup known. */
static struct member *member_of(struct registry *registry, uint64_t id)
{
    struct cgroup *cgroup = cgroup_find(registry, id);

    if (!cgroup)
        return NULL;
    cgroup->was_charged = true;
    if (cgroup->last_needed < registry->now)
        cgroup->last_needed = registry->now;
    return cgroup->member;
}

/* The source follows from cgroup paths, so it never waits for a name. An unknown member is NULL. */
static enum source source_of(const struct member *victim, const struct member *culprit)
{
    if (!culprit)
        return SOURCE_SYSTEM;
    if (victim && victim->group_number == culprit->group_number)
        return SOURCE_SELF;
    return culprit->kind == KIND_POD || culprit->kind == KIND_CONTAINER ? SOURCE_NEIGHBOR
                                                                        : SOURCE_SYSTEM;
}

/* The account that gets a member's time. The member must have an account, or be NULL. */
static struct account *account_of(struct registry *registry, const struct member *member)
{
    if (!member)
        return account_other(registry);
    if (member->account->is_sandbox && !member->account->wants_series)
        return member->account;
    return account_show(registry, member->account);
}

static enum source source_of_charge(const struct member *victim, const struct member *culprit,
                                    const struct charge *charge)
{
    if (charge->type == CHARGE_CONTENTION)
        return source_of(victim, culprit);
    return charge->detail < SOURCE_COUNT ? (enum source)charge->detail : SOURCE_SYSTEM;
}

static struct member *culprit_of(struct registry *registry, const struct charge *charge)
{
    return charge->type == CHARGE_CONTENTION ? member_of(registry, charge->detail) : NULL;
}

static void inflict(struct registry *registry, struct member *culprit, uint64_t ns)
{
    if (culprit && !culprit->account) {
        culprit->held_inflicted += ns;
        return;
    }
    account_of(registry, culprit)->counters[COUNTER_INFLICTED] += ns;
    if (culprit)
        culprit->account->group->fresh_inflicted += ns;
}

/* NULL until the culprit's group has a name. A container without a name may be in a named pod. */
static struct group_account *group_of(const struct member *culprit)
{
    if (!culprit->account)
        return culprit->pod ? pod_named_group(culprit->pod) : NULL;
    return culprit->account->group;
}

/*
 * Holds blame until the culprit has a name, since time given to `_other` could never move to the
 * culprit's series. Returns false if there is no room.
 */
static bool hold_blame(struct registry *registry, struct member *culprit,
                       const struct charge *charge)
{
    struct table *held = &culprit->held_blame;
    uint64_t *ns = table_find(held, &charge->subject, sizeof(charge->subject));

    if (!ns && registry->held_pairs < PAIR_BUDGET) {
        ns = table_ensure(held, &charge->subject, sizeof(charge->subject), sizeof(*ns));
        registry->held_pairs++;
    }
    if (ns)
        *ns += charge->ns;
    return ns;
}

static void book_contention(struct registry *registry, struct account *account,
                            struct member *culprit, const struct charge *charge, enum source source)
{
    struct group_account *group = culprit ? group_of(culprit) : NULL;

    account->times.contention[source] += charge->ns;
    /* Blame must add up to the exported contention, so an account without a series gets none. */
    if (source == SOURCE_SELF || account->serial == 0)
        return;
    if (!culprit || group || !hold_blame(registry, culprit, charge))
        blame_add(registry, account->group, group, charge->ns);
}

static void add_waits(struct histogram *histogram, const struct charge *charge)
{
    histogram->counts[charge->detail < WAIT_BUCKETS ? charge->detail : WAIT_BUCKETS - 1] +=
        charge->count;
    histogram->sum += charge->ns;
}

/*
 * Inferred reserved CPUs are those that no container may use. If a container ran there, it has just
 * been given those CPUs, as after a restart, and the pools are out of date.
 */
static bool counts_reserved_running(const struct registry *registry, const struct member *member)
{
    return !registry->pools.infers_reserved || !member || !member->container;
}

static void book(struct registry *registry, const struct member *member, struct member *culprit,
                 const struct charge *charge)
{
    struct account *account = account_of(registry, member);
    struct times *times = &account->times;

    switch (charge->type) {
    case CHARGE_RUNNING:
        times->running += charge->ns;
        break;
    case CHARGE_RESERVED_RUNNING:
        if (counts_reserved_running(registry, member))
            account->counters[COUNTER_RESERVED_RUNNING] += charge->ns;
        break;
    case CHARGE_STOLEN:
        times->stolen += charge->ns;
        break;
    case CHARGE_THROTTLED:
        times->throttled += charge->ns;
        break;
    case CHARGE_WAKEUP:
        times->wakeup += charge->ns;
        break;
    case CHARGE_SELF:
        times->contention[SOURCE_SELF] += charge->ns;
        break;
    case CHARGE_CONTENTION:
    case CHARGE_UNBLAMED:
        book_contention(registry, account, culprit, charge,
                        source_of_charge(member, culprit, charge));
        break;
    case CHARGE_CONTENTION_WAIT:
        add_waits(&account->group->contention_latency, charge);
        break;
    case CHARGE_THROTTLED_WAIT:
        add_waits(&account->group->throttled_latency, charge);
        account->counters[COUNTER_STOPS] += charge->count;
        break;
    case CHARGE_COUNTER:
        account->counters[charge->detail] += charge->ns;
        break;
    default:
        break;
    }
}

static void hold(struct registry *registry, struct member *member, struct charge charge)
{
    uint64_t key[] = {charge.type, charge.subject, charge.detail};
    struct charge *sum;

    if (charge.type == CHARGE_CONTENTION && !table_find(&member->held, key, sizeof(key))) {
        if (registry->held_pairs < PAIR_BUDGET) {
            registry->held_pairs++;
        } else {
            key[2] = charge.detail =
                source_of_charge(member, culprit_of(registry, &charge), &charge);
            key[0] = charge.type = CHARGE_UNBLAMED;
        }
    }
    sum = table_ensure(&member->held, key, sizeof(key), sizeof(*sum));
    charge.ns += sum->ns;
    charge.count += sum->count;
    *sum = charge;
}

void registry_charge(struct registry *registry, const struct charge *charge)
{
    struct member *culprit = culprit_of(registry, charge);
    struct member *member;

    if (charge->ns == 0 && charge->count == 0)
        return;
    if (charge->type == CHARGE_CPU_BUSY || charge->type == CHARGE_CPU_CONTENDED) {
        pools_charge(&registry->pools, charge);
        return;
    }
    if (charge->type == CHARGE_BIN_COUNT) {
        registry->bin_count = charge->count;
        return;
    }
    member = member_of(registry, charge->subject);
    if (charge->type == CHARGE_BINS) {
        if (member)
            curves_charge(member, charge);
        return;
    }
    if (member && charge->type == CHARGE_THROTTLED)
        member->was_throttled = true;
    if (charge->type == CHARGE_THROTTLED)
        quotas_mark_throttled(registry, charge->subject);
    /* The BPF side has already counted the time that it had no room for as lost. */
    if (!member && charge->subject != OTHER_CGROUP_ID)
        registry->losses[registry->options.is_subtree ? LOSS_OUTSIDE_ROOT : LOSS_UNKNOWN_CGROUP]++;
    if ((charge->type == CHARGE_CONTENTION || charge->type == CHARGE_UNBLAMED) &&
        source_of_charge(member, culprit, charge) != SOURCE_SELF)
        inflict(registry, culprit, charge->ns);
    if (member && !member->account)
        hold(registry, member, *charge);
    else
        book(registry, member, culprit, charge);
}

static void release_blame(struct registry *registry, struct member *culprit)
{
    TABLE_FOR_EACH(uint64_t, ns, &culprit->held_blame) {
        const struct member *victim = member_of(registry, *(const uint64_t *)table_key(ns));
        const struct account *account = victim ? victim->account : registry->other;

        if (account && account->was_refused)
            account = registry->other;
        if (account && account->serial != 0)
            blame_add(registry, account->group, culprit->account->group, *ns);
    }
    registry->held_pairs -= culprit->held_blame.count;
    table_free(&culprit->held_blame);
    if (culprit->held_inflicted > 0)
        inflict(registry, culprit, culprit->held_inflicted);
    culprit->held_inflicted = 0;
}

void charges_release(struct registry *registry, struct member *member)
{
    TABLE_FOR_EACH(struct charge, charge, &member->held) {
        registry->held_pairs -= charge->type == CHARGE_CONTENTION;
        book(registry, member, culprit_of(registry, charge), charge);
    }
    table_free(&member->held);
    release_blame(registry, member);
}

void charges_mark(struct registry *registry)
{
    if (registry->held_pairs == 0)
        return;
    TABLE_FOR_EACH(struct member, member, &registry->members) {
        TABLE_FOR_EACH(struct charge, charge, &member->held)
            culprit_of(registry, charge);
        TABLE_FOR_EACH(uint64_t, ns, &member->held_blame)
            member_of(registry, *(const uint64_t *)table_key(ns));
    }
}
