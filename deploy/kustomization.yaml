# kubectl apply -k deploy
# Unlike the chart, this takes the APIService from another adapter without asking. Look first: kubectl get apiservices
# Set no `namespace` here: it would move the RoleBinding that has to be in kube-system.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - manifests.yaml
images:
  - name: tidegauge
    newName: tidegauge # where you pushed the image
configMapGenerator:
  - name: tidegauge
    namespace: tidegauge
    files: [config.yaml]
    options:
      # The server reloads its config. A new name would restart it, and lose the history of its time windows.
      disableNameSuffixHash: true
