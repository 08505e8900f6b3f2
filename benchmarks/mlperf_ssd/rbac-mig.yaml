# Only for `mig_reconfigure: true`. Name your own node and namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: scalewatch-mig
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [nodes]
    resourceNames: [dgx-a100]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: scalewatch-mig
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: scalewatch-mig
subjects:
  - kind: ServiceAccount
    name: scalewatch
    namespace: benchmarks
