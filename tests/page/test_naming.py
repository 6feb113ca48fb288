"""The page shows the incident and the workload that were meant, by their usual names."""
from harness import contains, equal
from scenes import CART, DOCKER, START, TRAINER, explain, follow, visit


def test_each_of_two_adjoining_incidents_opens():
    for cause in ("its CPU limit", DOCKER):
        browser = visit("two_causes")
        follow(browser, ".incidents a", cause)
        equal("the headline", browser.text("h1"), f"{CART} was stalled by {cause}")


def test_the_culprits_include_its_own_threads():
    browser = visit("two_causes", f"name={CART}&incident={START + 45}")
    # It waits 0.9 s a second behind the container, and 0.3 behind itself.
    browser.shows(rf"(?s)while {CART} waited.*{DOCKER}.*75%\s+its own threads\s+25%")


def test_a_docker_container_has_its_short_name():
    for name in (DOCKER, CART):
        browser = visit("two_causes", f"name={name}&at={START + 45}")
        contains(f"the headline of {name}", browser.text("h1"), DOCKER)


def test_figures_of_a_whole_incident_are_told_from_those_of_a_moment():
    browser = visit("two_causes", f"name={DOCKER}&at={START + 45}")
    browser.shows("over the whole stall, whoever caused it")
    browser = visit("crowd", is_live=True)
    browser.run("window.alter = (reply) => { reply.severe = 3 }; location.hash = 'span=60'")
    browser.shows("100 pods", "Stalled at this time 3", within="#headline")


def test_a_past_headline_lacks_the_victims_that_came_later():
    for second, victims in ((20, "2 pods"), (45, "5 pods")):
        visit("late_victims", f"at={START + second}").shows(victims, within="h1")
    for second, victims in ((20, "5 pods (3 at other times) "), (50, "5 pods 2027")):
        text, _ = explain("late_victims", TRAINER, "--at", START + second)
        contains("the culprit's answer", " ".join(text.split()), f"was stalling {victims}")


def test_a_misspelt_search_offers_the_nearest_name():
    browser = visit("two_causes", "filter=corends")
    browser.shows(r"Did you mean\s+Workload\s+kube-system/coredns")


def test_the_font_changes_no_letter_of_a_name():
    equal("the ligatures, with which 2x9 would be drawn as a product", visit("two_causes").run(
        "return [...new Set([...document.querySelectorAll('h1, a, td, input, pre, svg text')]"
        ".map((each) => getComputedStyle(each).fontVariantLigatures))]"), ["none"])
