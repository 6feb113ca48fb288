#!/usr/bin/env python3
"""Plants faults in a copy of the core, one at a time, and shows that the simulator catches each.

`make test-faults` runs it, and says in the environment how to build.
"""
from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

PROGRAMS = "tests/sim/host/programs.c"


class Fault(NamedTuple):
    name: str
    file: str
    pattern: str
    replacement: str
    test: str
    kernel: str = "7.3"


FAULTS = [
    Fault("a_preempted_thread_sleeps", "bpf/stallsplit.bpf.c",
          r"is_preempted \|\|", "", "states_with_sleeps"),
    Fault("stolen_time_is_running", "bpf/accounting.h",
          r"split\.stolen = bounded\(", "split.stolen = 0 * bounded(", "states_with_sleeps"),
    Fault("idle_time_under_a_quota_is_wakeup", "bpf/accounting.h",
          r"if \((unlikely\()?split\.throttled\)+", "if (0)", "states_with_quotas"),
    Fault("a_quota_stops_only_the_runner", "bpf/accounting.h",
          r"(define MAX_LISTED_AT_ONCE) \d+", r"\1 0", "states_with_nested_quotas", "6.12"),
    Fault("a_migration_keeps_its_old_queue", "bpf/migration.h",
          r"joined->queue = queue;", ";", "states_with_migrations_and_quotas", "6.12"),
    Fault("a_pulled_thread_is_forgotten", "bpf/stallsplit.bpf.c",
          r"if \(pcpu->pulled\) \{\s+apply_pull\(cpu\);", "if (pcpu->pulled) {",
          "states_with_migrations"),
    Fault("a_pulled_thread_is_taken_away_unseen", "bpf/slow_paths.h",
          r"pcpu->pulled == thread\.task", "0", "states_with_migrations"),
    Fault("a_move_takes_nothing_back", "bpf/corrections.h",
          r"add_interval\(cpu, slot, -1\);", ";", "states_with_moves"),
    Fault("a_delayed_sleeper_waits", "bpf/audit.h",
          r"\|\| task_sleeps_queued\(task, typed\)", "", "start_counts", "6.12"),
    Fault("a_slot_is_reused_unread", "bpf/cgroup_rq.h",
          r"pcpu->read\.epoch\) < 0", "pcpu->read.epoch) < 2", "states_with_sleeps"),
    Fault("a_full_table_is_not_counted", "bpf/cgroup_rq.h",
          r"count_loss\(cpu, LOSS_CGROUPS_FULL\);", ";", "cgroups_without_room"),
    Fault("every_waiting_cgroup_is_walked", "bpf/accounting.h",
          r"(define MAX_LISTED_AT_ONCE) \d+", r"\1 9999", "work_with_1000", "6.12"),
    Fault("instants_are_periodic", "bpf/turn.h",
          r"return number << shift \|", "return number << shift | 0 * hash & 0 &",
          "estimates_with_periodic", ""),
    Fault("the_checksum_is_not_checked", "user/collect/kernel/copies.c",
          r"whole->version == cgroup_rq_checksum\(whole\)", "true", "a_reading_within", "6.12"),
    Fault("the_sequence_is_not_checked", "user/collect/kernel/copies.c",
          r"sequence % 2 == 0", "true", "a_reading_within"),
    Fault("an_event_begins_unmarked", "bpf/event.h",
          r"advance_sequence\(pcpu, 0\);", "", "hooks_change_sums"),
    Fault("a_throttle_clock_is_read_once", "bpf/reading.h",
          r"request->split\.throttled != throttled", "0", "a_refill_anywhere", ""),
    Fault("a_throttle_clock_is_read_under_its_lock", "bpf/reading.h",
          r"CAN_PEEK && !is_throttled && rq_is_locked\(pcpu->rq, false\)", "0",
          "within_a_refill", ""),
    Fault("a_sibling_s_lock_is_overlooked", "bpf/compat.h",
          r"HAS\(rq, core_enabled\)", "0", "a_reading_anywhere", ""),
    Fault("a_torn_read_hides_stolen_time", "bpf/compat.h",
          r"first < second \?", "first > second ?", "a_tick_anywhere"),
    Fault("real_time_threads_take_the_slow_path", "bpf/throttle.h",
          r"return !open->queue &&", "return 0 &&", "work_for_a_real_time"),
    Fault("a_slewed_clock_is_trusted", "user/collect/kernel/reader.c",
          r"return before - raw;", "return 0;", "a_slewed_clock"),
    Fault("a_migration_ends_a_wait_unrecorded", "bpf/migration.h",
          r"log_wait\(thread\.task.*", "", "threads_add_up_with_migrations"),
    Fault("an_overflow_goes_unnoticed", "user/collect/kernel/rings.c",
          r"return ring->whole;", "return 0;", "threads_in_a_ring"),
    Fault("waiters_are_not_audited", "user/collect/kernel/audit.c",
          r"\baudit_waiters\(maps\);", ";", "dropped_migrations"),
]


def words(variable: str) -> list[str]:
    return os.environ[variable].split()


def build(fault: Fault, folder: Path) -> Path:
    shutil.copytree("bpf", folder / "bpf")
    text, count = re.subn(fault.pattern, fault.replacement, Path(fault.file).read_text())
    if not count:
        raise LookupError(f"{fault.file} no longer has {fault.pattern}: bring the fault up to date")
    (folder / fault.file).parent.mkdir(parents=True, exist_ok=True)
    (folder / fault.file).write_text(text)
    source = PROGRAMS if fault.file.startswith("bpf/") else fault.file
    others = [name for name in words("SIM_OBJECTS") if not name.endswith(f"/{source[:-2]}.o")]
    subprocess.run([*words("SIM_CC"), "-w", f"-I{folder}", *words("SIM_FLAGS"), "-o",
                    folder / "sim", source if source == PROGRAMS else folder / source, *others,
                    *words("SIM_LINK")], check=True)
    return folder / "sim"


def is_caught(fault: Fault) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        try:
            program = build(fault, Path(folder))
        except (LookupError, subprocess.CalledProcessError) as error:
            print(f"FAIL {fault.name}: {error}")
            return False
        output = subprocess.run([program, fault.test], stdout=subprocess.PIPE, text=True,
                                env={"SIM_KERNEL": fault.kernel}).stdout
    # A crash is no proof: a check must have said what is wrong.
    found = re.search(r"^tests/sim/\S+: (.*)", output, re.MULTILINE)
    if not found:
        print(f"FAIL {fault.name}: {fault.test} did not catch it")
    elif os.environ.get("SIM_VERBOSE"):
        print(f"{fault.name}: {found[1]}")
    return bool(found)


def main() -> int:
    chosen = [fault for fault in FAULTS if "".join(sys.argv[1:2]) in fault.name]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(is_caught, chosen))
    print(f"faults: {results.count(True)} passed, {results.count(False)} failed")
    return int(not results or not all(results))


if __name__ == "__main__":
    sys.exit(main())
