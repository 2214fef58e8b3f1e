# What the broker, the workers and the dashboard have in common. Each calls its container `tagwire`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would be variables named TAGWIRE_*.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tagwire
          image: tagwire
          env:
            - { name: TAGWIRE_BROKER, value: "tagwire-broker:7700" }
            - { name: TAGWIRE_TOKEN_FILE, value: /run/tagwire/token }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            periodSeconds: 20
          volumeMounts:
            - { name: token, mountPath: /run/tagwire, readOnly: true }
            - { name: home, mountPath: /var/lib/tagwire }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: token
          secret: { secretName: tagwire-token, defaultMode: 0440 }
        - name: tmp
          emptyDir: {}
