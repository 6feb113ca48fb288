"""One cause is one incident: in the log, in `incidents`, and in the metrics."""
from harness import contains, equal, note, wait_for
from past import ask, lines_of

VICTIMS = ["web-0", "web-1", "web-2"]


def start_services(node, agent):
    services = [node.pod("shop", name).container() for name in VICTIMS]
    for number, service in enumerate(services):
        service.start("queue", work=0.002, period=0.02 + number / 997, count=100)
    # A thread counts as a server's only once it has slept 16 times.
    node.measure(agent, 1, services)
    return services


def await_incident(node, agent):
    """Returns the lines of the services' incident, once the agent has logged it."""
    def lines():
        found = lines_of(node, "incidents", "-n", "shop", "--url", agent.url)
        note(f"incidents: {[(each['pod'], each['start'], each['incident_id']) for each in found]}")
        return len(found) >= len(VICTIMS) and " stalled " in agent.process.stderr and found

    found = wait_for("all victims", lines, 30, every=1)
    equal("the victims", sorted(line["pod"] for line in found), VICTIMS)
    equal("their incidents", len({line["incident_id"] for line in found}), 1)
    equal("the lines in the log that name one", agent.process.stderr.count("shop/web"), 0)
    return found


def test_behind_a_batch_job(node):
    agent = node.agent()
    for service in start_services(node, agent):
        service.set_request(0.02)
    job = node.pod("ml", "train").container()
    job.set_request(4)
    job.start("spin", threads=4)
    [line, *_] = await_incident(node, agent)
    contains("the log", agent.process.stderr, " stalled behind ml/train\n")
    equal("the pods in the culprit's list", sorted(
        each["pod"] for each in lines_of(node, "incidents", "ml/train", "--url", agent.url)
        if each["pod"]), VICTIMS)
    text = ask(node, "incidents", "ml/train", "--url", agent.url).stdout
    equal("its entries", text.count("stalled behind ml/train"), 1)
    page = agent.scrape()
    [(labels, _)] = page.select("incident_victims", incident_id=line["incident_id"])
    equal("the culprit in the incident's series", labels["culprit_pod"], "train")
    equal("the pods with its cause", sorted(
        each["pod"] for each, _ in page.select("stalled_info", cause_id=labels["cause_id"])
        if each["pod"]), VICTIMS)


def test_under_a_shared_quota(node):
    agent = node.agent()
    shared = start_services(node, agent)[0].pod.parent
    shared.set_limit(0.1)
    equal("the cause", await_incident(node, agent)[0]["incident_summary"],
          f"3 pods stalled by the CPU limit of {shared.path}")
