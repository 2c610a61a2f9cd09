# Listeners manage placeholder pods. Their accounts are created on the fly, so the whole namespace is bound.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: arc-capacity-monitor
  namespace: arc-runners
rules:
  - {apiGroups: [""], resources: [pods, configmaps], verbs: [create, delete, deletecollection, get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: arc-capacity-monitor
  namespace: arc-runners
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: arc-capacity-monitor}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:arc-systems"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: arc-capacity-monitor-nodes
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: arc-capacity-monitor-nodes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: arc-capacity-monitor-nodes}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:arc-systems"}
