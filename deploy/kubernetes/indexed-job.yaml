# One tagwire job of 3 pods with 2 ranks each, on the standing broker:
#
#     kubectl create -f deploy/kubernetes/indexed-job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  name: sample-sort
  namespace: tagwire
spec:
  completionMode: Indexed
  completions: 3 # These two and TAGWIRE_TASKS must agree: all tasks run at once.
  parallelism: 3
  backoffLimit: 0 # A new pod cannot take the place of ranks that have died.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7702"
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 40 # Longer than the job's --grace, in which its ranks can write a checkpoint.
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: tagwire
          image: tagwire:local
          args:
            - tagwire
            - join
            - --local-ranks=2
            - --wait=600 # For the last pod to be scheduled and to pull the image.
            - --advertise=$(POD_IP)
            - --metrics-host=0.0.0.0
            - --metrics-port=7702
            - examples/sample_sort.py
          env:
            - { name: TAGWIRE_TASKS, value: "3" }
            - { name: TAGWIRE_BROKER, value: "tagwire-broker:7700" }
            - { name: TAGWIRE_TOKEN_FILE, value: /run/tagwire/token }
            - name: TAGWIRE_JOB_KEY # Tells this Job from an earlier one of the same name.
              valueFrom: { fieldRef: { fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']" } }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: TAGWIRE_CPUS # Without a limit, a pod sees all of its node's cores.
              valueFrom: { resourceFieldRef: { resource: requests.cpu } }
          ports:
            - { name: http, containerPort: 7702 }
          readinessProbe: # No liveness probe: restarting one task would end the whole job.
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: token, mountPath: /run/tagwire, readOnly: true }
      volumes:
        - name: token
          secret: { secretName: tagwire-token, defaultMode: 0440 }
