/* One cause is one incident: in the agent, in its history, and in history that stored no ids. */
#include "analyze/view.h"
#include "render/incident_text.h"
#include "sample.h"
#include "scripted_pods.h"
#include "unit.h"

static struct wait_cause one_culprit_and_a_limit(unsigned pod, unsigned second)
{
    if (pod == 13)
        return (struct wait_cause){.is_throttled = second >= 7};
    return pod > 0 && second >= 2 + pod % 3 ? BEHIND(0) : HEALTHY;
}

TEST(incident_is_one_for_the_victims_of_a_culprit_but_not_for_an_own_limit)
{
    check_script(14, one_culprit_and_a_limit, 10,
                 "12 pods stalled behind shop/p0\nshop/p13 stalled by its CPU limit\n");
}

static struct wait_cause culprits_on_separate_cpus(unsigned pod, unsigned second)
{
    return pod > 1 && second >= 2 ? BEHIND(pod % 2) : HEALTHY;
}

static struct wait_cause culprits_that_take_turns(unsigned pod, unsigned second)
{
    return pod > 1 && second >= 2 ? BEHIND((pod + second) % 2) : HEALTHY;
}

TEST(incident_is_one_for_two_culprits_only_if_they_share_victims)
{
    check_script(7, culprits_on_separate_cpus, 8,
                 "3 pods stalled behind shop/p0\n2 pods stalled behind shop/p1\n");
    check_script(8, culprits_that_take_turns, 20, "6 pods stalled behind shop/p0 and shop/p1\n");
}

static struct wait_cause a_third_culprit_takes_over(unsigned pod, unsigned second)
{
    return pod > 2 && second >= 2 ? BEHIND(second < 8 ? pod % 2 : 2) : HEALTHY;
}

/* Each record ends where the next begins, so that each second is told under its own culprit. */
static bool loses_a_second_each_second(void *context, const struct incident_group *group)
{
    uint64_t seconds = strcmp(group->sum.culprits[0].name.pod, "p2") == 0 ? 22 : 6;

    (void)context;
    CHECK_INT(group->sum.culprit_count, 1);
    CHECK_INT(incident_lost(&group->sum), group->victim_count * seconds * SECOND);
    return true;
}

TEST(incidents_end_when_another_culprit_takes_them_over)
{
    AUTO(rig_free) struct rig rig = rig_new(9, a_third_culprit_takes_over, false);

    rig_run(&rig, 30);
    CHECK_TEXT(announced.data, "3 pods stalled behind shop/p1\n3 pods stalled behind shop/p0\n"
                               "6 pods stalled behind shop/p2\n");
    check_listed(&rig, (struct incident_query){.limit = 2}, announced.data);
    history_visit_incidents(rig.history, (struct incident_query){0}, loses_a_second_each_second,
                            NULL, &(struct error){0});
    CHECK_INT(rig.last->analysis.ongoing_count, 1);
}

TEST(incident_of_a_new_culprit_is_kept_when_the_agent_stops_in_its_first_seconds)
{
    AUTO(rig_free) struct rig rig = rig_new(5, a_third_culprit_takes_over, false);

    rig_run(&rig, 10);
    analyzer_flush(rig.analyzer);
    check_listed(&rig, (struct incident_query){.culprit = "shop/p2"},
                 "2 pods stalled behind shop/p2\n");
}

static struct wait_cause a_brief_second_culprit(unsigned pod, unsigned second)
{
    return pod > 1 && second >= 2 ? BEHIND(second == 30 || second == 31) : HEALTHY;
}

static bool was_always_severe(void *context, const struct incident_group *group)
{
    (void)context;
    CHECK_INT(group->record_count, group->victim_count);
    CHECK_INT(group->sum.high, group->sum.until - group->sum.since);
    return true;
}

TEST(incident_outlasts_a_brief_second_culprit)
{
    AUTO(rig_free) struct rig rig = rig_new(4, a_brief_second_culprit, false);

    rig_run(&rig, 40);
    CHECK_TEXT(announced.data, "2 pods stalled behind shop/p0\n");
    history_visit_incidents(rig.history, (struct incident_query){0}, was_always_severe, NULL,
                            &(struct error){0});
}

/* Once the culprit has gone, its two victims work off their backlogs. */
static struct wait_cause a_backlog_after_a_culprit(unsigned pod, unsigned second)
{
    return pod > 0 && second >= 2 ? BEHIND(second < 40 ? 0 : 3 - pod) : HEALTHY;
}

TEST(incident_includes_the_backlog_that_its_culprit_left)
{
    check_script(3, a_backlog_after_a_culprit, 50, "2 pods stalled behind shop/p0\n");
}

static struct wait_cause an_overload_after_a_culprit(unsigned pod, unsigned second)
{
    return pod > 0 && second >= 2 ? BEHIND(second < 40 ? 0 : 1 + (pod + second % 11) % 12)
                                  : HEALTHY;
}

TEST(incident_does_not_go_on_blaming_a_culprit_that_has_gone)
{
    AUTO(rig_free) struct rig rig = rig_new(13, an_overload_after_a_culprit, false);

    rig_run(&rig, 80);
    CHECK_TEXT(announced.data,
               "12 pods stalled behind shop/p0\n12 pods stalled on overloaded CPUs\n");
    CHECK_INT(rig.last->analysis.ongoing_count, 1);
}

static uint64_t cause_of_pod(const struct rig *rig, unsigned pod)
{
    return group_analysis(rig->last, &rig->last->groups[pod])->cause_id;
}

static struct wait_cause two_culprits_that_return(unsigned pod, unsigned second)
{
    return pod > 1 && second % 40 >= 2 && second % 40 < 10 ? BEHIND(pod % 2) : HEALTHY;
}

TEST(incident_has_the_cause_id_of_an_earlier_one_with_its_culprit)
{
    AUTO(rig_free) struct rig rig = rig_new(6, two_culprits_that_return, false);
    struct ongoing_incident first;

    rig_run(&rig, 10);
    first = rig.last->analysis.ongoing[0];
    CHECK(first.cause_id && cause_of_pod(&rig, 3) && cause_of_pod(&rig, 3) != first.cause_id);
    CHECK_INT(cause_of_pod(&rig, 0), 0);
    CHECK_INT(cause_of_pod(&rig, 2), first.cause_id);
    CHECK_INT(cause_of_pod(&rig, 4), first.cause_id);
    rig_run(&rig, 20);
    CHECK_INT(cause_of_pod(&rig, 2), 0);
    rig_run(&rig, 20);
    CHECK(rig.last->analysis.ongoing[0].id != first.id);
    CHECK_INT(cause_of_pod(&rig, 2), first.cause_id);
}

/* The second culprit has the smaller part at first, and the larger part later. */
static struct wait_cause culprits_that_change_places(unsigned pod, unsigned second)
{
    return pod > 1 && second >= 2 ? BEHIND((second + pod) % 3 ? second >= 10 : second < 10)
                                  : HEALTHY;
}

TEST(incident_keeps_its_cause_id_when_its_culprits_change_places)
{
    AUTO(rig_free) struct rig rig = rig_new(5, culprits_that_change_places, false);
    uint64_t cause_id;

    rig_run(&rig, 10);
    CHECK_TEXT(rig.last->analysis.ongoing[0].culprit.pod, "p0");
    cause_id = rig.last->analysis.ongoing[0].cause_id;
    rig_run(&rig, 30);
    CHECK_TEXT(rig.last->analysis.ongoing[0].culprit.pod, "p1");
    CHECK_INT(rig.last->analysis.ongoing[0].cause_id, cause_id);
}

static struct wait_cause all_behind_all(unsigned pod, unsigned second)
{
    return second >= 2 + pod % 2 ? BEHIND(BEHIND_ALL) : HEALTHY;
}

static struct wait_cause each_behind_the_other(unsigned pod, unsigned second)
{
    return second >= 2 ? BEHIND(1 - pod) : HEALTHY;
}

static struct wait_cause an_overload_that_builds_up(unsigned pod, unsigned second)
{
    return second >= (pod == 0 ? 2 : 6) ? BEHIND(BEHIND_ALL) : HEALTHY;
}

TEST(incident_of_overload_waits_for_the_slower_victims)
{
    check_script(12, an_overload_that_builds_up, 8, "12 pods stalled on overloaded CPUs\n");
}

TEST(incident_of_plain_overload_blames_nobody)
{
    check_script(20, all_behind_all, 8, "20 pods stalled on overloaded CPUs\n");
    check_script(2, each_behind_the_other, 8, "2 pods stalled on overloaded CPUs\n");
}

static struct wait_cause a_culprit_on_a_crowded_node(unsigned pod, unsigned second)
{
    if (pod == 16 || (pod == 17 && second >= 10))
        return BEHIND(BEHIND_ALL);
    return pod > 17 && second >= 20 ? BEHIND(0) : HEALTHY;
}

TEST(incident_of_overload_takes_in_late_victims_unless_they_have_a_culprit)
{
    AUTO(rig_free) struct rig rig = rig_new(21, a_culprit_on_a_crowded_node, false);

    rig_run(&rig, 26);
    check_listed(&rig, (struct incident_query){0},
                 "2 pods stalled on overloaded CPUs\n3 pods stalled behind shop/p0\n");
}

static struct wait_cause a_server_in_its_own_way(unsigned pod, unsigned second)
{
    return second >= (pod == 0 ? 2 : 3) ? BEHIND(0) : HEALTHY;
}

TEST(incident_does_not_count_a_stalled_culprit_among_its_victims)
{
    check_script(4, a_server_in_its_own_way, 8, "3 pods stalled behind shop/p0\n");
    check_script(1, a_server_in_its_own_way, 8, "shop/p0 stalled behind its own threads\n");
}

/* The job gets a twentieth of a CPU, and so counts as starved. */
static struct wait_cause a_job_behind_its_victim(unsigned pod, unsigned second)
{
    return (struct wait_cause){second >= 2, pod == 0, .spins = pod == 0};
}

static struct wait_cause a_job_behind_another(unsigned pod, unsigned second)
{
    (void)second;
    return (struct wait_cause){true, pod == 0, .spins = true};
}

TEST(incident_spares_a_batch_job_only_behind_services)
{
    check_script(2, a_job_behind_another, 7, "2 pods stalled on overloaded CPUs\n");
    AUTO(rig_free) struct rig rig = rig_new(3, a_job_behind_its_victim, false);
    AUTO(snapshot_release) struct snapshot *earlier = NULL;
    AUTO(view_release) struct view *view = NULL;

    rig_run(&rig, 3);
    earlier = snapshot_ref(rig.last);
    rig_run(&rig, 3);
    view = view_new(earlier, rig.last, &default_verdict_rule);
    CHECK_INT(view->groups[0].sum.severity, SEVERITY_LOW);
    CHECK_INT(view->groups[1].sum.severity, SEVERITY_HIGH);
    CHECK_INT(group_analysis(rig.last, &rig.last->groups[0])->severe[CAUSE_CONTENTION], 0);
    CHECK_TEXT(announced.data, "2 pods stalled behind shop/p0\n");
}

static struct wait_cause two_shared_quotas(unsigned pod, unsigned second)
{
    return (struct wait_cause){.is_throttled = second >= 2, .quota = pod < 3 ? "/ci" : "/ml"};
}

TEST(incident_is_one_for_each_shared_quota)
{
    check_script(
        5, two_shared_quotas, 8,
        "3 pods stalled by the CPU limit of /ci\n2 pods stalled by the CPU limit of /ml\n");
}

/* Each victim stalls for 12 s, and the next one begins 10 s after it. */
static struct wait_cause a_relay_of_victims(unsigned pod, unsigned second)
{
    return pod > 0 && second >= 10 * pod && second < 10 * pod + 12 ? BEHIND(0) : HEALTHY;
}

static bool take_id(void *id, const struct incident_group *group)
{
    *(uint64_t *)id = group->sum.id;
    return false;
}

TEST(incident_takes_in_late_victims_and_is_whole_whichever_is_asked_for)
{
    for (int is_old = 0; is_old <= 1; is_old++) {
        AUTO(rig_free) struct rig rig = rig_new(5, a_relay_of_victims, is_old);
        uint64_t announced_id;

        rig_run(&rig, 15);
        announced_id = rig.last->analysis.ongoing[0].id;
        rig_run(&rig, 55);
        CHECK_TEXT(announced.data, "shop/p1 stalled behind shop/p0\n");
        CHECK_INT(rig.last->analysis.incidents, 1);
        CHECK_INT(rig.last->analysis.ongoing_count, 0);
        for (unsigned pod = 0; pod < rig.pods; pod++) {
            AUTO_FREE char *name = format_text("shop/p%u", pod);
            const struct incident_query query = {.victim = name, .culprit = name};
            uint64_t id = 0;

            check_listed(&rig, query, "4 pods stalled behind shop/p0\n");
            history_visit_incidents(rig.history, query, take_id, &id, &(struct error){0});
            CHECK_INT(id, announced_id);
        }
    }
}

TEST(incident_up_to_a_time_lacks_the_victims_that_joined_later)
{
    for (int is_old = 0; is_old <= 1; is_old++) {
        AUTO(rig_free) struct rig rig = rig_new(5, a_relay_of_victims, is_old);
        struct incident_query query = {0};

        rig_run(&rig, 26);
        query.since = query.until = rig.last->time;
        rig_run(&rig, 44);
        check_listed(&rig, query, "4 pods stalled behind shop/p0\n");
        query.ends_at_until = true;
        check_listed(&rig, query, "2 pods stalled behind shop/p0\n");
    }
}

static struct wait_cause one_culprit_after_another(unsigned pod, unsigned second)
{
    return pod > 1 && second % 12 >= 2 && second % 12 < 6 ? BEHIND(second / 12) : HEALTHY;
}

static struct wait_cause a_limit_and_then_a_culprit(unsigned pod, unsigned second)
{
    if (second < 6)
        return (struct wait_cause){.is_throttled = pod == 1 && second >= 2};
    return pod > 0 ? BEHIND(0) : HEALTHY;
}

TEST(incident_ends_for_a_pod_whose_cause_changes)
{
    check_script(4, one_culprit_after_another, 23,
                 "2 pods stalled behind shop/p0\n2 pods stalled behind shop/p1\n");
    AUTO(rig_free) struct rig rig = rig_new(4, a_limit_and_then_a_culprit, false);

    rig_run(&rig, 20);
    CHECK_INT(rig.last->analysis.incidents, 2);
    CHECK_INT(rig.last->analysis.ongoing_count, 1);
    CHECK_INT(rig.last->analysis.ongoing[0].victim_count, 3);
    CHECK_TEXT(rig.last->analysis.ongoing[0].culprit.pod, "p0");
}

static struct wait_cause a_limit_just_before_a_culprit(unsigned pod, unsigned second)
{
    if (second < 5)
        return (struct wait_cause){.is_throttled = pod == 1 && second >= 2};
    return pod == 1 || (pod > 1 && second >= 7) ? BEHIND(0) : HEALTHY;
}

TEST(incident_is_announced_though_one_victim_began_as_throttled)
{
    AUTO(rig_free) struct rig rig = rig_new(4, a_limit_just_before_a_culprit, false);

    rig_run(&rig, 12);
    CHECK_TEXT(announced.data, "shop/p1 stalled by its CPU limit\n3 pods stalled behind shop/p0\n");
    check_listed(&rig, (struct incident_query){0}, announced.data);
}

static struct wait_cause a_unit_long_before_the_pods(unsigned pod, unsigned second)
{
    if (pod == 4)
        return (struct wait_cause){second >= 2, .unit = "/backup.service"};
    return pod > 0 && second >= 10 * pod ? BEHIND(0) : HEALTHY;
}

static bool has_pods_first(void *context, const struct incident_group *group)
{
    (void)context;
    for (size_t i = 0; i < group->victim_count; i++)
        CHECK_INT(group->victims[i]->name.pod[0] != '\0', i < group->pod_count);
    return true;
}

TEST(incident_that_began_without_pods_is_announced_once_more_and_lists_them_first)
{
    AUTO(rig_free) struct rig rig = rig_new(5, a_unit_long_before_the_pods, false);

    rig_run(&rig, 40);
    CHECK_TEXT(announced.data, "/backup.service stalled behind shop/p0\n"
                               "1 pod and 1 other workload stalled behind shop/p0\n");
    check_listed(&rig, (struct incident_query){0},
                 "3 pods and 1 other workload stalled behind shop/p0\n");
    history_visit_incidents(rig.history, (struct incident_query){0}, has_pods_first, NULL,
                            &(struct error){0});
}

static struct wait_cause a_culprit_first_in_its_own_way(unsigned pod, unsigned second)
{
    return second >= (pod == 0 ? 2 : 10) ? BEHIND(0) : HEALTHY;
}

TEST(incident_that_began_with_its_culprit_alone_is_announced_once_more)
{
    AUTO(rig_free) struct rig rig = rig_new(4, a_culprit_first_in_its_own_way, false);

    rig_run(&rig, 30);
    CHECK_TEXT(announced.data, "shop/p0 stalled behind its own threads\n"
                               "3 pods stalled behind shop/p0\n");
    check_listed(&rig, (struct incident_query){0}, "3 pods stalled behind shop/p0\n");
}

static struct wait_cause a_new_culprit_every_ten_seconds(unsigned pod, unsigned second)
{
    return pod == MAX_BLAMES && second % 10 == 2 ? BEHIND(second / 10 % MAX_BLAMES) : HEALTHY;
}

/* The wait for a new record goes 5, 10, 20, 40, 80 and 160 s, which is more than 300 s in all. */
TEST(incident_count_stays_small_for_a_pod_whose_culprit_keeps_changing)
{
    AUTO(rig_free) struct rig rig = rig_new(MAX_BLAMES + 1, a_new_culprit_every_ten_seconds, false);

    rig_run(&rig, 300);
    CHECK(rig.last->analysis.incidents <= 6);
}

static struct wait_cause all_behind_the_first(unsigned pod, unsigned second)
{
    return pod > 0 && second >= 1 ? BEHIND(0) : HEALTHY;
}

TEST(incident_is_one_for_a_thousand_pods)
{
    AUTO(rig_free) struct rig rig = rig_new(1001, all_behind_the_first, false);

    rig_run(&rig, 4);
    CHECK_TEXT(announced.data, "1000 pods stalled behind shop/p0\n");
    CHECK_INT(rig.last->analysis.ongoing_count, 1);
    check_listed(&rig, (struct incident_query){.victim = "shop/p700"}, announced.data);
}

TEST(incident_is_announced_when_the_agent_stops_in_its_first_second)
{
    AUTO(rig_free) struct rig rig = rig_new(3, all_behind_the_first, false);

    rig_run(&rig, 2);
    CHECK_INT(announced.length, 0);
    analyzer_flush(rig.analyzer);
    CHECK_TEXT(announced.data, "2 pods stalled behind shop/p0\n");
}
