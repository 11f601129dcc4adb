apiVersion: v1
kind: ServiceAccount
metadata:
  name: reward-verifier
automountServiceAccountToken: false
---
# It has no Service, since verifiers pull their work, and no `replicas`, which the autoscaler owns.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reward-verifier
  labels: &labels
    app.kubernetes.io/component: reward-verifier
spec:
  minReadySeconds: 10 # One that the scheduler refuses is ready for 4 s, and then exits.
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: reward-verifier
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: rollyard
          command: [rollyard-reward-verifier]
          # The limits become its quota and size its pool. Without them it takes the whole node.
          resources:
            requests: {cpu: 1, memory: 1Gi}
            limits: {cpu: 1, memory: 1Gi}
          volumeMounts:
            - {name: scratch, mountPath: /tmp} # For programs and reward functions.
      volumes:
        - name: scratch # On disk, as a tmpfs would count towards the memory limit.
          emptyDir: {sizeLimit: 2Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: reward-verifier
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: reward-verifier}
  minReplicas: 2
  maxReplicas: 16
  # Use cannot pass 100%, however long the backlog. At this target, full verifiers double.
  metrics:
    - type: ContainerResource
      containerResource:
        container: rollyard
        name: cpu
        target: {type: Utilization, averageUtilization: 50}
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 0
      policies:
        - {type: Percent, value: 100, periodSeconds: 15}
    scaleDown:
      stabilizationWindowSeconds: 600 # Rows come in a burst for each training step.
      policies:
        - {type: Percent, value: 25, periodSeconds: 60}
---
# A draining manager needs one verifier. maxUnavailable would count pods that the autoscaler asked
# for and no node has room for, and so stop every drain in a full cluster.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reward-verifier
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: reward-verifier
