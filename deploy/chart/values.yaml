# docs/kubernetes.md says how to install. values.schema.json refuses any value that is not here.

image:
  # No image is published. This is the name in the archive that `make image` writes.
  repository: localhost/stallsplit
  # Empty for the chart's appVersion.
  tag: ""
  # sha256:..., which outranks the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: login}].
imagePullSecrets: []

agent:
  # The kubelet's reservedSystemCPUs on these nodes, such as "0,32" or "0-3".
  reservedCPUs: ""
  # 36 more series a pod.
  histograms: false
  # Up to 6 series a pod.
  blame: true
  # Names of processes and threads.
  threads: true
  # Who may get timelines: none, local or token, which needs token.secretName.
  # Empty for local, or on the host's network for none.
  traces: ""
  # The options of `stallsplit serve` with these names. Left null, they have its defaults.
  linger: null
  maxWait: null
  maxWorkloads: null
  maxThreads: null
  # Globs for cgroups that are tenants, such as /jobs/*.
  tenants: []
  # More options for `stallsplit serve`.
  extraArgs: []

history:
  # Off, the agent has only its last 10 minutes, in memory.
  enabled: true
  # In Mi or Gi.
  size: 256Mi
  # A folder on the node, where history outlasts the pod. Empty for an emptyDir.
  hostPath: ""

port: 14205
# This opens the port on all the node's addresses.
hostNetwork: false
# Paths on the node.
hostPaths:
  cgroups: /sys/fs/cgroup
  containerLogs: /var/log/containers

tls:
  # A Secret with tls.crt and tls.key. Empty for plain HTTP.
  secretName: ""
  # A DNS name in the certificate. Clients check it in place of the pod's address.
  serverName: ""
  # The Secret's key for the authority that clients trust: tls.crt if the certificate signs itself.
  caKey: ca.crt
token:
  # A Secret with the bearer token that readers must send. Empty for none.
  secretName: ""
  key: token

# No CPU limit: a throttled agent would answer late just when the node is overloaded.
# The CPU request keeps readings at most 2 s apart on a saturated node of 500 pods. 50m does not.
resources:
  requests:
    cpu: 100m
    memory: 64Mi
  limits:
    memory: 256Mi

# Any of SYS_RESOURCE, DAC_READ_SEARCH and SYS_ADMIN. Linux 5.10 needs SYS_RESOURCE, unless the
# container runtime lifts RLIMIT_MEMLOCK.
extraCapabilities: []
# These three are as in a securityContext.
seccompProfile:
  type: RuntimeDefault
seLinuxOptions: {}
appArmorProfile: {}

priorityClassName: system-node-critical
# Added to kubernetes.io/os: linux.
nodeSelector: {}
affinity: {}
tolerations:
  - operator: Exists
# How many agents a rollout replaces at once.
maxUnavailable: 10%

fullnameOverride: ""
# These add to, or override, the labels and annotations that keep the pods out of service meshes.
podLabels: {}
podAnnotations: {}

podMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Applied after the chart's own.
  relabelings: []
  metricRelabelings: []

# The rules and the dashboards cover the whole cluster: turn them on in one release only.
prometheusRule:
  enabled: false
  labels: {}
  # Adds the rule that the descheduler reads.
  descheduler: false

# ConfigMaps for Grafana's sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
  # Empty for the release's.
  namespace: ""
  # The type of Grafana's data source. Amazon's and VictoriaMetrics's plugins have their own.
  datasourceType: prometheus

# It refuses all traffic of the agents but what `from` and `to` allow.
networkPolicy:
  enabled: false
  labels: {}
  # Who may read the agents, as NetworkPolicy peers. Needed when enabled.
  from: []
  # Prometheus, as peers, for `kubectl stallsplit recommend`. Giving any also allows DNS.
  to: []

# GKE admits system-node-critical pods outside kube-system only under such a quota.
resourceQuota:
  enabled: false
  labels: {}
  pods: 20000

# A service account that may use this security context constraint, and the SELinux type spc_t.
openshift:
  enabled: false
  scc: privileged
