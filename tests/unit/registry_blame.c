#include "collect/registry/records.h"
#include "scene.h"
#include "unit.h"

static const struct group *cart(const struct scene *scene)
{
    return &scene->snapshot->groups[scene_get(scene, "shop/cart/app")->group];
}

/* Zeroed if the pod is not among cart's culprits. */
static struct blame blame_of(const struct scene *scene, const char *pod)
{
    const struct group *victim = cart(scene);

    for (size_t i = 0; i < victim->blame_count; i++)
        if (strcmp(scene->snapshot->culprits[victim->blames[i].culprit].pod, pod) == 0)
            return victim->blames[i];
    return (struct blame){0};
}

static uint64_t all_series(const struct group *victim)
{
    uint64_t sum = victim->unlisted_blame;

    for (size_t i = 0; i < victim->blame_count; i++)
        sum += victim->blames[i].series;
    return sum;
}

/* The victim cart has the id 1, and the pod "pN" the id N. */
static struct scene scene_with_pods(unsigned pods)
{
    struct scene scene = scene_new(2000);

    scene_app(&scene, 1, "cart");
    for (unsigned pod = 2; pod <= pods; pod++) {
        AUTO_FREE char *name = format_text("p%u", pod);

        scene_app(&scene, pod, name);
    }
    scene_pass(&scene, 0);
    return scene;
}

/* For each of these seconds, the pods 2 to 7 cause that many milliseconds. */
static void contend(struct scene *scene, unsigned seconds, const unsigned milliseconds[static 6])
{
    while (seconds-- > 0) {
        for (unsigned i = 0; i < 6; i++)
            scene_wait(scene, 1, 2 + i, milliseconds[i] * MILLISECOND);
        scene_pass(scene, SECOND);
        CHECK_INT(all_series(cart(scene)),
                  scene_get(scene, "shop/cart/app")->times.contention[SOURCE_NEIGHBOR]);
    }
}

TEST(blame_lists_five_and_a_returning_culprit_resumes)
{
    AUTO_SCENE struct scene scene = scene_with_pods(7);
    uint64_t left_at;

    contend(&scene, 10, (unsigned[]){90, 90, 90, 90, 20, 10});
    CHECK_INT(blame_of(&scene, "p6").series, MILLISECOND * 10 * 20);
    CHECK(!blame_of(&scene, "p7").listed);
    contend(&scene, 1, (unsigned[]){90, 90, 90, 90, 0, 300});
    CHECK(blame_of(&scene, "p7").listed && !blame_of(&scene, "p6").listed);
    CHECK_INT(blame_of(&scene, "p7").series, 300 * MILLISECOND);
    left_at = blame_of(&scene, "p6").series;
    contend(&scene, 1, (unsigned[]){90, 90, 90, 90, 500, 0});
    CHECK(blame_of(&scene, "p6").listed);
    CHECK_INT(blame_of(&scene, "p6").series, left_at + 500 * MILLISECOND);
}

TEST(blame_lists_a_burst_each_time_that_it_recurs)
{
    AUTO_SCENE struct scene scene = scene_with_pods(7);

    for (int burst = 0; burst < 3; burst++) {
        contend(&scene, 28, (unsigned[]){90, 90, 90, 90, 90, 0});
        contend(&scene, 2, (unsigned[]){90, 90, 90, 90, 90, 900});
    }
    CHECK_INT(blame_of(&scene, "p7").series, MILLISECOND * 6 * 900);
}

TEST(blame_keeps_its_list_among_near_equals)
{
    AUTO_SCENE struct scene scene = scene_with_pods(7);

    contend(&scene, 1, (unsigned[]){100, 100, 100, 100, 100, 99});
    contend(&scene, 90, (unsigned[]){100, 100, 100, 100, 100, 105});
    CHECK(!blame_of(&scene, "p7").listed);
}

TEST(blame_looks_back_a_minute_and_ignores_a_trickle)
{
    AUTO_SCENE struct scene scene = scene_with_pods(7);

    contend(&scene, 1, (unsigned[]){900, 0, 0, 0, 0, 0});
    for (int second = 2; second <= 70; second++) {
        scene_wait(&scene, 1, 3, 1200 * MICROSECOND);
        scene_wait(&scene, 1, 4, 800 * MICROSECOND);
        scene_pass(&scene, SECOND);
        CHECK(second > 60 || blame_of(&scene, "p2").listed);
    }
    CHECK(!blame_of(&scene, "p2").listed && !blame_of(&scene, "p4").listed);
    CHECK(blame_of(&scene, "p3").listed);
}

TEST(blame_spreads_a_long_pause_over_its_length)
{
    AUTO_SCENE struct scene scene = scene_with_pods(3);

    scene_wait(&scene, 1, 2, 400 * MILLISECOND);
    scene_wait(&scene, 1, 3, 200 * MILLISECOND);
    scene_pass(&scene, 303 * SECOND);
    CHECK(blame_of(&scene, "p2").listed && !blame_of(&scene, "p3").listed);
}

TEST(blame_waits_for_the_name_of_a_culprit_that_has_gone)
{
    AUTO_SCENE struct scene scene = scene_with_pods(1);
    uint64_t job = scene_container(&scene, 0, 2, 2);

    scene_wait(&scene, 1, job, 50 * MILLISECOND);
    scene_remove(&scene, job);
    scene_pass(&scene, SECOND);
    CHECK_INT(cart(&scene)->unlisted_blame, 0);
    scene_link(&scene, 2, 2, "job", "app");
    scene_pass(&scene, SECOND);
    CHECK_INT(blame_of(&scene, "job").series, 50 * MILLISECOND);
    CHECK_INT(all_series(cart(&scene)), 50 * MILLISECOND);
    CHECK_INT(scene_get(&scene, "shop/job/app")->inflicted, 50 * MILLISECOND);
    CHECK_INT(scene.snapshot->namespace_inflicted[0].value, 50 * MILLISECOND);
}

TEST(blame_of_a_held_victim_outlasts_its_culprit_and_a_pause)
{
    AUTO_SCENE struct scene scene = scene_new(10);
    uint64_t victim = scene_container(&scene, 0, 1, 1);
    uint64_t job = scene_app(&scene, 2, "job");

    scene_wait(&scene, victim, job, SECOND);
    scene_remove(&scene, job);
    scene_pass(&scene, SECOND);
    scene_link(&scene, 1, 1, "cart", "app");
    scene_pass(&scene, 60 * SECOND);
    CHECK_INT(scene_get(&scene, "shop/cart/app")->times.contention[SOURCE_NEIGHBOR], SECOND);
    CHECK_INT(blame_of(&scene, "job").total, SECOND);
}

TEST(blame_among_a_thousand_pods_is_bounded_and_finds_the_hog)
{
    AUTO_SCENE struct scene scene = scene_with_pods(1000);
    size_t pairs = 0;

    for (unsigned round = 0; round < 3; round++) {
        /* The hog comes late, and first in its reading, with the whole crowd behind it. */
        scene_wait(&scene, 1, 500, round > 0 ? 300 * MILLISECOND : 0);
        for (unsigned victim = 1; victim <= 1000; victim++)
            for (unsigned step = 1; step < (victim == 1 ? 1000 : 30); step++)
                scene_wait(&scene, victim, (victim - 1 + step) % 1000 + 1, 500 * MICROSECOND);
        scene_pass(&scene, SECOND);
    }
    for (size_t i = 0; i < scene.snapshot->group_count; i++)
        pairs += scene.snapshot->groups[i].blame_count;
    CHECK(pairs <= PAIR_BUDGET);
    /* Views match two snapshots' culprits by this order, whoever has replaced whom. */
    for (size_t i = 1; i < cart(&scene)->blame_count; i++)
        CHECK(cart(&scene)->blames[i - 1].serial < cart(&scene)->blames[i].serial);
    CHECK(blame_of(&scene, "p500").listed);
    CHECK_INT(all_series(cart(&scene)), 600 * MILLISECOND + MICROSECOND * 3 * 999 * 500);
}

TEST(blame_that_waits_for_names_is_bounded_and_keeps_its_source)
{
    AUTO_SCENE struct scene scene = scene_new(1000);

    for (unsigned pod = 1; pod <= 200; pod++)
        scene_container(&scene, 0, pod, pod);
    for (unsigned pair = 0; pair < 200 * 200; pair++)
        scene_wait(&scene, pair / 200 + 1, pair % 200 + 1, 1);
    CHECK_INT(scene.registry->held_pairs, PAIR_BUDGET);
    scene_pass(&scene, HOLD_BACK);
    CHECK_INT(scene.snapshot->workload_count, 200);
    for (size_t i = 0; i < 200; i++) {
        CHECK_INT(scene.snapshot->workloads[i].times.contention[SOURCE_NEIGHBOR], 199);
        CHECK_INT(scene.snapshot->workloads[i].inflicted, 199);
        CHECK_INT(all_series(&scene.snapshot->groups[i]), 199);
    }
}

TEST(blame_by_namespace_starts_at_zero_and_outlives_the_pods)
{
    AUTO_SCENE struct scene scene = scene_with_pods(1);

    scene_remove(&scene, 1);
    scene_unlink(&scene, 1);
    for (int minute = 0; minute < 60; minute++)
        scene_pass(&scene, 60 * SECOND);
    CHECK_INT(scene.snapshot->workload_count, 0);
    CHECK_INT(scene.snapshot->namespace_count, 1);
    CHECK_TEXT(scene.snapshot->namespace_inflicted[0].name, "shop");
}

TEST(blame_adds_up_when_a_refused_sandbox_is_the_first_in_other)
{
    AUTO_SCENE struct scene scene = scene_new(1);
    uint64_t sandbox = scene_container(&scene, 0, 1, 100);
    const struct workload *other;

    scene_app(&scene, 1, "db");
    scene_pass(&scene, HOLD_BACK);
    scene_run(&scene, sandbox, SECOND);
    scene_wait(&scene, sandbox, scene_container(&scene, 0, 2, 2), SECOND);
    scene_pass(&scene, SECOND);
    other = scene_get(&scene, "_other");
    CHECK_INT(other->times.contention[SOURCE_NEIGHBOR], SECOND);
    CHECK_INT(scene.snapshot->groups[other->group].unlisted_blame, SECOND);
}
