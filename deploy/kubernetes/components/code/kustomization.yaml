# Lets verifiers run responses' programs. The sandbox needs room, and no privilege.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - path: reward-verifier.yaml
