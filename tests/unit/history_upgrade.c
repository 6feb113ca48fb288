/* Files of version 1: reading them, and upgrading them. */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "made_store.h"
#include "unit.h"

static void check_whole(const char *path, const struct entries *want)
{
    AUTO(entries_free) struct entries got = all_entries(path);
    AUTO(history_reader_release) struct history_reader *history = NULL;
    struct error error;

    CHECK_INT(got.count, want->count);
    for (size_t i = 0; i < got.count; i++)
        CHECK(got.items[i].data.length == want->items[i].data.length &&
              memcmp(got.items[i].data.data, want->items[i].data.data, got.items[i].data.length) ==
                  0);
    CHECK_INT(history_reader_open_path(path, &history, &error), 0);
    check_list(history, (struct incident_query){.victim = "ci/job-7"}, 7, 7, 1);
    check_list(history, (struct incident_query){.victim = "ci/job-290"}, 290, 290, 1);
    check_best_name(history, "ci/job-7", true, "job-7");
}

TEST(store_reads_version_1_without_changing_it)
{
    AUTO(scratch_free) struct scratch scratch = scratch_new();
    AUTO(history_reader_release) struct history_reader *history = NULL;
    AUTO_BUFFER struct buffer after = {0};
    struct error error;

    add_jobs(&scratch, true);
    CHECK_INT(history_reader_open_path(scratch.folder, &history, &error), 0);
    check_jobs(history);
    check_best_name(history, "ci/jab-123", false, "job-123");
    load_bytes(scratch.path, &after);
    CHECK(after.length == scratch.bytes.length &&
          memcmp(after.data, scratch.bytes.data, after.length) == 0);
}

static int writes_left;
static bool is_killed;

static ssize_t write_or_fail(int fd, const void *bytes, size_t length, off_t offset)
{
    if (writes_left-- > 0)
        return pwrite(fd, bytes, length, offset);
    if (is_killed)
        _exit(EINTR);
    errno = ENOSPC;
    return -1;
}

/* Upgrades in a child, whose disk is full or which dies at that write. True if it got that far. */
static bool interrupt_upgrade(const char *path, int writes, bool kills)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        sqlite3_vfs *system = sqlite3_vfs_find(NULL);
        int result;

        writes_left = writes;
        is_killed = kills;
        system->xSetSystemCall(system, "pwrite", (sqlite3_syscall_ptr)write_or_fail);
        system->xSetSystemCall(system, "pwrite64", (sqlite3_syscall_ptr)write_or_fail);
        result = upgrade_file(path);
        _exit(result < 0 ? -result : writes_left < 0 ? ENOSPC : 0);
    }
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    /* An agent would set the file aside after -EBADMSG. */
    CHECK(WEXITSTATUS(status) != EBADMSG);
    return WEXITSTATUS(status) != 0;
}

TEST(store_loses_nothing_when_an_upgrade_is_interrupted)
{
    AUTO(scratch_free) struct scratch scratch = scratch_new();
    AUTO(entries_free) struct entries want = {0};
    int writes = 0;

    add_jobs(&scratch, true);
    want = all_entries(scratch.path);
    /* A frame of the log takes two writes, so this lets both kinds of interruption meet both. */
    for (int round = 0;; round++, writes += 5) {
        scratch_restore(&scratch);
        if (!interrupt_upgrade(scratch.path, writes, round / 2 % 2))
            break;
        check_whole(scratch.path, &want);
        CHECK_INT(upgrade_file(scratch.path), 0);
        check_whole(scratch.path, &want);
    }
    CHECK(writes > 50);
}
