apiVersion: apps/v1
kind: Deployment
metadata:
  name: reward-verifier
spec:
  template:
    spec:
      containers:
        - name: rollyard
          env:
            - {name: ROLLYARD_ALLOW_CODE, value: "true"}
            # A run and its examiner must fit in three quarters of the limit, or the pod is killed.
            - {name: ROLLYARD_CODE_MAX_MEMORY, value: 1536MiB}
          resources:
            requests: {cpu: 2, memory: 4Gi, ephemeral-storage: 2Gi}
            limits: {cpu: 2, memory: 4Gi}
