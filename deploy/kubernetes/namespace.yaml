apiVersion: v1
kind: Namespace
metadata:
  name: tagwire
  labels:
    pod-security.kubernetes.io/enforce: restricted
