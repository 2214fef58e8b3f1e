apiVersion: v1
kind: Service
metadata:
  name: tagwire-dashboard
spec:
  selector:
    app.kubernetes.io/component: dashboard
  ports:
    - { name: http, port: 7780 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tagwire-dashboard
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: dashboard
  template:
    metadata:
      labels:
        app.kubernetes.io/component: dashboard
    spec:
      containers:
        - name: tagwire
          args:
            - tagwire
            - dashboard
            - --host=0.0.0.0
            - --allow-host=tagwire-dashboard
            - --allow-host=tagwire-dashboard.$(NAMESPACE)
            - --allow-host=tagwire-dashboard.$(NAMESPACE).svc
            - --allow-host=tagwire-dashboard.$(NAMESPACE).svc.cluster.local
          env:
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - name: TAGWIRE_DASHBOARD_URL # Behind an Ingress, its URL.
              value: http://127.0.0.1:7780
          ports:
            - { name: http, containerPort: 7780 }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
      volumes:
        - name: home
          emptyDir: {}
