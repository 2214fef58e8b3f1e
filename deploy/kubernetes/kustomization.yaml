# The standing service. It needs the Secret `tagwire-token`, which docs/kubernetes.md makes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: tagwire
labels:
  - pairs:
      app.kubernetes.io/name: tagwire
    includeSelectors: true

resources:
  - namespace.yaml
  - broker.yaml
  - worker.yaml
  - dashboard.yaml

patches:
  - path: every-pod.yaml
    target:
      kind: Deployment|StatefulSet

images:
  - name: tagwire
    newName: tagwire # Your registry's name for the image of docker/Dockerfile.
    newTag: local
