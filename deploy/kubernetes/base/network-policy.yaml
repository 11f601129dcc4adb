# Other namespaces are let in by their labels. docs/kubernetes.md has the flows as a table.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default-deny
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: find-the-scheduler
spec:
  podSelector:
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: [placement, rollout-manager, reward-verifier]
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: scheduler}
      ports: [{port: 7000}, {port: 7001}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scheduler
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: scheduler}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/component
                operator: In
                values: [placement, rollout-manager, reward-verifier]
      ports: [{port: 7000}, {port: 7001}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: placement}
      ports: [{port: 7010}]
    - to:  # For its status page.
        - podSelector:
            matchLabels: {app.kubernetes.io/component: rollout-manager}
      ports: [{port: 7020}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: placement
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: placement}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/component
                operator: In
                values: [scheduler, rollout-manager]
      ports: [{port: 7010}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rollout-manager
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: rollout-manager}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/component
                operator: In
                values: [reward-verifier, scheduler]
      ports: [{port: 7020}]
    - from:
        - namespaceSelector:
            matchLabels: {rollyard/clients: "true"}
      ports: [{port: 8080}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: placement}
      ports: [{port: 7010}]
    - to:
        - namespaceSelector:
            matchLabels: {rollyard/engines: "true"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: reward-verifier
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: reward-verifier}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: rollout-manager}
      ports: [{port: 7020}]
    - to:
        - namespaceSelector:
            matchLabels: {rollyard/judge: "true"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: monitoring
spec:
  podSelector:
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: [scheduler, placement, rollout-manager, reward-verifier]
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {rollyard/monitoring: "true"}
      ports: [{port: 8080}]
