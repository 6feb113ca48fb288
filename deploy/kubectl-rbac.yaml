# The least that `kubectl stallsplit` needs. Change the group, and the agents' namespace if it differs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: stallsplit-user
  namespace: stallsplit
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/exec, pods/portforward]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stallsplit-user
  namespace: stallsplit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: stallsplit-user}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: stallsplit-users}
