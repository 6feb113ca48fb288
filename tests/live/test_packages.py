"""deploy/packages.sh and `make install`, against stand-ins for the package manager."""
import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import BINARY, REPOSITORY, contains, equal

# A package counts as installed once there is a file of its name in the machine's folder.
STAND_INS = {
    "id": 'echo "${USER_ID:-0}"',
    "dpkg-query": 'test -e "$MACHINE/$4" && echo installed',
    "apt-cache": 'echo "  Candidate: $OFFERED_LIBBPF"',
    "pkg-config": 'test -e "$MACHINE/$2-dev" || exit\n'
                  'test "$1" = --exists || echo "${INSTALLED_LIBBPF:-1.1.2}"',
    "apt-get": 'echo "apt-get $*" >>"$MACHINE/log"; cd "$MACHINE"\n'
               'for word; do case $word in -* | *::*) ;; *) : >"$word" ;; esac; done',
}


class Machine:
    def __init__(self, folder, without):
        self.folder = folder
        (folder / "bin").mkdir()
        (folder / "log").touch()
        for name in ("sed", "grep", "flock"):
            (folder / "bin" / name).symlink_to(shutil.which(name))
        for name in STAND_INS.keys() - without:
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{STAND_INS[name]}\n")
            (folder / "bin" / name).chmod(0o755)

    def run(self, *arguments, **environment):
        return subprocess.run(
            ["/bin/sh", REPOSITORY / "deploy/packages.sh", *arguments], text=True,
            env={"PATH": self.folder / "bin", "MACHINE": self.folder, **environment},
            capture_output=True)

    def installations(self):
        return [line.partition("--no-install-recommends ")[2]
                for line in (self.folder / "log").read_text().splitlines() if " install " in line]

    def refuses(self, words, *arguments, **environment):
        done = self.run(*arguments, **environment)
        equal("the status", done.returncode, 1)
        equal(f"the lines of {done.stderr!r}", done.stderr.count("\n"), 1)
        contains("the complaint", done.stderr, words)
        equal("what was installed", self.installations(), [])


@contextlib.contextmanager
def machine(*without):
    with tempfile.TemporaryDirectory() as folder:
        yield Machine(Path(folder), set(without))


def test_installs_only_what_is_missing():
    with machine() as debian:
        (debian.folder / "present").touch()
        entries = ["present", "absent", "absent", "sed=sed", "libbpf-dev=libbpf.pc"]
        equal("the status", debian.run("install", *entries, OFFERED_LIBBPF="1:1.1.2").returncode, 0)
        again = debian.run("install", *entries, USER_ID="1000")
        equal("a second run, without root", (again.returncode, again.stdout), (0, ""))
        equal("what was installed", debian.installations(), ["absent libbpf-dev"])


def test_names_what_it_may_not_install():
    with machine() as debian:
        debian.refuses("one two. Install them with: sudo make", "check", "one", "two=nowhere")
        debian.refuses("one. Install them with: sudo make", "install", "one", USER_ID="1000")
    with machine("apt-get", "dpkg-query") as other:
        other.refuses(": one two\n", "install", "one", "sed", "two=/nowhere")


def test_refuses_an_old_libbpf():
    with machine() as debian:
        debian.refuses("libbpf 1.1 or later is required, and this system's is 0.5.0",
                       "install", "libbpf-dev=libbpf.pc", OFFERED_LIBBPF="1:0.5.0-1ubuntu22.04.1")
        (debian.folder / "libbpf-dev").touch()
        debian.refuses("is 0.8.1", "check", "libbpf-dev=libbpf.pc", INSTALLED_LIBBPF="0.8.1")


def test_install_honours_prefix_and_destdir():
    def make(target):
        environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
        subprocess.run(["make", target, f"BUILD={build}", f"DESTDIR={stage}", "PREFIX=/opt/x"],
                       cwd=REPOSITORY, env=environment, check=True, stdout=subprocess.DEVNULL)
        return [path for path in Path(stage).rglob("*") if not path.is_dir()]

    build = os.path.relpath(os.path.dirname(BINARY), REPOSITORY)
    with tempfile.TemporaryDirectory(prefix="with space ") as stage:
        prefix = Path(stage, "opt/x")
        equal("files outside the prefix",
              [path for path in make("install") if prefix not in path.parents], [])
        equal("whether the program runs", os.access(prefix / "bin/stallsplit", os.X_OK), True)
        equal("what uninstall leaves", make("uninstall"), [])
