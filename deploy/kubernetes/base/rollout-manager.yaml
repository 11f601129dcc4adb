apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollout-manager
automountServiceAccountToken: false
---
# The trainer's URL. There is no other pod to turn to, and one that is not ready still queues
# requests, plays games and says what is wrong. So it stays in the Service.
apiVersion: v1
kind: Service
metadata:
  name: rollout-manager
spec:
  selector:
    app.kubernetes.io/component: rollout-manager
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rollout-manager
  labels: &labels
    app.kubernetes.io/component: rollout-manager
spec:
  replicas: 1
  serviceName: rollout-manager
  podManagementPolicy: Parallel # Otherwise a pod that is not ready holds up its own repair.
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: rollout-manager
      containers:
        - name: rollyard
          command: [rollyard-rollout-manager, --data=/data]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            # It is ready only once a verifier has dialled it, so they dial the pod and no Service.
            - name: ROLLYARD_ADVERTISE
              value: tcp://$(POD_IP):7020
          ports:
            - {name: calls, containerPort: 7020}
          resources:
            requests: {cpu: 2, memory: 4Gi}
            limits: {cpu: 2, memory: 4Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
