# Lets verifiers run responses' programs. The sandbox needs a folder and room, and no privilege.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - path: reward-verifier.yaml
