# For the detector's Helm chart, whose shell command ignores the `args` of daemonset-patch.yaml.
settings:
  custom_plugin_monitors:
    - /etc/stallsplit/cpu-contention.json
