#include "model/layout.h"

#include "base/memory.h"
#include "model/log_link.h"
#include "unit.h"

#define ID "5eed0a115eed0a125eed0a135eed0a145eed0a155eed0a165eed0a175eed0a18"
#define OUTER_ID "abcdef00abcdef01abcdef02abcdef03abcdef04abcdef05abcdef06abcdef07"
#define UID "77aa88bb-0c1d-4e2f-9a3b-5c6d7e8f9012"
#define SLICE_UID "77aa88bb_0c1d_4e2f_9a3b_5c6d7e8f9012"
#define HASH "9d8c7b6a5f4e3d2c1b0a99887766554f"
#define SLICE_OF(qos)                                                                              \
    "/kubepods.slice/kubepods-" qos ".slice/kubepods-" qos "-pod" SLICE_UID ".slice"
#define SLICE SLICE_OF("burstable")

static const struct {
    const char *own;    /* the workload's cgroup */
    const char *folded; /* what follows it in the path */
    enum kind kind;
    enum qos qos;
    const char *uid;
    const char *id;
} layouts[] = {
    /* The systemd driver. */
    {SLICE "/cri-containerd-" ID ".scope", "", KIND_POD, QOS_BURSTABLE, UID, ID},
    {SLICE "/docker-" ID ".scope", "", KIND_POD, QOS_BURSTABLE, UID, ID},
    {SLICE "/crio-" ID ".scope", "/container", KIND_POD, QOS_BURSTABLE, UID, ID},
    {SLICE "/unheard-of-" ID ".scope", "/init.scope", KIND_POD, QOS_BURSTABLE, UID, ID},
    {SLICE_OF("besteffort") "/crio-" ID ".scope", "", KIND_POD, QOS_BEST_EFFORT, UID, ID},
    {"/kubepods.slice/kubepods-pod" SLICE_UID ".slice/cri-containerd-" ID ".scope", "", KIND_POD,
     QOS_GUARANTEED, UID, ID},
    /* The cgroupfs driver. */
    {"/kubepods/pod" UID "/crio-" ID, "", KIND_POD, QOS_GUARANTEED, UID, ID},
    {"/kubepods/besteffort/pod" UID "/" ID, "", KIND_POD, QOS_BEST_EFFORT, UID, ID},
    {"/kubepods/burstable/pod" HASH "/" ID, "", KIND_POD, QOS_BURSTABLE, HASH, ID},
    {"/k8s/kubepods/burstable/podetcd-7/" ID, "", KIND_POD, QOS_BURSTABLE, "etcd-7", ID},
    /* The kubelet on one driver and the runtime on the other. */
    {"/system.slice/containerd.service/kubepods-burstable-pod" SLICE_UID
     ".slice:cri-containerd:" ID,
     "", KIND_POD, QOS_BURSTABLE, UID, ID},
    /* A node in a container, and a cluster in a pod. */
    {"/system.slice/docker-" OUTER_ID ".scope/kubelet.slice/kubelet-kubepods.slice/"
     "kubelet-kubepods-burstable.slice/kubelet-kubepods-burstable-pod" SLICE_UID ".slice/"
     "cri-containerd-" ID ".scope",
     "", KIND_POD, QOS_BURSTABLE, UID, ID},
    {"/kubepods/pod" UID "/" ID, "/kubepods/pod" HASH "/" OUTER_ID, KIND_POD, QOS_GUARANTEED, UID,
     ID},
    /* The rest of a pod. */
    {SLICE, "", KIND_POD, QOS_BURSTABLE, UID, ""},
    {SLICE, "/crio-conmon-" ID ".scope", KIND_POD, QOS_BURSTABLE, UID, ""},
    {"/kubepods/burstable/pod" UID, "/kata_" ID, KIND_POD, QOS_BURSTABLE, UID, ""},
    /* Containers outside Kubernetes. */
    {"/system.slice/docker-" ID ".scope", "", KIND_CONTAINER, QOS_NONE, "", ID},
    {"/docker/" ID, "/system.slice/cron.service", KIND_CONTAINER, QOS_NONE, "", ID},
    {"/machine.slice/libpod-" ID ".scope", "/container", KIND_CONTAINER, QOS_NONE, "", ID},
    {"/user.slice/user@1000.service/libpod-" ID ".scope", "", KIND_CONTAINER, QOS_NONE, "", ID},
    {"/ecs/" HASH "/" ID, "", KIND_CONTAINER, QOS_NONE, "", ID},
    {"/lxc.payload.web", "/init.scope", KIND_CONTAINER, QOS_NONE, "", ""},
    /* Other tenants. */
    {"/system.slice/slurmstepd.scope/job_101", "/step_0/user/task_0", KIND_CONTAINER, QOS_NONE, "",
     ""},
    {"/lxc/101", "/ns/system.slice/web.service", KIND_CONTAINER, QOS_NONE, "", ""},
    {"/nomad.slice/share.slice/" UID ".web.scope", "", KIND_CONTAINER, QOS_NONE, "", ""},
    {"/kata_overhead/kubepods/burstable/pod" UID "/" ID, "", KIND_POD, QOS_BURSTABLE, UID, ""},
    /* Units. */
    {"/system.slice/slurmstepd.scope", "/system", KIND_UNIT, QOS_NONE, "", ""},
    {"/system.slice/systemd-udevd.service", "/udev", KIND_UNIT, QOS_NONE, "", ""},
    {"/system.slice/system-a\\x2db.slice/a-b@tty1.service", "", KIND_UNIT, QOS_NONE, "", ""},
    {"/user.slice/user@1000.service", "/app.slice/a.scope", KIND_UNIT, QOS_NONE, "", ""},
    {"/machine.slice/libpod-conmon-" ID ".scope", "", KIND_UNIT, QOS_NONE, "", ""},
    /* Whatever is left, near misses included. */
    {"/", "", KIND_CGROUP, QOS_NONE, "", ""},
    {"/system.slice", "", KIND_CGROUP, QOS_NONE, "", ""},
    {"/podruntime/kubelet", "", KIND_CGROUP, QOS_NONE, "", ""},
    {"/kubepods/burstable", "", KIND_CGROUP, QOS_NONE, "", ""},
    {"/kubepods/pod", "", KIND_CGROUP, QOS_NONE, "", ""},
    {"/kubepods/pod\"\n", "", KIND_CGROUP, QOS_NONE, "", ""},
    {"/kubepods.slice/kubepods-burstable.slice", "", KIND_CGROUP, QOS_NONE, "", ""},
    {"/jobs/" ID "0", "", KIND_CGROUP, QOS_NONE, "", ""},
};

TEST(layout_gives_each_path_its_workload)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        AUTO_FREE char *path = format_text("%s%s", layouts[i].own, layouts[i].folded);
        struct layout layout = layout_of(path, NULL);
        AUTO_FREE char *got = format_text("%.*s %d %d %s %s", (int)layout.length, path, layout.kind,
                                          layout.qos, layout.uid, layout.container_id);
        AUTO_FREE char *want = format_text("%s %d %d %s %s", layouts[i].own, layouts[i].kind,
                                           layouts[i].qos, layouts[i].uid, layouts[i].id);

        CHECK_TEXT(got, want);
    }
}

TEST(log_link_takes_the_names_from_the_target)
{
    struct log_link link;

    CHECK(log_link_parse("x_y_z-" ID ".log", "/var/log/pods/shop_cart-1_" UID "/side-car/3.log",
                         &link));
    CHECK_TEXT(link.name.namespace, "shop");
    CHECK_TEXT(link.name.pod, "cart-1");
    CHECK_TEXT(link.name.container, "side-car");
    CHECK_TEXT(link.uid, UID);
    CHECK_TEXT(link.id_prefix, ID);
    name_free(&link.name);
}

TEST(log_link_keeps_what_the_cut_leaves_of_the_id)
{
    for (int length = 170; length <= 253; length++) {
        AUTO_FREE char *stem = format_text("%0*d_shop_app-" ID, length, 0);
        AUTO_FREE char *file = format_text("%.251s.log", stem);
        AUTO_FREE char *target = format_text("/logs/shop_%0*d_" UID "/app/0.log", length, 0);
        int room = 251 - length - (int)strlen("_shop_app-");
        AUTO_FREE char *digits = format_text("%.*s", room > 0 ? room : 0, ID);
        struct log_link link;

        CHECK(log_link_parse(file, target, &link));
        CHECK_TEXT(link.id_prefix, digits);
        CHECK_INT(strlen(link.name.pod), length);
        name_free(&link.name);
    }
}

TEST(log_link_refuses_other_links)
{
    static const char *const targets[] = {
        "",
        "/",
        "0.log",
        "app/0.log",
        "/a_b/app/0.log",
        "/_b_c/app/0.log",
        "/a_b_/app/0.log",
        "/a_b_c//0.log",
        "/a_b_c/_sandbox/0.log",
    };
    static const char *const files[] = {"", ".log", "b_a_app-5eed0a11", "b_a_app-.log",
                                        "notes.log"};
    struct log_link link;

    for (size_t i = 0; i < COUNT_OF(targets); i++)
        CHECK(!log_link_parse("b_a_app-" ID ".log", targets[i], &link));
    for (size_t i = 0; i < COUNT_OF(files); i++)
        CHECK(!log_link_parse(files[i], "/a_b_c/app/0.log", &link));
}
