// The panels that give the answer: who stalled, why, behind whom, and what to do.
import * as dashboard from "@grafana/grafana-foundation-sdk/dashboard";
import * as text from "@grafana/grafana-foundation-sdk/text";

import { DATASOURCE, type Panel } from "./board.js";
import { graph, stacked } from "./panels.js";
import {
  BY_OTHERS, CULPRIT, LISTED, PLACED, RECENT, STEP, all, increase, named, seconds,
} from "./queries.js";
import { ranking, table, type Label } from "./tables.js";

export const STALLED = "A workload is stalled at severity high: it waits so long for a CPU that " +
  "its clients notice.";

const CAUSE = `instance, cause, ${CULPRIT}`;

/**
 * The share of `window` for which each workload was stalled in an incident, with that incident's
 * cause_id and culprit. Where there are several of either, the longest counts.
 */
function stalledByCause(filter: string, window: string): string {
  const scrapes = (series: string, by: string): string =>
    `sum by (${by}, cause_id) (count_over_time(stallsplit_${series}[${window}]))`;
  const longest = (by: string, counts: string): string => `clamp_max(topk by (${by}) (1, ${counts}), 1)`;
  const causes = longest("instance, cause_id", scrapes("incident_victims", CAUSE));
  const own = longest(`${PLACED}, cause`, `${scrapes(`stalled_info{${filter}}`, PLACED)} ` +
    `* on (instance, cause_id) group_left (cause, ${CULPRIT}) ${causes}`);
  return `((${seconds("severe", filter, `${PLACED}, cause`, window)} > 0) ` +
    `* on (${PLACED}, cause) group_left (cause_id, ${CULPRIT}) ${own})`;
}

/** Keeps what has a cause with several victims at some time in `window`. */
function ifShared(query: string, window: string): string {
  return `(${query} and on (instance, cause_id) max_over_time(stallsplit_incident_victims[${window}]) > 1)`;
}

/** Sums a query over the steps of the time range. A subquery may lack the last step. */
function summed(query: (window: string) => string, by: string): string {
  return `(sum_over_time((${query(STEP)})[$__range:$__interval]) > 0 ` +
    `or on (${by}) ${query(RECENT)} > 0)`;
}

/** One row for each shared cause, with the longest time for which it stalled one of `victims`. */
function sharedStalls(victims: string): string {
  const counted = `count_values by (${CAUSE}) ("workload", ` +
    `max by (${CAUSE}) (max_over_time(stallsplit_incident_victims[$__range])))`;
  const worded = `label_replace(${counted}, "workload", "$1 stalled together", "workload", "(.+)")`;
  return `label_replace(${worded}, "board", "node", "", "") * on (${CAUSE}) group_left () ` +
    `max by (${CAUSE}) (${victims})`;
}

/** `labels` are those of workload and instance that the dashboard does not fix. */
export function stalls(filter: string, labels: Label[]): Panel {
  const isGrouped = labels.includes("workload");
  const total = increase("severe", filter, `${PLACED}, cause`, "$__range");
  const contended = all(filter, 'cause="contention"');
  const blame = (window: string): string =>
    seconds("blame", all(filter, LISTED), `${PLACED}, ${CULPRIT}`, window);
  // Whom it waited behind at other times does not count.
  const meanwhile = (window: string): string =>
    `(${blame(window)} and on (${PLACED}) ${seconds("severe", contended, PLACED, window)} > 0)`;
  const culprit = `topk by (${PLACED}) (1, ${summed(meanwhile, PLACED)})`;
  const caused = `label_replace(${culprit} ^ 0, "cause", "contention", "", "")`;
  const byCause = summed((window) => stalledByCause(filter, window), `${PLACED}, cause`);
  const parts = `(${ifShared(byCause, "$__range")} ` +
    `/ on (${PLACED}, cause) group_left () ` +
    `${summed((window) => seconds("severe", filter, `${PLACED}, cause`, window), `${PLACED}, cause`)})`;
  // A workload belongs to shared causes if most of its stalling in the time range did.
  const together = `sum by (${PLACED}, cause) ${parts} > 0.5`;
  const alone = isGrouped ? `${total} >= 1 unless ${together}` : `${total} >= 1`;
  const own = named(`(${alone}) * on (${PLACED}, cause) group_left (${CULPRIT}) ${caused} ` +
    `or on (${PLACED}, cause) (${alone})`);
  const shared = sharedStalls(
    `${parts} * on (${PLACED}, cause) group_left () (${total} >= 1 and ${together})`);
  const rows = isGrouped ? `${own} or ${shared}` : own;
  const place = labels.filter((label) => label === "instance");
  return table({
    title: "Stalls",
    description: `${STALLED} These were, within the time range. A throttled one needs a higher ` +
      "limit. A contended one waited behind the culprit, above all." + (isGrouped
      ? " Workloads with one cause share a row, which has no culprit if their node was overloaded."
      : ""),
    empty: "No workload stalled in this time range",
  }, [...labels.filter((label) => label !== "instance"), "cause", "culprit_workload", ...place], [{
    title: "Stalled for", unit: "seconds", query: named(`topk(50, ${rows})`, "culprit_"),
  }]).height(9);
}

export function stallGraph(filter: string, title: string, description: string): Panel {
  return stacked(graph({ title, description: `${STALLED} ${description}` }, "count",
    (["throttled", "contention"] as const).map((cause) => ({
      query: seconds("severe", all(filter, `cause="${cause}"`), ""), legend: cause, color: cause,
    }))));
}

/** A row that stands for the victims of a shared cause, and leads to their culprit. */
function planRow(victims: string): string {
  const relabel = (query: string, ...steps: string[]): string =>
    steps.reduce((inner, step) => `label_replace(${inner}, ${step})`, query);
  const culprit = relabel(victims, '"setting", "plan", "", ""',
    ...["namespace", "pod", "cgroup"].map((label) => `"${label}", "$1", "culprit_${label}", "(.*)"`));
  return relabel(named(`max by (${PLACED}, setting) (${culprit})`),
    '"workload", "an overloaded node", "workload", ""',
    '"workload", "the victims of $1", "workload", "(.+)"');
}

export function resizes(filter: string, labels: Label[]): Panel {
  const key = `${PLACED}, container, setting`;
  const own = `label_replace(stallsplit_suggested_limit_cores{${filter}}, "setting", "$1", "bound", "(.+)")`;
  const above = `on (${PLACED}, container) stallsplit_finding{${all(filter, 'finding="throttled_by_parent"')}}`;
  const suggested = `max by (${key}) (${own} unless ${above} ` +
    `or label_replace(${own} and ${above}, "setting", "parent", "", "") ` +
    `or label_replace(stallsplit_suggested_request_cores{${filter}}, "setting", "request", "", ""))`;
  const requests = `label_replace(group by (${PLACED}) (stallsplit_suggested_request_cores{${filter}}), ` +
    '"setting", "request", "", "")';
  // A sidecar that loses next to nothing is not what stalls its pod.
  const limits = `group by (${key}) (${suggested}) and on (${PLACED}, container) ` +
    `${seconds("throttled", filter, `${PLACED}, container`, RECENT)} >= 0.01 unless ${requests}`;
  const each = (ofLimit: string, by: string, ofRequest: string): string =>
    `(${limits}) * on (${by}) group_left () (${ofLimit}) ` +
    `or (${requests}) * on (${PLACED}) group_left () (${ofRequest})`;
  const severe = (cause: string): string =>
    increase("severe", all(filter, `cause="${cause}"`), PLACED, RECENT);
  const stalled = each(severe("throttled"), PLACED, severe("contention"));
  const lost = each(seconds("throttled", filter, `${PLACED}, container`, RECENT),
    `${PLACED}, container`, seconds("contention", all(filter, BY_OTHERS), PLACED, RECENT));
  // Those that stalled, and after them the other limits.
  const order = `(${stalled}) >= 1 or 0.01 * (${limits})`;
  // Each victim's own suggestion would add up to far more than their one cause calls for.
  const together = ifShared(stalledByCause(filter, RECENT), RECENT);
  const covered = `label_replace(label_replace(${together}, "setting", "request", "cause", ` +
    '"contention"), "setting", "parent", "cause", "throttled")';
  const longest = planRow(`max by (${CAUSE}) (300 * ${together})`);
  const lostByAll = planRow(`sum by (${CAUSE}) (${together} ^ 0 * on (${PLACED}) ` +
    `group_left () (${seconds("throttled", filter, PLACED, RECENT)} + ` +
    `${seconds("contention", all(filter, BY_OTHERS), PLACED, RECENT)}))`);
  return ranking({
    title: "What to resize",
    description: "The agent's suggestions at the end of the time range, the most stalled first. A " +
      "request is for all of the pod, and is suggested here only where it stalled. Workloads " +
      "with one cause share a row, since `explain` has the plan that relieves them " +
      "all. The other figures are over 5 minutes.",
    empty: "Nothing needs resizing now",
  }, [...labels, "container", "setting"], [
    { title: "To", unit: "cores", query: named(suggested), isUnsorted: true },
    { title: "Stalled for", unit: "seconds", query: `${named(stalled)} or ${longest}` },
    { title: "Time lost", unit: "threads", query: `${named(lost)} or ${lostByAll}` },
  ], `${named(`(${order}) unless on (${PLACED}, setting) ${covered}`)} or ${longest}`);
}

const CONCERNS: [rank: number, findings: string][] = [
  [3, 'finding=~"system_starved|shared_pool_exhausted"'],
  [2, 'finding=~"throttled_.+|exclusive_cpus_disturbed|cpu_stolen"'],
  [1, 'finding!=""'],
];

export function findings(filter: string, labels: Label[]): Panel {
  const ranked = CONCERNS.map(([rank, which]) =>
    `${rank} * group by (${PLACED}, container, finding) (stallsplit_finding{${all(filter, which)}})`);
  return table({
    title: "Findings",
    description: "Diagnoses that held in the last minute of the time range, those of a whole node " +
      "first. docs/findings.md says what to do about each.",
    empty: "No findings",
  }, ["finding", ...labels], [{
    title: "Points to", unit: "count", query: named(ranked.join(" or ")),
    words: { 3: ["the node", "neutral"], 2: ["a setting", "neutral"], 1: ["a symptom", "neutral"] },
  }]);
}

/** The start of the last of the scrape intervals with the most stalling, or else of the last one. */
export function worstTime(filter: string): dashboard.QueryVariableBuilder {
  const severe = `stallsplit_severe_seconds_total{${filter}}`;
  const previous = `(timestamp(${severe}) - idelta(${severe}[5m]) / irate(${severe}[5m]))`;
  const scored = `ceil(idelta(${severe}[5m]) > 0.5) * 1e10 + floor(${previous})`;
  const query = `query_result(max(max_over_time((${scored})[$__range:10s])) % 1e10 ` +
    "or floor(vector(time() - 30)))";
  return new dashboard.QueryVariableBuilder("moment")
    .hide(dashboard.VariableHide.HideVariable)
    .datasource(DATASOURCE)
    .query(query)
    .definition(query)
    .regex("/ (\\d+) \\d+$/")
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged);
}

/** Percent-encoding leaves a real name as it is, and makes any other harmless in a shell. */
export function commands(verb: "top" | "explain", variables: string[]): Panel {
  const name = variables.map((variable) => `\${${variable}:percentencode}`).join("/");
  const whose = verb === "top" ? `--node ${name}` : name;
  return new text.PanelBuilder()
    .title("Open the worst moment on the node, for the process and the fix")
    .description("The agent keeps each second. Without Kubernetes, run stallsplit on the node.")
    .height(4)
    .mode(text.TextMode.Markdown)
    .content(["```",
      `kubectl stallsplit ${verb} ${name} --at \${moment:percentencode}${verb === "top" ? "" : " --window 30s"}`,
      `kubectl stallsplit incidents ${whose} --since \${__from} --until \${__to}`, "```"].join("\n"));
}
