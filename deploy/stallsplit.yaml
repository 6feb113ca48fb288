# Generated from deploy/chart by `make manifest`. Put your own image in: see docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: stallsplit
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: stallsplit
  namespace: "stallsplit"
  labels:
    app.kubernetes.io/instance: stallsplit
    app.kubernetes.io/name: stallsplit
    app.kubernetes.io/version: 0.3.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stallsplit
      app.kubernetes.io/instance: "stallsplit"
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: stallsplit
        app.kubernetes.io/name: stallsplit
        app.kubernetes.io/version: 0.3.0
        injector.nsm.nginx.com/auto-inject: disabled
        istio.io/dataplane-mode: none
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: "false"
      annotations:
        appmesh.k8s.aws/sidecarInjectorWebhook: disabled
        consul.hashicorp.com/connect-inject: "false"
        linkerd.io/inject: disabled
        openservicemesh.io/sidecar-injection: disabled
        sidecar.istio.io/inject: "false"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: stallsplit
          image: "localhost/stallsplit:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=:14205
            - --node-name=$(NODE_NAME)
            - --cgroup-root=/host/cgroup
            - --traces=local
            - --history-dir=/var/lib/stallsplit
            - --history-size=256M
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: STALLSPLIT_TOP_URL
              value: http://127.0.0.1:14205
            - name: STALLSPLIT_EXPLAIN_URL
              value: http://127.0.0.1:14205
            - name: STALLSPLIT_TRACE_URL
              value: http://127.0.0.1:14205
            - name: STALLSPLIT_INCIDENTS_URL
              value: http://127.0.0.1:14205
            - name: STALLSPLIT_EXPORT_URL
              value: http://127.0.0.1:14205
            - name: STALLSPLIT_CHECK_URL
              value: http://127.0.0.1:14205
          ports:
            - name: http
              containerPort: 14205
          startupProbe:
            httpGet:
              path: /readyz
              port: http
              scheme: HTTP
            timeoutSeconds: 10
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
              scheme: HTTP
            timeoutSeconds: 10
            periodSeconds: 15
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
              scheme: HTTP
            timeoutSeconds: 10
            periodSeconds: 30
            failureThreshold: 4
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 100m
              memory: 64Mi
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: cgroups
              mountPath: /host/cgroup
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: container-logs
              mountPath: /var/log/containers
              readOnly: true
            - name: scratch
              mountPath: /var/tmp
            - name: history
              mountPath: /var/lib/stallsplit
      volumes:
        - name: cgroups
          hostPath:
            path: "/sys/fs/cgroup"
            type: Directory
        - name: container-logs
          hostPath:
            path: "/var/log/containers"
            type: Directory
        - name: scratch
          emptyDir: {}
        - name: history
          emptyDir:
            sizeLimit: 528Mi
