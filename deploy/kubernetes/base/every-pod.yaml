# What the four workloads have in common. The kind and name here are ignored.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      # A Service called rollyard-something would otherwise set variables that begin ROLLYARD_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # Longer than ROLLYARD_DRAIN_TIMEOUT.
      dnsConfig: # Or one lost query delays a reconnection by 5 s.
        options:
          - {name: timeout, value: "1"}
          - {name: attempts, value: "4"}
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch # Jobs leave many files.
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: rollyard
          image: rollyard
          envFrom:
            - configMapRef:
                name: rollyard-settings
          env:
            - name: ROLLYARD_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: ROLLYARD_NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: ROLLYARD_NODE_ADDRESS
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
          ports:
            - name: http
              containerPort: 8080
          # /health answers 200 whatever the other services do, so no outage restarts its neighbours.
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: token
              mountPath: /etc/rollyard/token
              readOnly: true
      volumes:
        - name: token
          secret:
            secretName: rollyard-token
            defaultMode: 0440
            items:
              - {key: token, path: token}
