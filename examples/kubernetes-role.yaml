# All that the provider needs, in the one namespace that it uses.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandbox-user
rules:
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods/log, namespaces] # a Role covers only its own namespace
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/resize]
    verbs: [patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [secrets] # where a gateway keeps its keys
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
