apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rollout-manager
spec:
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: rollyard
          env:
            # It sees only the device that Kubernetes gave it, so that is the one that it is granted.
            - {name: ROLLYARD_NUM_GPUS, value: "1"}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
          resources:
            requests: {cpu: 8, memory: 16Gi, nvidia.com/gpu: 1}
            limits: {cpu: 8, memory: 16Gi, nvidia.com/gpu: 1}
