# All that scalewatch needs in the namespace of its jobs:
#   kubectl apply --namespace benchmarks --filename rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scalewatch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: scalewatch
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, patch, delete]
  # A job's files, and the names of its pods. Both go with their Job.
  - apiGroups: [""]
    resources: [secrets, services]
    verbs: [create]
  # Events say why a pod is not made or cannot mount a volume.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: scalewatch
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: scalewatch
subjects:
  - kind: ServiceAccount
    name: scalewatch
