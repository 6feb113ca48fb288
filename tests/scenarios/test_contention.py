"""Does one plan relieve all the victims on a node, without wasting CPU or starving a service?"""
import itertools
import json
import math
import threading
import time

import servers
from harness import Container
from harness.agent import fetch
from harness.checks import note
from harness.measure import cpu_times
from open_loop import poisson
from services import start_xz

GOOD_P99 = 0.05
STALL_SECONDS = 8
PIPELINE = "base64 /dev/urandom | gzip | sha256sum"


def schedule(rate, work=0.0, seed=1):
    arrivals = poisson(rate, work, seed)
    return list(itertools.takewhile(lambda each: each[0] < STALL_SECONDS, arrivals))


def start_spinners(cgroup, count):
    """As many on each CPU, so that no other work on the machine gets a CPU to itself."""
    for cpu in cgroup.node.cpus:
        cgroup.start("spin", cpus=[cpu], threads=count // len(cgroup.node.cpus) or 1)


def settings_of(fixes):
    return {(fix["pod"] or fix["cgroup"], fix["setting"]): fix["to"] for fix in fixes}


class Crowd:
    """Services on one node, with the weights that a kubelet gives. The first is the judge's app."""

    def __init__(self, judge):
        self.judge, self.node = judge, judge.node
        self.victims, self.loads, self.jobs, self.worst = [], [], [], None
        self.bystanders = []  # loads whose p99 is no part of a trial's
        self.p99s, self.job_cores, self.free_cores = {}, {}, {}
        # The clients stand for other machines, so they must not wait for a CPU themselves.
        self.node.home.set_weight(10000)
        self.stall_seconds = 4 if judge.options.short else STALL_SECONDS
        if judge.options.short:
            judge.seconds = 2

    def container(self, namespace, name, request, qos="Burstable"):
        container = self.node.pod(namespace, name, qos).container()
        container.set_request(request)
        if qos == "Guaranteed":
            container.set_limit(request)
        self.node.top.child("kubepods.slice").set_shares(1024 * len(self.node.cpus))
        return container

    def nginx(self, rate, request, qos="Burstable", workers=2):
        app = self.container("shop", f"web{len(self.victims)}", request, qos)
        self.serve(app, servers.nginx(self.node, app, workers), rate)

    def serve(self, app, client, rate, work=0.0):
        self.victims.append(app)
        self.loads.append((client, schedule(rate, work, seed=len(self.victims))))

    def job(self, name, request, qos="Burstable"):
        self.jobs.append(self.container("ml", name, request, qos))
        return self.jobs[-1]

    def watch(self, name):
        self.judge.watch(self.victims[0], *self.loads[0])
        if not self.judge.options.short:
            self._record(self.judge.options.results.with_suffix(f".contention.{name}.jsonl"))
        self.trial("free")

    def _record(self, path):
        """Keeps a scrape a second, for the tests of the alerts."""
        is_over = threading.Event()

        def scrape():
            with open(path, "w", encoding="utf-8") as file:
                while not is_over.wait(1):
                    page = fetch(self.judge.agent.port, "/metrics").body.decode()
                    print(json.dumps({"time": time.time(), "page": page}), file=file)

        thread = threading.Thread(target=scrape)
        thread.start()
        self.node.on_close(thread.join)
        self.node.on_close(is_over.set)

    def trial(self, name):
        """The trial's p99 is that of the victim that is worst off."""
        def reading():
            return time.monotonic(), sum(job.usage() for job in self.jobs), cpu_times()[0]

        judge, before = self.judge, []
        judge.other_loads = self.loads[1:] + self.bystanders
        judge.trial(name, lambda: before.extend(reading()))
        seconds, jobs, idle = (new - old for new, old in zip(reading(), before))
        self.p99s[name] = [client.p99() for client, _ in self.loads]
        self.job_cores[name] = jobs / seconds
        self.free_cores[name] = (jobs + idle) / seconds
        judge.trials[name] = judge.trials[name]._replace(p99=max(self.p99s[name]))
        return judge.trials[name]

    def stall(self):
        """Returns the answer for the victim whose client waited longest."""
        judge, usual = self.judge, self.judge.seconds
        judge.seconds = self.stall_seconds
        began = self.trial("trouble").began
        judge.seconds = usual
        p99s = self.p99s["trouble"]
        self.worst = self.victims[p99s.index(max(p99s))]
        answer = judge.ask(*judge.window(began + 1, 2), app=self.worst)
        judge.check_severity(answer)
        return answer

    def check_plan(self, answer, expected):
        """`expected` has the target and the setting of each change that must be made."""
        plan = settings_of(answer.fixes)
        self.judge.check("cause", set(expected) == set(plan),
                         " ".join(sorted({setting for _, setting in plan})) or "no fix")

    def apply(self, fixes):
        """A BestEffort pod that gets a request is replaced by a Burstable one."""
        for index, old in enumerate(self.victims):
            if old.pod.qos == "BestEffort" and (old.pod.name, "request") in settings_of(fixes):
                new = self.container("shop", old.pod.name, 0)
                for pid in old.read("cgroup.procs").split():
                    new.take(int(pid))
                old.labels = {}
                self.victims[index] = new
        self.judge.app = self.victims[0]
        self.judge.apply(fixes)
        requested = sum(each.shares for each in self.node.top.walk()
                        if isinstance(each, Container)) / 1024
        self.judge.check("requests", requested <= len(self.node.cpus), f"{requested:.2f}")

    def check_relief(self, answer, sweep=()):
        """Applies the plan. `sweep` has other settings to try, each a function, if it is slow."""
        judge = self.judge
        self.apply(answer.fixes)
        p99 = self.trial("fixed").p99
        for job in self.jobs[:1]:
            limit = job.shares / 1024 if job.labels["pod"] and job.pod.qos == "Guaranteed" else 99
            kept = self.job_cores["fixed"] / min(self.free_cores["fixed"], limit)
            judge.check("kept", kept >= 0.8, f"{kept:.0%}")
        self.check_agreement(answer)
        best = GOOD_P99 / 2
        if p99 > GOOD_P99 and not judge.options.short:
            best = min((self._try(index, each) for index, each in enumerate(sweep)), default=best)
        judge.check("p99", p99 <= max(GOOD_P99, 2 * best), f"{p99 * 1000:.0f}")

    def _try(self, index, change):
        change()
        return self.trial(f"sweep {index}").p99

    def check_agreement(self, answer):
        """Of windows that begin before the stall and end after it, and of every victim's answer."""
        judge = self.judge
        began, length = judge.trials["trouble"].began, self.stall_seconds
        others = [judge.ask(*judge.window(began + start, seconds), app=self.worst)
                  for start, seconds in ((-1, 4), (2, 1), (length - 2, 4), (-1, length + 2))]
        stalled = {victim["pod"] for victim in answer.line.get("victims", ())}
        others += [judge.ask(*judge.window(began, length), app=app) for app in self.victims
                   if app.pod.name in stalled]
        plans = [settings_of(each.fixes) for each in (answer, *others)]
        if any(plan.keys() != plans[0].keys() for plan in plans):
            note(f"the plans: {plans}")
            judge.check("windows", False, "differ")
            return
        spread = max((max(plan[key] for plan in plans) / min(plan[key] for plan in plans)
                      for key in plans[0]), default=1)
        judge.check("windows", spread <= 1.2, f"{spread:.2f}")

    def check_culprit(self, job, answer):
        """It has the same plan, and names every pod whose client saw ten times its usual p99."""
        judge = self.judge
        window = judge.window(judge.trials["trouble"].began + 1, 3)
        line = judge.ask(*window, app=job).line
        stalled = {app.pod.name for app, free, p99 in zip(self.victims, self.p99s["free"],
                                                          self.p99s["trouble"])
                   if p99 >= max(10 * free, 0.2)}
        judge.check("cause", stalled <= {victim["pod"] for victim in line.get("victims", [])}
                    and settings_of(line["fixes"]).keys() == settings_of(answer.fixes).keys(),
                    "the culprit's view")
        words = judge.output(judge.start("explain", job.pod.name, *window))
        note(words)
        judge.check("cause", "stall" in words.splitlines()[0] and "stalled" not in words,
                    "the culprit's words")
        rows = sum(max(1, -(-len(each) // 80)) for each in words.splitlines())
        judge.check("screen", rows <= 22, str(rows))

    def check_prediction(self):
        """For the judge's own app, whose run_delay the trials have measured."""
        judge = self.judge
        answer = judge.ask(*judge.window(judge.trials["trouble"].began + 1, 3))
        judge.check_predictions(answer)


def behind_batch_work(crowd, *lowered):
    answer = crowd.stall()
    crowd.check_plan(answer, [(job.pod.name, "request") for job in lowered])
    crowd.check_culprit(lowered[0], answer)
    crowd.check_relief(answer, [lambda cores=cores: lowered[0].set_limit(cores)
                                for cores in (1, 0.5)])
    crowd.check_prediction()


def test_one_victim(judge):
    crowd = Crowd(judge)
    crowd.nginx(150, 0.05)
    job = crowd.job("train", 1.5)
    crowd.watch("one_victim")
    start_xz(job, "-1 -T4", judge.node.cpus)
    behind_batch_work(crowd, job)


def test_three_victims(judge):
    crowd = Crowd(judge)
    for _ in range(3):
        crowd.nginx(75, 0.03)
    job = crowd.job("train", 1.5)
    crowd.watch("three_victims")
    start_spinners(job, 8)
    behind_batch_work(crowd, job)


def test_twelve_victims(judge):
    crowd = Crowd(judge)
    for _ in range(12):
        crowd.nginx(40, 0.02, workers=1)
    job = crowd.job("train", 1.3)
    crowd.watch("twelve_victims")
    start_spinners(job, 16)
    behind_batch_work(crowd, job)


def test_two_culprits(judge):
    crowd = Crowd(judge)
    crowd.nginx(100, 0.03)
    for name, serve, rate, work in (("db", servers.postgres, 60, 0),
                                    ("api", servers.gunicorn, 40, 0.003)):
        app = crowd.container("shop", name, 0.03)
        crowd.serve(app, serve(judge.node, app), rate, work)
    jobs = crowd.job("train", 1), crowd.job("encode", 0.7)
    crowd.watch("two_culprits")
    start_spinners(jobs[0], 4)
    start_xz(jobs[1], "-1 -T4", judge.node.cpus)
    behind_batch_work(crowd, *jobs)


def behind_command(judge, name, command, count=1):
    """The job's processes wait for each other, and so sleep as often as a server's."""
    crowd = Crowd(judge)
    for _ in range(3):
        crowd.nginx(75, 0.03)
    job = crowd.job("job", 1.4)
    crowd.watch(name)
    for _ in range(count):
        job.launch("sh", "-c", command, cpus=judge.node.cpus)
    behind_batch_work(crowd, job)
    judge.check("cause", judge.agent.scrape().select("batch", job.labels), "the gauge")


def test_pipelines(judge):
    behind_command(judge, "pipelines", PIPELINE, 4)


def test_build(judge):
    makefile = judge.node.folder / "Makefile"
    makefile.write_text("all: $(shell seq 20000)\n"
                        "%:\n\t@/usr/bin/gcc -S -o /dev/null -include stdio.h -x c /dev/null\n")
    behind_command(judge, "build", f"make -r -j2 -f {makefile}")


def test_every_class(judge):
    """The Guaranteed pod is not stalled. The BestEffort one needs a request of its own."""
    crowd = Crowd(judge)
    for request, qos in ((0.02, "Burstable"), (0, "BestEffort"), (0.4, "Guaranteed")):
        crowd.nginx(60, request, qos)
    job = crowd.job("train", 1.3)
    crowd.watch("every_class")
    start_xz(job, "-1 -T4", judge.node.cpus)
    answer = crowd.stall()
    crowd.check_plan(answer, [("train", "request"), ("web1", "request")])
    crowd.check_relief(answer, [lambda: job.set_limit(1)])


def test_guaranteed_culprit(judge):
    """Its request must stay, so the victims' must rise."""
    crowd = Crowd(judge)
    for _ in range(3):
        crowd.nginx(60, 0.01)
    job = crowd.job("train", 1.3, "Guaranteed")
    crowd.watch("guaranteed_culprit")
    start_spinners(job, 4)
    answer = crowd.stall()
    crowd.check_plan(answer, [(app.pod.name, "request") for app in crowd.victims])
    crowd.check_relief(answer, [lambda cores=cores: job.set_limit(cores) for cores in (1.2, 1.05)])


def test_service_culprit(judge):
    """A search service gets a burst of requests twice a second, and must not suffer either."""
    crowd = Crowd(judge)
    for _ in range(3):
        crowd.nginx(50, 0.01)
    search = crowd.container("shop", "search", 1.2)
    client = servers.gunicorn(judge.node, search)
    crowd.watch("service_culprit")
    bursts = [(turn / 2, 0.01) for turn in range(2 * STALL_SECONDS) for _ in range(50)]
    crowd.bystanders.append((client, bursts))
    answer = crowd.stall()
    before = client.p99()
    crowd.check_plan(answer, [(app.pod.name, "request") for app in crowd.victims])
    crowd.check_relief(answer)
    after = client.p99()
    judge.check("starved", after <= 2 * before, f"{before * 1000:.0f} to {after * 1000:.0f}")


def test_daemon(judge):
    """No request counts against system.slice, which here weighs more than the pods together."""
    crowd = Crowd(judge)
    for _ in range(3):
        crowd.nginx(150, 0.2)
    backup = judge.node.unit("backup.service")
    backup.parent.set_weight(1000)
    crowd.jobs.append(backup)
    crowd.watch("daemon")
    start_xz(backup, "-1 -T4", judge.node.cpus)
    answer = crowd.stall()
    crowd.check_plan(answer, [(backup.parent.path, "weight")])
    crowd.check_relief(answer, [lambda: backup.parent.set_weight(1)])


def test_overload(judge):
    """Four services of 0.3 cores each fit. When four more get their load, no setting can help."""
    crowd = Crowd(judge)
    for index in range(8):
        app = crowd.container("shop", f"api{index}", 0.2)
        crowd.serve(app, servers.gunicorn(judge.node, app, workers=2), 35, 0.008)
    late, crowd.loads[4:] = crowd.loads[4:], []
    crowd.watch("overload")
    crowd.loads += late
    answer = crowd.stall()
    small = answer.line.get("node_too_small") or {"cores": 0, "move": {}}
    lacking = 8 * judge.trials["free"].used - len(judge.node.cpus)
    note(f"the services' mean use exceeds the CPUs by {lacking:.2f}")
    # The late services never ran free, so a backlog hides their demand. The node also needs room
    # for one service's peak, which is twice its mean.
    judge.check("cause", not answer.fixes and small.get("bound") == "lower"
                and 0 < small["cores"] <= 1.2 * (lacking + judge.trials["free"].used),
                f"too small by at least {small['cores']}")
    crowd.check_agreement(answer)
    # The figure is a lower bound, so pods leave in up to three rounds. The named one goes first.
    for _ in range(3):
        staying = sorted(zip(crowd.victims, crowd.loads),
                         key=lambda each, named=small["move"].get("pod"): each[0].pod.name != named)
        count = math.ceil(small["cores"] / judge.trials["free"].used)
        for client, _ in crowd.loads:
            client.drain()
        crowd.victims, crowd.loads = map(list, zip(*staying[min(count, len(staying) - 1):]))
        judge.app, (judge.client, judge.arrivals) = crowd.victims[0], crowd.loads[0]
        judge.fixes.append(f"move {count}")
        began = crowd.trial("fixed").began
        if not (small := judge.ask(*judge.window(began + 1, 3)).line.get("node_too_small")):
            break
    judge.check("p99", judge.trials["fixed"].p99 <= judge.trials["trouble"].p99 / 4,
                f"{judge.trials['fixed'].p99 * 1000:.0f}")


def test_thousand_victims(judge):
    """They are BestEffort pods, so the plan has a change for each. No client measures them."""
    crowd = Crowd(judge)
    job = crowd.job("train", 1)
    judge.watch(job)
    for index in range(1000):
        app = judge.node.pod("shop", f"web{index}", "BestEffort").container()
        app.pod.set_shares(2)
        app.start("queue", cpus=(), work=0.00002, period=0.2, count=10)
    app.set_request(0)
    time.sleep(5)
    start_spinners(job, 4)
    time.sleep(6)
    for name in ("web500", "train"):
        began = time.monotonic()
        line = json.loads(judge.output(judge.start("explain", name, "--json", "--window=2")))
        late = time.monotonic() - began - 2
        note(f"{name}: {len(line['victims'])} victims, {len(line['fixes'])} fixes")
        judge.check("cause", len(line["victims"]) >= 900, f"{len(line['victims'])} victims")
        judge.check("answer", late <= 1, f"{late:.2f} s")
    window = judge.window(time.time() - 4, 2)
    plans = [settings_of(judge.ask(*window, app=each).fixes) for each in (app, job)]
    judge.check("windows", plans[0] and plans[0] == plans[1], f"{len(plans[0])} changes")
    incidents = map(json.loads, judge.output(judge.start("incidents", "--json")).splitlines())
    count = len({each["incident_id"] for each in incidents if each["pod"]})
    logged = judge.agent.process.stderr.count("pods")
    judge.check("severity", count == logged == 1, f"{count} incidents, {logged} lines")
    job.remove()
