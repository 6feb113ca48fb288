"""What can be told about the dashboards from their JSON alone."""
import itertools
import json
import os
import re
from pathlib import Path

from harness import at_most, contains, equal
from sources import BOARDS, FOLDER, panels

BUILT_IN = {"__all", "__rate_interval", "__range", "__url_time_range", "__data", "__field",
            "__interval", "__from", "__to"}
STATES = {"running": "green", "stolen": "purple", "throttled": "orange", "contention": "red",
          "wakeup": "blue"}


def variables(board):
    return {variable["name"] for variable in board["templating"]["list"]}


def every_panel():
    return [(f"{name}: {panel['title']}", panel)
            for name, board in BOARDS.items() for panel in panels(board)]


def test_not_stale():
    generated = Path(os.environ["GENERATED_DASHBOARDS"])
    names = {path.name for folder in (generated, FOLDER) for path in folder.glob("*.json")}
    equal("what `make dashboards` would change", [
        name for name in names if (generated / name).read_text() != (FOLDER / name).read_text()],
        [])


def test_the_lock_file_names_no_registry():
    equal("addresses", re.findall("https?://.*", (FOLDER / "source/package-lock.json").read_text()),
          [])


def test_panels_are_described_and_use_the_chosen_data_source():
    for what, panel in every_panel():
        equal(f"the end of the description of {what}", panel["description"][-1:], ".")
        for part in (panel, *panel["targets"]) if panel["type"] != "text" else ():
            equal(f"the data source of {what}", part["datasource"],
                  {"type": "prometheus", "uid": "${datasource}"})
        if panel["type"] not in ("heatmap", "text"):
            contains(f"the settings of {what}", panel["fieldConfig"]["defaults"], "noValue")


def test_variables_are_defined():
    for name, board in BOARDS.items():
        equal(f"{name}'s first variable", board["templating"]["list"][0]["type"], "datasource")
        equal("its choice", board["templating"]["list"][0]["current"]["value"], "default")
        equal(f"the variables in {name}",
              set(re.findall(r"\$\{?([a-z_]+)", json.dumps(board))) - BUILT_IN, variables(board))


def test_panels_fill_the_grid_once():
    for name, board in BOARDS.items():
        cells = [cell for panel in board["panels"] for at in [panel["gridPos"]]
                 for cell in itertools.product(range(at["y"], at["y"] + at["h"]),
                                               range(at["x"], at["x"] + at["w"]))]
        equal(f"{name} has neither gap nor overlap",
              sorted(cells) == list(itertools.product(range(len(cells) // 24), range(24))), True)
        equal(f"{name}'s ids", len({panel["id"] for panel in board["panels"]}),
              len(board["panels"]))


def test_links_drill_down():
    equal("the UIDs", [board["uid"] for board in BOARDS.values()],
          [f"stallsplit-{name}" for name in BOARDS])
    for board in BOARDS.values():
        links = re.findall(r'"url": "/d/stallsplit-([^?]+)\?([^"]+)"', json.dumps(board["panels"]))
        contains("where it leads", {name for name, _ in links}, "${__data.fields.board}")
        for _, settings in links:
            contains("a link", settings, "${datasource:queryparam}&${__url_time_range}")
            equal(f"unknown variables in {settings}", set(re.findall(r"var-(\w+)=", settings))
                  - variables(BOARDS["node"]) - variables(BOARDS["pod"]), set())


def test_a_state_keeps_its_color_to_itself():
    seen = set()
    for what, panel in every_panel():
        for target in panel["targets"] if panel["type"] == "timeseries" else ():
            color, = (setting["value"]["fixedColor"]
                      for override in panel["fieldConfig"]["overrides"]
                      if override["matcher"]["options"] == target["refId"]
                      for setting in override["properties"] if setting["id"] == "color")
            legend = target["legendFormat"]
            state = {"pressure": "contention", "steal": "stolen"}.get(legend, legend)
            seen.add(state)
            equal(f"the state that has the color of {legend} in {what}",
                  {color: state for state, color in STATES.items()}.get(color),
                  state if state in STATES else None)
    equal("the states not shown", set(STATES) - seen, set())


def test_kubectl_can_apply_them():
    # It keeps a copy of each ConfigMap in an annotation, of 256 KiB at most.
    for name in BOARDS:
        at_most(name, len(json.dumps((FOLDER / f"{name}.json").read_text())), 250 * 1024)
