apiVersion: v1
kind: ServiceAccount
metadata:
  name: scheduler
automountServiceAccountToken: false
---
# The one address that the others are told. It has a cluster IP, so a new pod waits for no DNS cache.
apiVersion: v1
kind: Service
metadata:
  name: scheduler
spec:
  selector:
    app.kubernetes.io/component: scheduler
  publishNotReadyAddresses: true
  ports:
    - {name: calls, port: 7000, targetPort: calls}
    - {name: notices, port: 7001, targetPort: notices}
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: scheduler
  labels: &labels
    app.kubernetes.io/component: scheduler
spec:
  replicas: 1
  serviceName: scheduler
  podManagementPolicy: Parallel # Otherwise a pod that is not ready holds up its own repair.
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: scheduler
      containers:
        - name: rollyard
          command: [rollyard-scheduler, --data=/data]
          ports:
            - {name: calls, containerPort: 7000}
            - {name: notices, containerPort: 7001}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: 1, memory: 256Mi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
