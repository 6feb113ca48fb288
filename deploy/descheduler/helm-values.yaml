# For the descheduler's Helm chart. Put policy.yaml, without its apiVersion and kind, under
# deschedulerPolicy. The stock schedule is every 2 minutes, and pressure takes 5 to reflect a move.
schedule: "*/15 * * * *"
deschedulingInterval: 15m
