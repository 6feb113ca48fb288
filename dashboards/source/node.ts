// One node: its pools, its daemons, and who delays whom.
import type { Dashboard } from "@grafana/grafana-foundation-sdk/dashboard";

import { board, labelVariable, type Panel } from "./board.js";
import { figure, graph, statesGraph } from "./panels.js";
import {
  BY_OTHERS, CULPRIT, RECENT, STEP, WORKLOAD, all, named, nodePressure, ofCapacity, seconds, share,
  topSeconds,
} from "./queries.js";
import { findings, ranking, table } from "./tables.js";

const NODE = 'instance="$node"';
// Whatever is in no pod. _other is left out, since it may hold pods.
const SYSTEM = all(NODE, 'pod=""', 'cgroup!="_other"');

const PRESSURE = "The share of CPU time during which one workload waited behind another";
const PSI = "The kernel's CPU pressure, which also counts throttling and a pod in its own way";
const STEAL = "The share of CPU time that the hypervisor gave to other machines";

function headlines(): Panel[] {
  const recently = (title: string, text: string): { title: string; description: string } =>
    ({ title, description: `${text}, over 5 minutes.` });
  return [
    figure(recently("Pressure", PRESSURE), "share", "contention", nodePressure(NODE, RECENT)),
    figure(recently("PSI", PSI), "share", "neutral", seconds("node_psi", NODE, "", RECENT)),
    figure(recently("Busy", "The share of CPU time that was not idle"), "share", "neutral",
      ofCapacity("busy", NODE, "", RECENT)),
    figure(recently("Steal", STEAL), "share", "stolen", ofCapacity("steal", NODE, "", RECENT)),
  ];
}

function overTime(): Panel[] {
  return [
    graph({ title: "Pressure beside PSI", description: `Pressure: ${PRESSURE}. PSI: ${PSI}.` },
      "share", [
        { query: nodePressure(NODE), legend: "pressure", color: "contention" },
        { query: seconds("node_psi", NODE, ""), legend: "PSI", color: "neutral", dashed: true },
      ]),
    graph({ title: "Steal over time", description: `${STEAL}. No setting of a pod helps here.` },
      "share", [{ query: ofCapacity("steal", NODE, ""), legend: "steal", color: "stolen" }]),
    statesGraph("Where the node's time went", "all workloads", NODE),
  ];
}

function pools(): Panel[] {
  const of = (name: string, window: string): string => ofCapacity(name, NODE, "cpu_pool", window);
  const cpus = `sum by (cpu_pool) (stallsplit_node_cpus{${NODE}})`;
  return [
    table({
      title: "Pools",
      description: "Exclusive CPUs belong to one pod each, reserved ones to the system, and the " +
        "rest are shared. The shares are over 5 minutes.",
    }, ["cpu_pool"], [
      { title: "CPUs", unit: "count", query: cpus },
      { title: "Busy", unit: "share", query: of("busy", RECENT) },
      { title: "Pressure", unit: "share", color: "contention", query: of("contended", RECENT) },
    ]).height(8),
    graph({ title: "Pressure by pool", description: `${PRESSURE}, for each pool that has CPUs.` },
      "share", [{ query: of("contended", STEP), legend: "{{cpu_pool}}", color: "contention" }]),
    graph({
      title: "Use by pool",
      description: "The share of each pool's time that was not idle. Idle exclusive CPUs beside " +
        "a full shared pool mean that too much is pinned.",
    }, "share", [{ query: of("busy", STEP), legend: "{{cpu_pool}}", color: "running" }]),
  ];
}

function workloads(): Panel {
  const of = (name: string, filter: string = NODE): string =>
    seconds(name, filter, WORKLOAD, RECENT);
  return table({
    title: "Workloads",
    description: "Every pod and cgroup, over 5 minutes. Inflicted is the waiting that it caused.",
  }, ["namespace", "pod", "cgroup"], [
    {
      title: "Behind others", unit: "threads", color: "contention",
      query: of("contention", all(NODE, BY_OTHERS)),
    },
    { title: "Throttled", unit: "threads", color: "throttled", query: of("throttled") },
    { title: "Running", unit: "cores", color: "running", query: of("running") },
    { title: "Inflicted", unit: "threads", color: "contention", query: of("inflicted") },
  ]);
}

function blame(): Panel[][] {
  const worst = (title: string, description: string, name: string, filter: string): Panel =>
    graph({ title, description }, "threads", [{
      query: named(topSeconds(5, name, filter, WORKLOAD), "workload"),
      legend: "{{workload}}", color: "contention",
    }]);
  return [[
    ranking({
      title: "Who delays whom",
      description: "Each victim's wait behind each culprit, over 5 minutes. The culprit _other " +
        "stands for all beyond a victim's worst five. Empty if the agent runs with --no-blame.",
    }, ["namespace", "pod", "cgroup", "culprit_namespace", "culprit_pod", "culprit_cgroup"], [{
      title: "Wait", unit: "threads", color: "contention",
      query: seconds("blame", NODE, `${WORKLOAD}, ${CULPRIT}`, RECENT),
    }]),
  ], [
    worst("Victims", "The five workloads that waited longest behind others.", "contention",
      all(NODE, BY_OTHERS)),
    worst("Culprits", "The five workloads that made others wait longest.", "inflicted", NODE),
  ], [workloads()]];
}

function daemons(): Panel[] {
  const waited = seconds("contention", all(SYSTEM, BY_OTHERS), "cgroup", RECENT);
  return [
    statesGraph("Where the system's time went", "everything outside pods", SYSTEM).height(9),
    ranking({
      title: "Delayed daemons",
      description: "Units and other cgroups outside pods, by their wait behind others over 5 " +
        "minutes. A kubelet or runtime that waits long makes probes time out.",
    }, ["cgroup"], [
      { title: "Time lost", unit: "threads", color: "contention", query: waited },
      {
        title: "Share", unit: "share", color: "contention",
        query: share(waited, SYSTEM, "cgroup", RECENT),
      },
    ]),
  ];
}

function losses(): Panel {
  return graph({
    title: "Events that the agent lost",
    description: "What the figures above could not account for, by reason. Missed " +
      "switches are normal on some hardened kernels.",
  }, "perSecond", [{
    query: `sum by (reason) (rate(stallsplit_lost_events_total{${NODE}}[${STEP}]))`,
    legend: "{{reason}}", color: "notice",
  }]).height(9);
}

export function node(): Dashboard {
  const chosen = labelVariable("node", "Node", "stallsplit_build_info", "instance");
  return board("node", "CPU pressure on one node, and who causes it.", [chosen], [
    { title: "Summary", lines: [headlines(), overTime()] },
    { title: "CPU pools", lines: [pools()] },
    { title: "Victims and culprits", lines: blame() },
    { title: "System daemons", lines: [daemons()] },
    {
      title: "Diagnosis",
      lines: [[findings(["namespace", "pod", "container", "cgroup"], NODE), losses()]],
    },
  ]);
}
