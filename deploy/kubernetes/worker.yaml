apiVersion: apps/v1
kind: Deployment
metadata:
  name: tagwire-worker
spec:
  replicas: 2 # 0 will do if every job is an Indexed Job.
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7702"
    spec:
      terminationGracePeriodSeconds: 600 # SIGTERM drains a worker: its running jobs get this long to finish.
      containers:
        - name: tagwire
          args:
            - tagwire
            - worker
            - --name=$(POD_NAME)
            - --advertise=$(POD_IP)
            - --metrics-host=0.0.0.0
            - --metrics-port=7702
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: TAGWIRE_CPUS # Without a limit, a pod sees all of its node's cores.
              valueFrom: { resourceFieldRef: { resource: requests.cpu } }
          ports:
            - { name: http, containerPort: 7702 }
          resources:
            requests: { cpu: "2", memory: 1Gi } # A slot for each core.
      volumes:
        - name: home
          emptyDir: {}
