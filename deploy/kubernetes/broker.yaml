apiVersion: v1
kind: Service
metadata:
  name: tagwire-broker
spec:
  selector:
    app.kubernetes.io/component: broker
  ports:
    - { name: broker, port: 7700 }
    - { name: metrics, port: 7701 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tagwire-broker
spec:
  replicas: 1 # A job store has one broker. Running jobs carry on while it restarts.
  serviceName: tagwire-broker
  selector:
    matchLabels:
      app.kubernetes.io/component: broker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: broker
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7701"
    spec:
      containers:
        - name: tagwire
          args: [tagwire, broker, --host, 0.0.0.0, --keep-bytes, 8GiB]
          ports:
            - { name: broker, containerPort: 7700 }
            - { name: http, containerPort: 7701 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
