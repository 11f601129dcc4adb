# Gives the manager a GPU for self-play. Its image needs ONNX Runtime's CUDA build.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
  - path: rollout-manager.yaml
