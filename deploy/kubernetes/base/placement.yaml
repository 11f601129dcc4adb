apiVersion: v1
kind: ServiceAccount
metadata:
  name: placement
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: placement
spec:
  selector:
    app.kubernetes.io/component: placement
  clusterIP: None
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: placement
  labels: &labels
    app.kubernetes.io/component: placement
spec:
  replicas: 1
  serviceName: placement
  podManagementPolicy: Parallel # Otherwise a pod that is not ready holds up its own repair.
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: placement
      containers:
        - name: rollyard
          command: [rollyard-placement, --data=/data]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            # The scheduler passes this on to the managers.
            - name: ROLLYARD_ADVERTISE
              value: tcp://$(POD_IP):7010
          ports:
            - {name: calls, containerPort: 7010}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {cpu: 1, memory: 512Mi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
