# Chart values for a serving pair from an issuer of your own:
#   helm install tidegauge deploy/chart --namespace tidegauge --values certs/cert-manager.yaml
# The issuer must put its CA in the Secret's ca.crt, as the CA and Vault issuers do: the caBundle is copied from there.
# Without issuerRef, the chart has cert-manager make a private CA.
tls:
  certManager:
    enabled: true
    issuerRef:
      kind: ClusterIssuer
      name: internal-ca
