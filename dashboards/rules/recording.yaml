# What alerts.yaml is built on. docs/alerts.md describes each series.
groups:
  - name: stallsplit.rules
    rules:
      # Not rate(), which VictoriaMetrics takes over only the part of the window that has samples.
      - record: pod:stallsplit_runnable_seconds:rate5m
        expr: sum without (container) (increase(stallsplit_runnable_seconds_total{pod!=""}[5m])) / 300

      - record: pod:stallsplit_throttled_seconds:rate5m
        expr: sum without (container) (increase(stallsplit_throttled_seconds_total{pod!=""}[5m])) / 300

      # A pod that is only in its own way has no culprit, and moving it would not help.
      - record: pod:stallsplit_contention_by_others_seconds:rate5m
        expr: |
          sum without (container, source) (
            increase(stallsplit_contention_seconds_total{pod!="", source!="self"}[5m])
          ) / 300

      - record: workload_cause:stallsplit_severe:ratio_rate5m
        expr: increase(stallsplit_severe_seconds_total[5m]) / 300 > 0

      - record: pod:stallsplit_throttled:ratio_rate5m
        expr: pod:stallsplit_throttled_seconds:rate5m / (pod:stallsplit_runnable_seconds:rate5m > 0)

      - record: pod:stallsplit_contention_by_others:ratio_rate5m
        expr: |
          pod:stallsplit_contention_by_others_seconds:rate5m
            / (pod:stallsplit_runnable_seconds:rate5m > 0)

      # Batch work, which pages nobody: a pod that was throttled in its first three minutes, for as
      # long as it stays held back. The rule reads its own last result.
      - record: pod:stallsplit_throttled_from_start:info
        expr: |
          clamp_min((
            pod:stallsplit_throttled:ratio_rate5m > 0.25
              unless pod:stallsplit_runnable_seconds:rate5m offset 3m
          ) or (
            pod:stallsplit_throttled:ratio_rate5m + pod:stallsplit_contention_by_others:ratio_rate5m
              > 0.25 and pod:stallsplit_throttled_from_start:info
          ), 1)

      # From the counters, since the agent's own averages start again from zero at each rollout.
      - record: instance_cpu_pool:stallsplit_node_pressure:ratio_rate5m
        expr: |
          rate(stallsplit_node_contended_seconds_total[5m])
            / (rate(stallsplit_node_capacity_seconds_total[5m]) > 0)

      - record: instance:stallsplit_node_pressure:ratio_rate5m
        expr: |
          max without (cpu_pool) (
            instance_cpu_pool:stallsplit_node_pressure:ratio_rate5m{cpu_pool="shared"}
            or ignoring (cpu_pool)
            instance_cpu_pool:stallsplit_node_pressure:ratio_rate5m{cpu_pool="reserved"}
          )

      # The owner comes from kube-state-metrics. For a pod that it does not know, the name tells:
      # a Deployment's pods end in a template hash and five random letters, each of a fixed alphabet.
      # topk keeps the joins one to one while two copies of kube-state-metrics disagree.
      - record: deployment:stallsplit_suggested_limit_cores:max
        expr: |
          max by (namespace, deployment, container, bound) (
            stallsplit_suggested_limit_cores{pod!=""}
              * on (namespace, pod) group_left (deployment)
            topk by (namespace, pod) (1,
              label_replace(kube_pod_owner{owner_kind="ReplicaSet"},
                "replicaset", "$1", "owner_name", "(.+)")
                * on (namespace, replicaset) group_left (deployment)
              topk by (namespace, replicaset) (1,
                label_replace(kube_replicaset_owner{owner_kind="Deployment"},
                  "deployment", "$1", "owner_name", "(.+)")
              )
            )
            or
            label_replace(
              stallsplit_suggested_limit_cores{pod=~".+-[4-9bcdf]{6,10}-[24-9b-df-hj-np-tv-xz]{5}"}
                unless on (namespace, pod) kube_pod_owner,
              "deployment", "$1", "pod", "(.+)-[^-]+-[^-]+")
          )
