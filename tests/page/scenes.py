"""The made-up histories of made_history.c, each served by `stallsplit open`, in one browser.

A test that uses only these needs neither root nor an agent. Starting Chromium takes longer than
most tests do, so the browser and the servers last for the whole run.
"""
import atexit
import functools
import json
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from harness import BINARY, wait_for
from harness.browser import Browser
from harness.process import Process
from harness.settings import REPOSITORY

START = 1800000000  # 2027-01-15 08:00:00 UTC
FILES = {name: Path(BINARY).parent / f"page/{name}.db"
         for name in ("calm", "mixed", "crowd", "late_victims", "limit", "two_causes")}
FILES["recorded"] = REPOSITORY / "tests/stored/history-2.db"

# In "mixed", which lasts 900 s.
CART = "shop/cart-7d9c5b6f4d-x2k9p"  # stalled by its sidecar's limit from 200 to 740
CHECKOUT = "payments-prod/checkout-7d9f8b6c5-x2k4q"  # stalled by REPORT from 20 to 40
REPORT = "data-platform/nightly-report-29412345-h8z2m"  # both end at 50
LEDGER = "shop/ledger-0"  # stalled by the root cgroup from 100 to 110
# In "crowd", it stalls 100 pods from 40 to the end, at 60.
TRAINER = "ml/train-resnet-29412345-k7w9d"
# In "two_causes", CART is stalled by its limit from 10 to 30, and then by DOCKER until 60.
DOCKER = "docker:3d2e23a97808"

# Makes a file pass for an agent, and counts the requests for views.
# Only the test makes it refresh.
AS_IF_LIVE = """
window.views = 0;
const realTimeout = setTimeout;
window.setTimeout = (act, delay) => (delay === 5000 ? 0 : realTimeout(act, delay));
const realFetch = fetch;
window.fetch = async (address, options) => {
    const response = await realFetch(address, options);
    if (!response.ok) return response;
    const reply = await response.json();
    if ("has_present" in reply) reply.has_present = true;
    if ("is_past" in reply) reply.is_past = address.includes("at=");
    if (address.includes("/view?")) window.views++, window.alter?.(reply);
    return Response.json(reply);
};
"""


@functools.lru_cache(maxsize=None)
def folder():
    made = Path(tempfile.mkdtemp(prefix="stallsplit-page-"))
    atexit.register(shutil.rmtree, made)
    # Python runs its exit handlers after Ctrl-C, but not after these signals.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    return made


@functools.lru_cache(maxsize=None)
def shared_browser():
    return Browser(SimpleNamespace(folder=folder(), on_close=atexit.register))


def start_open(path, *flags):
    """Returns the process and its address. Its zone is one that no test's browser has."""
    server = Process([BINARY, "open", "--from", str(path), *flags],
                     Path(tempfile.mkdtemp(dir=folder())) / "open", {"TZ": "EST5"})
    atexit.register(server.kill)
    server.await_output("#token=")
    return server, server.stdout.strip()


@functools.lru_cache(maxsize=None)
def address_of(scene):
    return start_open(FILES[scene])[1]


def visit(scene, fragment="", size=(1280, 800), theme="light", zone="UTC", is_live=False):
    browser = shared_browser()
    browser.look(*size, theme, zone)
    browser.visit(f"{address_of(scene)}&{fragment}", AS_IF_LIVE if is_live else "")
    settle(browser)
    return browser


def settle(browser):
    """Waits until the page shows the answer to its present address."""
    wait_for("the page to settle", lambda: browser.run(
        "const main = document.querySelector('main');"
        "return main?.ariaBusy === 'false' && main.dataset.address === location.hash"), 30)


def place(browser):
    settle(browser)
    given = parse_qs(urlsplit(browser.driver.current_url).fragment)
    return {key: values[0] for key, values in given.items()}


def follow(browser, selector, text=""):
    """Clicks the first such link or button with that text."""
    browser.click(selector, text)
    settle(browser)


def explain(scene, name, *flags):
    """Returns the text and the JSON."""
    command = [BINARY, "explain", name, "--from", FILES[scene], *map(str, flags)]
    return (subprocess.check_output(command, text=True),
            json.loads(subprocess.check_output([*command, "--json"])))
