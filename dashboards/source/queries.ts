// PromQL that the dashboards share. It reads the agent's own series, so it needs neither the
// recording rules nor kube-state-metrics.

export const STEP = "$__rate_interval";
// A table shows the last minutes of the chosen time range.
export const RECENT = "5m";
export const OVERALL = "$__range";

export const PLACED = "instance, namespace, pod, cgroup";
export const CULPRIT = "culprit_namespace, culprit_pod, culprit_cgroup";
export const BY_OTHERS = 'source!="self"';
// _other is the sum of many small culprits.
export const LISTED = 'culprit_cgroup!="_other"';

function summed(how: string, name: string, filter: string, by: string, window: string): string {
  const each = `${how}(stallsplit_${name}_seconds_total{${filter}}[${window}])`;
  return by ? `sum by (${by}) (${each})` : `sum(${each})`;
}

/** The gain of stallsplit_NAME_seconds_total, summed by the labels in `by`. */
export function increase(name: string, filter: string, by: string, window: string): string {
  return summed("increase", name, filter, by, window);
}

/** Its rate. VictoriaMetrics's rate() would rank a short job as if it had run all along. */
export function seconds(name: string, filter: string, by: string, window: string = STEP): string {
  return window === RECENT && !name.startsWith("node_")
    ? `(${increase(name, filter, by, window)} / 300)` : summed("rate", name, filter, by, window);
}

/** `part` as a share of all the time that the same workloads wanted a CPU. */
export function share(part: string, filter: string, by: string, window: string = STEP): string {
  return `${part} / (${seconds("runnable", filter, by, window)} > 0)`;
}

/** stallsplit_node_NAME_seconds_total as a share of the CPU time. An empty pool has none. */
export function ofCapacity(
  name: string, filter: string, by: string, window: string = STEP,
): string {
  const capacity = seconds("node_capacity", filter, by, window);
  return `${seconds(`node_${name}`, filter, by, window)} / (${capacity} > 0)`;
}

/** Each node's pressure: the shared pool's, or the reserved pool's when that is empty. */
export function nodePressure(filter: string, window: string = STEP): string {
  const of = (pool: string): string =>
    ofCapacity("contended", all(filter, `cpu_pool="${pool}"`), "instance", window);
  return `(${of("shared")} or ${of("reserved")})`;
}

export function all(...filters: string[]): string {
  return filters.filter((filter) => filter !== "").join(", ");
}

/** Adds the labels `workload`, which is NAMESPACE/POD or the cgroup's path, and `board`. */
export function named(query: string, prefix: string = ""): string {
  const steps = [
    `"${prefix}workload", "", "${prefix}workload", "/"`,
    `"${prefix}workload", "$1", "${prefix}cgroup", "(.+)"`,
    `"${prefix}board", "node", "", ""`,
    `"${prefix}board", "pod", "${prefix}pod", ".+"`,
  ];
  return steps.reduce((inner, step) => `label_replace(${inner}, ${step})`,
    `label_join(${query}, "${prefix}workload", "/", "${prefix}namespace", "${prefix}pod")`);
}
