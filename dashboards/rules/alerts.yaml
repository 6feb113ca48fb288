# Needs recording.yaml. docs/alerts.md has a runbook for each alert.
groups:
  # These rules run in order and often, and read raw series, so that a page is not late.
  - name: stallsplit.stalls
    interval: 15s
    rules:
      # A start-up that is over does not count. The agent reports the seconds of a throttled one.
      # Of any other, the sign is a new pod that no longer stalls.
      - record: pod:stallsplit_stalled:ratio_rate5m
        expr: |
          sum without (cause, container) (
            increase(stallsplit_severe_seconds_total{pod!=""}[5m])
            or -stallsplit_startup_seconds and max_over_time(stallsplit_starting[5m])
          ) / 300 > 0.2
            unless sum without (cause) (
              irate(stallsplit_severe_seconds_total[5m])
                unless stallsplit_severe_seconds_total offset 10m
            ) == 0
            unless on (namespace, pod) kube_pod_info{created_by_kind="Job"}
            unless on (instance, namespace, pod) (
              pod:stallsplit_throttled_from_start:info unless on (namespace, pod)
                kube_pod_info{created_by_kind=~"ReplicaSet|StatefulSet|DaemonSet"}
            )

      # The cause of each workload's incident, which may have ended since the scrape before.
      - record: workload:stallsplit_stalled:info
        expr: |
          stallsplit_stalled_info or ignoring (cause_id)
            clamp_max(topk without (cause_id) (1, count_over_time(stallsplit_stalled_info[5m])), 1)

      # The page that each pod is on. The rule reads its own last result, so that the labels of a
      # page never change. In order:
      # - A pod stays on its page while culprits come and go, until another has lasted 5 minutes.
      # - The victims of one cause share a page.
      # - A pod that has paged alone keeps that page, and those that join it get no other.
      - record: pod:stallsplit_paged:info
        expr: |
          (
            pod:stallsplit_paged:info unless ignoring (cause_id, scope) (
              stallsplit_stalled_info and stallsplit_stalled_info offset 5m
                unless ignoring (scope) pod:stallsplit_paged:info
            )
            or ignoring (cause_id, scope) label_replace(
              workload:stallsplit_stalled:info and on (instance, cause_id) (
                count by (instance, cause_id) (workload:stallsplit_stalled:info) > 1
                or pod:stallsplit_paged:info{scope="node"}
              ), "scope", "node", "", "")
            or ignoring (cause_id, scope)
              workload:stallsplit_stalled:info and on (instance, namespace, pod)
                ALERTS{alertname="StallsplitPodStalled", alertstate="firing", pod!=""}
          ) and ignoring (cause_id, scope) pod:stallsplit_stalled:ratio_rate5m

      # The culprit and the count are no labels, or each change in them would page again. The
      # summary tells of the page's own cause, or else of what stalls its pods now, or last did.
      - alert: StallsplitPodStalled
        expr: |
          max without (namespace, pod) (pod:stallsplit_paged:info{scope="node"})
            unless on (instance, cause_id) pod:stallsplit_paged:info{scope=""}
        labels:
          severity: critical
        annotations:
          summary: &stalled >-
            {{ $all := printf `stallsplit_incident_victims{instance=%q}` $labels.instance }}
            {{- $own := printf `stallsplit_incident_victims{instance=%q, cause_id=%q}`
            $labels.instance $labels.cause_id }}
            {{- $pods := printf `(workload:stallsplit_stalled:info and on (instance, namespace, pod)
            pod:stallsplit_paged:info{cause_id=%q})` $labels.cause_id }}
            {{- $more_than := 0 }}
            {{- if $labels.pod }}{{ $more_than = 1 }}{{ $pods = printf
            `workload:stallsplit_stalled:info{namespace=%q, pod=%q}` $labels.namespace $labels.pod }}
            {{- end }}
            {{- range printf `topk(1, %s or on (instance) %s and on (instance, cause_id) %s
            or on (instance) max_over_time(%s[5m]) and on (instance, cause_id) %s) > %d`
            $own $all $pods $all $pods $more_than | query }}On {{ $labels.instance }},
            {{ .Value }} workload{{ if ne .Value 1.0 }}s{{ end }} stalled
            {{ if eq .Labels.kind "overload" }}on overloaded CPUs{{ else }}{{ if eq
            .Labels.cause "throttled" }}by the CPU limit of{{ else }}behind{{ end }} {{ with
            .Labels.culprit_namespace }}{{ . }}/{{ end }}{{ or .Labels.culprit_pod
            .Labels.culprit_cgroup "another" }}{{ end }}.
            {{- else }}A pod's work waits so long for a CPU that its clients notice.{{ end }}
          runbook: docs/alerts.md#stallsplitpodstalled
          description: >-
            Their work waits so long for a CPU that their clients notice. For the victims and the
            fix, start with: kubectl stallsplit incidents --since -15m --node {{ $labels.instance |
            reReplaceAll "^-|[^a-z0-9./-]" "_" }}

      - alert: StallsplitPodStalled
        expr: |
          pod:stallsplit_stalled:ratio_rate5m
            unless ignoring (cause_id, scope) pod:stallsplit_paged:info{scope="node"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: *stalled
          runbook: docs/alerts.md#stallsplitpodstalled
          description: >-
            {{ $labels.namespace }}/{{ $labels.pod }} on {{ $labels.instance }} was stalled for
            {{ $value | humanizePercentage }} of the last 5 minutes,
            {{ $pod := printf `{instance=%q, namespace=%q, pod=%q, culprit_cgroup!="_other"}`
            $labels.instance $labels.namespace $labels.pod }}{{ range printf
            `topk(1, increase(stallsplit_severe_seconds_total%s[5m]))` $pod | query }}{{ if eq
            .Labels.cause "throttled" }}by its CPU limit{{ else }}behind {{ range printf
            `topk(1, increase(stallsplit_blame_seconds_total%s[5m]) > 0)` $pod | query }}{{ with
            .Labels.culprit_namespace }}{{ . }}/{{ end }}{{ .Labels.culprit_pod }}{{
            .Labels.culprit_cgroup }}{{ else }}others{{ end }}{{ end }}{{ end }}. For the fix:
            kubectl stallsplit explain {{ printf "%s/%s" $labels.namespace $labels.pod |
            reReplaceAll "^-|[^a-z0-9./-]" "_" }}

  - name: stallsplit.pods
    rules:
      - alert: StallsplitPodThrottled
        expr: |
          pod:stallsplit_throttled:ratio_rate5m > 0.25
            and pod:stallsplit_throttled_seconds:rate5m > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A pod is losing time to its CPU limit.
          runbook: docs/alerts.md#stallsplitpodthrottled
          description: >-
            {{ $labels.namespace }}/{{ $labels.pod }} on {{ $labels.instance }} is held back by its
            CPU limit for {{ $value | humanizePercentage }} of the time that it wants to run.

      # The culprit is no label, or the alert would start over whenever two culprits changed places.
      - alert: StallsplitPodContended
        expr: |
          pod:stallsplit_contention_by_others:ratio_rate5m > 0.25
            and pod:stallsplit_contention_by_others_seconds:rate5m > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A pod is waiting for CPUs that others hold.
          runbook: docs/alerts.md#stallsplitpodcontended
          description: &contended >-
            {{ $labels.namespace }}/{{ $labels.pod }} on {{ $labels.instance }} waits behind others
            for {{ $value | humanizePercentage }} of the time that it wants to run.
            {{ with printf `topk(1, rate(stallsplit_blame_seconds_total{instance=%q, namespace=%q,
            pod=%q, culprit_cgroup!="_other"}[5m]) > 0)` $labels.instance $labels.namespace
            $labels.pod | query }}{{ with (first .).Labels }}The main culprit is
            {{ with .culprit_namespace }}{{ . }}/{{ end }}{{ .culprit_pod }}{{ .culprit_cgroup }}.
            {{- end }}{{ else }}No culprit is listed.{{ end }}

      - alert: StallsplitCriticalPodStarved
        expr: |
          pod:stallsplit_contention_by_others:ratio_rate5m > 0.25
            and pod:stallsplit_contention_by_others_seconds:rate5m > 0.02
            and on (instance, namespace, pod)
              workload_cause:stallsplit_severe:ratio_rate5m{cause="contention"} > 0.1
            and on (namespace, pod) (
              kube_pod_info{priority_class=~"system-(node|cluster)-critical"}
              or (
                pod:stallsplit_runnable_seconds:rate5m{namespace="kube-system"}
                  unless on (namespace, pod) kube_pod_info
              )
            )
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: A pod that the cluster depends on is waiting for CPUs that others hold.
          runbook: docs/alerts.md#stallsplitcriticalpodstarved
          description: *contended

      # Here and below, max_over_time carries a finding across a quiet minute or a rollout.
      - alert: StallsplitPodOnReservedCPUs
        expr: |
          max without (container, finding) (
            max_over_time(stallsplit_finding{finding="runs_on_reserved_cpus"}[5m])
          )
        for: 30m
        labels:
          severity: info
        annotations:
          summary: A pod runs on the CPUs that are reserved for the system.
          runbook: docs/alerts.md#stallsplitpodonreservedcpus
          description: >-
            {{ $labels.namespace }}/{{ $labels.pod }} takes time on the reserved CPUs of
            {{ $labels.instance }}.

      - alert: StallsplitThrottledOnExclusiveCPUs
        expr: |
          max without (finding) (
            max_over_time(stallsplit_finding{finding="throttled_on_exclusive_cpus"}[5m])
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A quota stalls a container on CPUs that no other pod may use.
          runbook: docs/alerts.md#stallsplitthrottledonexclusivecpus
          description: >-
            {{ with $labels.cgroup }}{{ . }}{{ else }}{{ $labels.container }} in
            {{ $labels.namespace }}/{{ $labels.pod }}{{ end }} owns its CPUs on
            {{ $labels.instance }}, and is throttled all the same.

  - name: stallsplit.nodes
    rules:
      - alert: StallsplitNodeUnderPressure
        expr: instance:stallsplit_node_pressure:ratio_rate5m > 0.35
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The workloads of a node keep each other waiting.
          runbook: docs/alerts.md#stallsplitnodeunderpressure
          description: >-
            On {{ $labels.instance }}, one workload waits behind another during
            {{ $value | humanizePercentage }} of the CPU time.

      - alert: StallsplitSystemStarved
        expr: |
          max without (namespace, pod, container, cgroup, finding) (
            max_over_time(stallsplit_finding{finding="system_starved"}[5m])
          )
          and on (instance)
            workload_cause:stallsplit_severe:ratio_rate5m{cause="contention",
              cgroup=~".*/(kubelet|containerd|crio|docker|runtime|(k3s|rke2)[^/]*)(.service)?|/init.scope"
            } > 0.1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Pods keep the daemons of a node waiting.
          runbook: docs/alerts.md#stallsplitsystemstarved
          description: The system daemons of {{ $labels.instance }} wait for CPUs that pods hold.

      - alert: StallsplitSharedPoolExhausted
        expr: |
          max without (namespace, pod, container, cgroup, finding) (
            max_over_time(stallsplit_finding{finding="shared_pool_exhausted"}[5m])
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Pinned pods have left too few CPUs for the others.
          runbook: docs/alerts.md#stallsplitsharedpoolexhausted
          description: >-
            The shared pool of {{ $labels.instance }} is empty, or under pressure while exclusive
            CPUs idle.

  - name: stallsplit.agents
    rules:
      - alert: StallsplitAgentDown
        expr: up{job="stallsplit"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: An agent does not answer.
          runbook: docs/alerts.md#stallsplitagentdown
          description: Prometheus cannot scrape the agent on {{ $labels.instance }}.

      # An agent whose pod never starts is no target, and so never down. Nodes that have had no
      # agent for a day are taken to be left out on purpose.
      - alert: StallsplitAgentMissing
        expr: |
          (
            group by (instance, node) (present_over_time(up{job="stallsplit"}[1d]))
              and on (node) kube_node_info
              unless on (node) up{job="stallsplit"}
          )
          or absent(up{job="stallsplit"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Prometheus finds no agent to scrape.
          runbook: docs/alerts.md#stallsplitagentmissing
          description: >-
            {{ with $labels.node }}{{ . }} had an agent, and has none now.
            {{- else }}No target has the label job="stallsplit".{{ end }}

      # A full table does not mend itself, so any steady loss counts. The other reasons are races
      # that cost one event each. Some hardened kernels hide switches in normal operation, more of
      # them under load, and no setting changes that: missed_switch raises nothing.
      # A workload beyond the cap is one event however long it lives, so its time is watched too.
      - alert: StallsplitAgentLosingEvents
        expr: |
          rate(stallsplit_lost_events_total{reason=~"max_.+|.+_full|outside_cgroup_root"}[5m]) > 0
          or rate(stallsplit_lost_events_total{reason!="missed_switch"}[5m]) > 1
          or sum without (cgroup) (rate(stallsplit_runnable_seconds_total{cgroup="_other"}[5m])) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An agent cannot account for all that it sees.
          runbook: docs/alerts.md#stallsplitagentlosingevents
          description: >-
            The agent on {{ $labels.instance }} {{ if $labels.reason }}loses
            {{ $value | humanize }} events a second to {{ $labels.reason }}.{{ else }}cannot name the
            workloads behind {{ $value | printf "%.2f" }} seconds of thread time a second.{{ end }}
