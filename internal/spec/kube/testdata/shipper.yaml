apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: shipper
  namespace: ops
spec:
  selector:
    matchLabels: {app: shipper}
  minReadySeconds: 20
  updateStrategy:
    rollingUpdate: {maxUnavailable: 5%}
  template:
    metadata:
      labels: {app: shipper}
    spec:
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: role, operator: In, values: [web, db]}
      tolerations:
        - {key: maintenance, operator: Exists}
      securityContext: {runAsUser: 1200}
      initContainers:
        - name: check
          image: registry.example/shipper:3.1
          command: [shipper, --check]
      containers:
        - name: ship
          image: registry.example/shipper:3.1
          imagePullPolicy: Always
          args: ["--source=$(NODE)"]
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: sink, key: token}
          ports:
            - {name: admin, containerPort: 7070}
          readinessProbe:
            httpGet: {port: admin, path: /ready}
          resources:
            limits: {cpu: 200m, memory: 128Mi}
          securityContext:
            readOnlyRootFilesystem: true
            capabilities: {add: [DAC_READ_SEARCH]}
          volumeMounts:
            - {name: logs, mountPath: /logs, readOnly: true}
            - {name: conf, mountPath: /etc/shipper}
      volumes:
        - name: logs
          hostPath: {path: /var/log}
        - name: conf
          configMap: {name: shipper}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shipper
  namespace: ops
data:
  shipper.conf: |
    follow /logs/*.log
    prefix ${{ hour }}
