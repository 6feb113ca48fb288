"""What is built from a clone works without it, and the source archive is that clone."""
import json
import os
import subprocess
import tarfile

from harness import LEEWAY, REPOSITORY, equal, near


def test_installed_from_a_clone(node):
    app = node.pod("shop", "cart").container()
    app.start("spin")
    app.set_limit(0.2)
    _, *arguments = node.command("top", "--json", "--count", "1", "--interval", "2")
    with node.watching():
        done = node.run(["env", "--chdir=/", os.environ["INSTALLED_PREFIX"] + "/bin/stallsplit",
                         *arguments])
    [row] = [row for row in json.loads(done.stdout)["workloads"] if row["pod"] == "cart"]
    near("throttled and stolen", row["throttled"] + (row["stolen"] or 0), 0.8, LEEWAY)
    equal("the verdict", row["verdict"], "throttled")


def test_archive_holds_the_last_commit():
    committed = subprocess.run(["git", "ls-tree", "-rz", "--name-only", "HEAD"], cwd=REPOSITORY,
                               check=True, capture_output=True, text=True).stdout
    with tarfile.open(os.environ["DIST"]) as archive:
        packed = [member.name.partition("/")[2] for member in archive if not member.isdir()]
    equal("the files", sorted(packed), sorted(committed.split("\0")[:-1]))
