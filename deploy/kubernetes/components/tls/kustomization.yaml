# Mutual TLS between the services, and HTTPS. The Secret rollyard-tls is yours to make.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - path: every-pod.yaml
    target:
      kind: StatefulSet|Deployment
      labelSelector: app.kubernetes.io/name=rollyard

configMapGenerator:
  - name: rollyard-settings
    behavior: merge
    literals:
      - ROLLYARD_TLS_CERT=/etc/rollyard/tls/tls.crt
      - ROLLYARD_TLS_KEY=/etc/rollyard/tls/tls.key
      - ROLLYARD_TLS_CA=/etc/rollyard/tls/ca.crt
