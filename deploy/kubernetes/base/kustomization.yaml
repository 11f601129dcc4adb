# The four services. The Secret rollyard-token is yours to make. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rollyard

labels:
  - pairs:
      app.kubernetes.io/name: rollyard
    includeTemplates: true

resources:
  - namespace.yaml
  - scheduler.yaml
  - placement.yaml
  - rollout-manager.yaml
  - reward-verifier.yaml
  - network-policy.yaml

patches:
  - path: every-pod.yaml
    target:
      kind: StatefulSet|Deployment

# Its name has a hash of its contents, so a change restarts the pods.
configMapGenerator:
  - name: rollyard-settings
    literals:
      - ROLLYARD_SCHEDULER=tcp://scheduler:7000
      - ROLLYARD_HTTP=0.0.0.0:8080
      - ROLLYARD_LISTEN=0.0.0.0
      - ROLLYARD_TOKEN_FILE=/etc/rollyard/token/token
      - ROLLYARD_DRAIN_TIMEOUT=30s
