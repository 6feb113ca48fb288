"""What the tests of history share."""
import datetime
import json

from harness import BINARY, equal


def ask(node, *words, status=0, before=(), binary=BINARY):
    done = node.run([*before, binary, *map(str, words)])
    equal(f"the status of {words}, which said {done.stderr!r}", done.status, status)
    return done


def lines_of(node, *words, **how):
    return [json.loads(line) for line in ask(node, *words, "--json", **how).stdout.splitlines()]


def seconds_of(timestamp):
    return datetime.datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp()
