---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: metricsources.tidegauge.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: tidegauge.io
  scope: Namespaced
  names:
    kind: MetricSource
    singular: metricsource
    plural: metricsources
    categories:
      - tidegauge
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Accepted
          type: string
          jsonPath: .status.conditions[?(@.type=="Accepted")].status
        - name: Healthy
          type: string
          jsonPath: .status.conditions[?(@.type=="Healthy")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.status!="True")].message
      schema:
        openAPIV3Schema:
          description: A backend that the Metrics of this namespace read.
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                pods:
                  description: Reads every pod that a selector matches, with no monitoring system in between.
                  type: object
                  properties:
                    namespace:
                      description: The namespace of the pods.
                      type: string
                    selector:
                      description: A label selector, such as `app=coupon-service`.
                      type: string
                    port:
                      description: A port's number, or the name of a container port.
                      x-kubernetes-preserve-unknown-fields: true
                    path:
                      description: The path to read on each pod, `/metrics` by default.
                      type: string
                      nullable: true
                    scheme:
                      description: "`https` by default if `tls` is set, else `http`."
                      type: string
                      enum:
                        - http
                        - https
                      nullable: true
                    minCoverage:
                      description: The share of the pods that must answer, such as 0.8 or `80%`. Half by default.
                      x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    timeout:
                      description: How long one reading may take, 3s by default.
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                    tls:
                      description: Certificates for `https`.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                    headers:
                      description: Headers to send with each request. Each value is written like a secret.
                      type: object
                      additionalProperties:
                        description: "A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          secretKeyRef:
                            description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                            type: object
                            required:
                              - name
                              - key
                            properties:
                              name:
                                description: The Secret's name.
                                type: string
                              key:
                                description: The key in its data.
                                type: string
                        anyOf:
                          - required:
                              - secretKeyRef
                          - required:
                              - file
                          - required:
                              - env
                      nullable: true
                    bearerToken:
                      description: "Sent as `Authorization: Bearer`. A file is read again for each request. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    basicAuth:
                      description: A user name and a password, each written like a secret.
                      type: object
                      properties:
                        username:
                          description: "The user's name. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                        password:
                          description: "The user's password. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                      required:
                        - username
                        - password
                      nullable: true
                    auth:
                      description: A sign-in with one of `aws`, `google`, `azure` and `oauth2`.
                      type: object
                      properties:
                        aws:
                          description: Who signs, and for which service.
                          type: object
                          properties:
                            region:
                              description: The region of the service, such as `eu-west-1`.
                              type: string
                              nullable: true
                            service:
                              description: The service's signing name. It is `aps`, managed Prometheus, unless the source knows better.
                              type: string
                              nullable: true
                            accessKey:
                              description: Signs with an access key.
                              type: object
                              properties:
                                id:
                                  description: "The key's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                secret:
                                  description: "The secret access key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                sessionToken:
                                  description: "The session token of a temporary key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                              required:
                                - id
                                - secret
                              nullable: true
                            webIdentity:
                              description: Signs as the IAM role of the pod's service account (IRSA).
                              type: object
                              properties:
                                roleArn:
                                  description: The role to assume, `$AWS_ROLE_ARN` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_WEB_IDENTITY_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                                stsUrl:
                                  description: The endpoint of STS. By default, that of the region.
                                  type: string
                                  nullable: true
                              nullable: true
                            podIdentity:
                              description: Signs as the role that EKS Pod Identity gives the pod.
                              type: object
                              properties:
                                url:
                                  description: The agent's endpoint, `$AWS_CONTAINER_CREDENTIALS_FULL_URI` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                              nullable: true
                        google:
                          description: The Google service account of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, reading Cloud Monitoring.
                              type: array
                              items:
                                type: string
                            metadataUrl:
                              description: The metadata server, `http://metadata.google.internal` by default.
                              type: string
                              nullable: true
                        azure:
                          description: The Azure workload identity of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, Azure Monitor's managed Prometheus.
                              type: array
                              items:
                                type: string
                            tenantId:
                              description: The directory of the identity, `$AZURE_TENANT_ID` by default.
                              type: string
                              nullable: true
                            clientId:
                              description: The identity, `$AZURE_CLIENT_ID` by default.
                              type: string
                              nullable: true
                            tokenFile:
                              description: The file with the pod's token, `$AZURE_FEDERATED_TOKEN_FILE` by default.
                              type: string
                              nullable: true
                            authorityUrl:
                              description: The sign-in server, `$AZURE_AUTHORITY_HOST` by default.
                              type: string
                              nullable: true
                        oauth2:
                          description: A client of an OAuth2 server.
                          type: object
                          properties:
                            tokenUrl:
                              description: The server's token endpoint.
                              type: string
                            clientId:
                              description: "The client's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            clientSecret:
                              description: "The client's secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            scopes:
                              description: What the token is for.
                              type: array
                              items:
                                type: string
                            parameters:
                              description: More fields for the request, such as `audience`.
                              type: object
                              additionalProperties:
                                type: string
                            credentialsIn:
                              description: "Where the id and the secret go: in the `header`, which is the default, or in the `body`."
                              type: string
                              enum:
                                - header
                                - body
                            tls:
                              description: Certificates for `tokenUrl`. The source's own do not apply to it.
                              type: object
                              properties:
                                ca:
                                  description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                cert:
                                  description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                key:
                                  description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                serverName:
                                  description: The name that the backend's certificate must bear, where it is not the URL's host.
                                  type: string
                                  nullable: true
                                insecureSkipVerify:
                                  description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                                  type: boolean
                              nullable: true
                          required:
                            - tokenUrl
                            - clientId
                            - clientSecret
                      nullable: true
                  required:
                    - namespace
                    - selector
                    - port
                prometheus:
                  description: "Prometheus, or a server with its API: Thanos, Mimir, VictoriaMetrics."
                  type: object
                  properties:
                    url:
                      description: The server, with its path prefix if it has one, or a list of replicas to fail over between.
                      x-kubernetes-preserve-unknown-fields: true
                      items:
                        type: string
                    parameters:
                      description: More parameters to send with each query, each with one value or a list. These and `headers` may hold `<<namespace>>`.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      nullable: true
                    allowPartial:
                      description: Serve a reply that the server marks as partial, as a lower bound, where it would be a failure.
                      type: boolean
                    timeout:
                      description: How long one reading may take, 3s by default.
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                    tls:
                      description: Certificates for `https`.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                    headers:
                      description: Headers to send with each request. Each value is written like a secret.
                      type: object
                      additionalProperties:
                        description: "A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          secretKeyRef:
                            description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                            type: object
                            required:
                              - name
                              - key
                            properties:
                              name:
                                description: The Secret's name.
                                type: string
                              key:
                                description: The key in its data.
                                type: string
                        anyOf:
                          - required:
                              - secretKeyRef
                          - required:
                              - file
                          - required:
                              - env
                      nullable: true
                    bearerToken:
                      description: "Sent as `Authorization: Bearer`. A file is read again for each request. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    basicAuth:
                      description: A user name and a password, each written like a secret.
                      type: object
                      properties:
                        username:
                          description: "The user's name. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                        password:
                          description: "The user's password. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                      required:
                        - username
                        - password
                      nullable: true
                    auth:
                      description: A sign-in with one of `aws`, `google`, `azure` and `oauth2`.
                      type: object
                      properties:
                        aws:
                          description: Who signs, and for which service.
                          type: object
                          properties:
                            region:
                              description: The region of the service, such as `eu-west-1`.
                              type: string
                              nullable: true
                            service:
                              description: The service's signing name. It is `aps`, managed Prometheus, unless the source knows better.
                              type: string
                              nullable: true
                            accessKey:
                              description: Signs with an access key.
                              type: object
                              properties:
                                id:
                                  description: "The key's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                secret:
                                  description: "The secret access key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                sessionToken:
                                  description: "The session token of a temporary key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                              required:
                                - id
                                - secret
                              nullable: true
                            webIdentity:
                              description: Signs as the IAM role of the pod's service account (IRSA).
                              type: object
                              properties:
                                roleArn:
                                  description: The role to assume, `$AWS_ROLE_ARN` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_WEB_IDENTITY_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                                stsUrl:
                                  description: The endpoint of STS. By default, that of the region.
                                  type: string
                                  nullable: true
                              nullable: true
                            podIdentity:
                              description: Signs as the role that EKS Pod Identity gives the pod.
                              type: object
                              properties:
                                url:
                                  description: The agent's endpoint, `$AWS_CONTAINER_CREDENTIALS_FULL_URI` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                              nullable: true
                        google:
                          description: The Google service account of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, reading Cloud Monitoring.
                              type: array
                              items:
                                type: string
                            metadataUrl:
                              description: The metadata server, `http://metadata.google.internal` by default.
                              type: string
                              nullable: true
                        azure:
                          description: The Azure workload identity of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, Azure Monitor's managed Prometheus.
                              type: array
                              items:
                                type: string
                            tenantId:
                              description: The directory of the identity, `$AZURE_TENANT_ID` by default.
                              type: string
                              nullable: true
                            clientId:
                              description: The identity, `$AZURE_CLIENT_ID` by default.
                              type: string
                              nullable: true
                            tokenFile:
                              description: The file with the pod's token, `$AZURE_FEDERATED_TOKEN_FILE` by default.
                              type: string
                              nullable: true
                            authorityUrl:
                              description: The sign-in server, `$AZURE_AUTHORITY_HOST` by default.
                              type: string
                              nullable: true
                        oauth2:
                          description: A client of an OAuth2 server.
                          type: object
                          properties:
                            tokenUrl:
                              description: The server's token endpoint.
                              type: string
                            clientId:
                              description: "The client's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            clientSecret:
                              description: "The client's secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            scopes:
                              description: What the token is for.
                              type: array
                              items:
                                type: string
                            parameters:
                              description: More fields for the request, such as `audience`.
                              type: object
                              additionalProperties:
                                type: string
                            credentialsIn:
                              description: "Where the id and the secret go: in the `header`, which is the default, or in the `body`."
                              type: string
                              enum:
                                - header
                                - body
                            tls:
                              description: Certificates for `tokenUrl`. The source's own do not apply to it.
                              type: object
                              properties:
                                ca:
                                  description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                cert:
                                  description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                key:
                                  description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                serverName:
                                  description: The name that the backend's certificate must bear, where it is not the URL's host.
                                  type: string
                                  nullable: true
                                insecureSkipVerify:
                                  description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                                  type: boolean
                              nullable: true
                          required:
                            - tokenUrl
                            - clientId
                            - clientSecret
                      nullable: true
                  required:
                    - url
                http:
                  description: A server that answers with JSON or Prometheus text.
                  type: object
                  properties:
                    url:
                      description: The server. Each metric's `path` is appended to it.
                      type: string
                    timeout:
                      description: How long one reading may take, 3s by default.
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                    tls:
                      description: Certificates for `https`.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                    headers:
                      description: Headers to send with each request. Each value is written like a secret.
                      type: object
                      additionalProperties:
                        description: "A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          secretKeyRef:
                            description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                            type: object
                            required:
                              - name
                              - key
                            properties:
                              name:
                                description: The Secret's name.
                                type: string
                              key:
                                description: The key in its data.
                                type: string
                        anyOf:
                          - required:
                              - secretKeyRef
                          - required:
                              - file
                          - required:
                              - env
                      nullable: true
                    bearerToken:
                      description: "Sent as `Authorization: Bearer`. A file is read again for each request. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    basicAuth:
                      description: A user name and a password, each written like a secret.
                      type: object
                      properties:
                        username:
                          description: "The user's name. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                        password:
                          description: "The user's password. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                      required:
                        - username
                        - password
                      nullable: true
                    auth:
                      description: A sign-in with one of `aws`, `google`, `azure` and `oauth2`.
                      type: object
                      properties:
                        aws:
                          description: Who signs, and for which service.
                          type: object
                          properties:
                            region:
                              description: The region of the service, such as `eu-west-1`.
                              type: string
                              nullable: true
                            service:
                              description: The service's signing name. It is `aps`, managed Prometheus, unless the source knows better.
                              type: string
                              nullable: true
                            accessKey:
                              description: Signs with an access key.
                              type: object
                              properties:
                                id:
                                  description: "The key's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                secret:
                                  description: "The secret access key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                sessionToken:
                                  description: "The session token of a temporary key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                              required:
                                - id
                                - secret
                              nullable: true
                            webIdentity:
                              description: Signs as the IAM role of the pod's service account (IRSA).
                              type: object
                              properties:
                                roleArn:
                                  description: The role to assume, `$AWS_ROLE_ARN` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_WEB_IDENTITY_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                                stsUrl:
                                  description: The endpoint of STS. By default, that of the region.
                                  type: string
                                  nullable: true
                              nullable: true
                            podIdentity:
                              description: Signs as the role that EKS Pod Identity gives the pod.
                              type: object
                              properties:
                                url:
                                  description: The agent's endpoint, `$AWS_CONTAINER_CREDENTIALS_FULL_URI` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                              nullable: true
                        google:
                          description: The Google service account of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, reading Cloud Monitoring.
                              type: array
                              items:
                                type: string
                            metadataUrl:
                              description: The metadata server, `http://metadata.google.internal` by default.
                              type: string
                              nullable: true
                        azure:
                          description: The Azure workload identity of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, Azure Monitor's managed Prometheus.
                              type: array
                              items:
                                type: string
                            tenantId:
                              description: The directory of the identity, `$AZURE_TENANT_ID` by default.
                              type: string
                              nullable: true
                            clientId:
                              description: The identity, `$AZURE_CLIENT_ID` by default.
                              type: string
                              nullable: true
                            tokenFile:
                              description: The file with the pod's token, `$AZURE_FEDERATED_TOKEN_FILE` by default.
                              type: string
                              nullable: true
                            authorityUrl:
                              description: The sign-in server, `$AZURE_AUTHORITY_HOST` by default.
                              type: string
                              nullable: true
                        oauth2:
                          description: A client of an OAuth2 server.
                          type: object
                          properties:
                            tokenUrl:
                              description: The server's token endpoint.
                              type: string
                            clientId:
                              description: "The client's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            clientSecret:
                              description: "The client's secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            scopes:
                              description: What the token is for.
                              type: array
                              items:
                                type: string
                            parameters:
                              description: More fields for the request, such as `audience`.
                              type: object
                              additionalProperties:
                                type: string
                            credentialsIn:
                              description: "Where the id and the secret go: in the `header`, which is the default, or in the `body`."
                              type: string
                              enum:
                                - header
                                - body
                            tls:
                              description: Certificates for `tokenUrl`. The source's own do not apply to it.
                              type: object
                              properties:
                                ca:
                                  description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                cert:
                                  description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                key:
                                  description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                serverName:
                                  description: The name that the backend's certificate must bear, where it is not the URL's host.
                                  type: string
                                  nullable: true
                                insecureSkipVerify:
                                  description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                                  type: boolean
                              nullable: true
                          required:
                            - tokenUrl
                            - clientId
                            - clientSecret
                      nullable: true
                  required:
                    - url
                redis:
                  description: A Redis or Valkey server, a master behind Sentinel, or a Cluster.
                  type: object
                  properties:
                    url:
                      description: "`redis://HOST:PORT/DATABASE`, or `rediss://` for TLS. With `sentinel` or `cluster`, a list of the Sentinels or of some nodes."
                      x-kubernetes-preserve-unknown-fields: true
                      items:
                        type: string
                    username:
                      description: "The ACL user. `+@read` is enough on database 0. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    password:
                      description: "The password of the servers that hold the data. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    database:
                      description: "The database number, if the URL has none. Default: 0."
                      type: integer
                      minimum: 0
                      nullable: true
                    sentinel:
                      description: Read from the master that the Sentinels in `url` name.
                      type: object
                      properties:
                        master:
                          description: The name under which the Sentinels watch the master, such as `mymaster`.
                          type: string
                        username:
                          description: "The ACL user of the Sentinels themselves. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        password:
                          description: "The password of the Sentinels themselves. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                      required:
                        - master
                      nullable: true
                    cluster:
                      description: The servers in `url` are nodes of one Cluster.
                      type: boolean
                    timeout:
                      description: "The time that one reading may take. Default: 3s."
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                    tls:
                      description: Certificates for `rediss://`.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                  required:
                    - url
                grpc:
                  description: A server that speaks KEDA's external scaler protocol.
                  type: object
                  properties:
                    url:
                      description: "`http://HOST:PORT`, or `https://HOST:PORT` for TLS."
                      type: string
                    metadata:
                      description: Metadata to send for every metric. Each value is written like a secret, and a file is read for each call.
                      type: object
                      additionalProperties:
                        description: "A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          secretKeyRef:
                            description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                            type: object
                            required:
                              - name
                              - key
                            properties:
                              name:
                                description: The Secret's name.
                                type: string
                              key:
                                description: The key in its data.
                                type: string
                        anyOf:
                          - required:
                              - secretKeyRef
                          - required:
                              - file
                          - required:
                              - env
                      nullable: true
                    bearerToken:
                      description: "Sent as the header `authorization: Bearer`, for a proxy before the scaler. A file is read for each reading. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    auth:
                      description: "In place of `bearerToken`: a sign-in with one of `google`, `azure` and `oauth2`."
                      type: object
                      properties:
                        aws:
                          description: Who signs, and for which service.
                          type: object
                          properties:
                            region:
                              description: The region of the service, such as `eu-west-1`.
                              type: string
                              nullable: true
                            service:
                              description: The service's signing name. It is `aps`, managed Prometheus, unless the source knows better.
                              type: string
                              nullable: true
                            accessKey:
                              description: Signs with an access key.
                              type: object
                              properties:
                                id:
                                  description: "The key's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                secret:
                                  description: "The secret access key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                sessionToken:
                                  description: "The session token of a temporary key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                              required:
                                - id
                                - secret
                              nullable: true
                            webIdentity:
                              description: Signs as the IAM role of the pod's service account (IRSA).
                              type: object
                              properties:
                                roleArn:
                                  description: The role to assume, `$AWS_ROLE_ARN` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_WEB_IDENTITY_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                                stsUrl:
                                  description: The endpoint of STS. By default, that of the region.
                                  type: string
                                  nullable: true
                              nullable: true
                            podIdentity:
                              description: Signs as the role that EKS Pod Identity gives the pod.
                              type: object
                              properties:
                                url:
                                  description: The agent's endpoint, `$AWS_CONTAINER_CREDENTIALS_FULL_URI` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                              nullable: true
                        google:
                          description: The Google service account of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, reading Cloud Monitoring.
                              type: array
                              items:
                                type: string
                            metadataUrl:
                              description: The metadata server, `http://metadata.google.internal` by default.
                              type: string
                              nullable: true
                        azure:
                          description: The Azure workload identity of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, Azure Monitor's managed Prometheus.
                              type: array
                              items:
                                type: string
                            tenantId:
                              description: The directory of the identity, `$AZURE_TENANT_ID` by default.
                              type: string
                              nullable: true
                            clientId:
                              description: The identity, `$AZURE_CLIENT_ID` by default.
                              type: string
                              nullable: true
                            tokenFile:
                              description: The file with the pod's token, `$AZURE_FEDERATED_TOKEN_FILE` by default.
                              type: string
                              nullable: true
                            authorityUrl:
                              description: The sign-in server, `$AZURE_AUTHORITY_HOST` by default.
                              type: string
                              nullable: true
                        oauth2:
                          description: A client of an OAuth2 server.
                          type: object
                          properties:
                            tokenUrl:
                              description: The server's token endpoint.
                              type: string
                            clientId:
                              description: "The client's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            clientSecret:
                              description: "The client's secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            scopes:
                              description: What the token is for.
                              type: array
                              items:
                                type: string
                            parameters:
                              description: More fields for the request, such as `audience`.
                              type: object
                              additionalProperties:
                                type: string
                            credentialsIn:
                              description: "Where the id and the secret go: in the `header`, which is the default, or in the `body`."
                              type: string
                              enum:
                                - header
                                - body
                            tls:
                              description: Certificates for `tokenUrl`. The source's own do not apply to it.
                              type: object
                              properties:
                                ca:
                                  description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                cert:
                                  description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                key:
                                  description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                serverName:
                                  description: The name that the backend's certificate must bear, where it is not the URL's host.
                                  type: string
                                  nullable: true
                                insecureSkipVerify:
                                  description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                                  type: boolean
                              nullable: true
                          required:
                            - tokenUrl
                            - clientId
                            - clientSecret
                      nullable: true
                    tls:
                      description: Certificates for `https`.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                    timeout:
                      description: How long one reading may take, 3s by default.
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                  required:
                    - url
                kafka:
                  description: A Kafka cluster.
                  type: object
                  properties:
                    brokers:
                      description: One or more brokers as `HOST:PORT`. They name the rest of the cluster.
                      x-kubernetes-preserve-unknown-fields: true
                      items:
                        type: string
                    sasl:
                      description: How to log in.
                      type: object
                      properties:
                        mechanism:
                          description: One that the brokers' listener has enabled.
                          type: string
                          enum:
                            - PLAIN
                            - SCRAM-SHA-256
                            - SCRAM-SHA-512
                            - OAUTHBEARER
                        username:
                          description: "For PLAIN and SCRAM. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        password:
                          description: "For PLAIN and SCRAM. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        token:
                          description: "For OAUTHBEARER: the access token. A file is read again for each reading. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        oauth2:
                          description: "For OAUTHBEARER, in place of `token`: the client credentials with which to fetch tokens."
                          type: object
                          properties:
                            tokenUrl:
                              description: The server's token endpoint.
                              type: string
                            clientId:
                              description: "The client's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            clientSecret:
                              description: "The client's secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            scopes:
                              description: What the token is for.
                              type: array
                              items:
                                type: string
                            parameters:
                              description: More fields for the request, such as `audience`.
                              type: object
                              additionalProperties:
                                type: string
                            credentialsIn:
                              description: "Where the id and the secret go: in the `header`, which is the default, or in the `body`."
                              type: string
                              enum:
                                - header
                                - body
                            tls:
                              description: Certificates for `tokenUrl`. The source's own do not apply to it.
                              type: object
                              properties:
                                ca:
                                  description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                cert:
                                  description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                key:
                                  description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                serverName:
                                  description: The name that the backend's certificate must bear, where it is not the URL's host.
                                  type: string
                                  nullable: true
                                insecureSkipVerify:
                                  description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                                  type: boolean
                              nullable: true
                          required:
                            - tokenUrl
                            - clientId
                            - clientSecret
                          nullable: true
                        extensions:
                          description: "For OAUTHBEARER: SASL extensions, such as Confluent Cloud's `logicalCluster`."
                          type: object
                          additionalProperties:
                            type: string
                          nullable: true
                      required:
                        - mechanism
                      nullable: true
                    tls:
                      description: Turns TLS on. `{}` trusts the system's certificates.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                    timeout:
                      description: "The time that one reading may take. Default: 3s."
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                  required:
                    - brokers
                mysql:
                  description: A database.
                  type: object
                  properties:
                    url:
                      description: "`postgres://USER@HOST:PORT/DATABASE` or `mysql://USER@HOST:PORT/DATABASE`. Add `?sslmode=require` for TLS."
                      type: string
                      nullable: true
                    connectionString:
                      description: "In place of `url`, a secret that holds the password too: a URL, libpq's `host=HOST user=USER ...` for `postgres`, or `USER:PASSWORD@tcp(HOST:PORT)/DATABASE` for `mysql`. A file is read again for each reading. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    username:
                      description: "The user, if the URL has none. It needs no right but SELECT. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    password:
                      description: "The user's password. A file is read again for each reading. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    tls:
                      description: Certificates. With this key, connections use TLS.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                    timeout:
                      description: "The time that one reading may take, here and on the server. Default: 3s."
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                    maxConnections:
                      description: "How many queries may run at once. Default: 4."
                      type: integer
                      minimum: 0
                      nullable: true
                nats:
                  description: A NATS server with JetStream, or a cluster of them.
                  type: object
                  properties:
                    url:
                      description: "`nats://HOST:PORT`, or `tls://` for TLS. For a cluster, one URL or a list."
                      x-kubernetes-preserve-unknown-fields: true
                      items:
                        type: string
                    username:
                      description: "The user, with `password`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    password:
                      description: "The password of `username`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    token:
                      description: "The server's authorization token. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    credentials:
                      description: "A credentials file, which holds a user's JWT and seed: `{file: PATH}`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    nkey:
                      description: "A user's NKey seed, which starts with SU. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    tls:
                      description: Certificates. With this key, TLS is required.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                    tlsFirst:
                      description: Begin with the TLS handshake, for a server that has `handshake_first`.
                      type: boolean
                    domain:
                      description: The JetStream domain, where it is not the server's own.
                      type: string
                      nullable: true
                    timeout:
                      description: "The time that one reading may take. Default: 3s."
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                  required:
                    - url
                postgres:
                  description: A database.
                  type: object
                  properties:
                    url:
                      description: "`postgres://USER@HOST:PORT/DATABASE` or `mysql://USER@HOST:PORT/DATABASE`. Add `?sslmode=require` for TLS."
                      type: string
                      nullable: true
                    connectionString:
                      description: "In place of `url`, a secret that holds the password too: a URL, libpq's `host=HOST user=USER ...` for `postgres`, or `USER:PASSWORD@tcp(HOST:PORT)/DATABASE` for `mysql`. A file is read again for each reading. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    username:
                      description: "The user, if the URL has none. It needs no right but SELECT. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    password:
                      description: "The user's password. A file is read again for each reading. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    tls:
                      description: Certificates. With this key, connections use TLS.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                    timeout:
                      description: "The time that one reading may take, here and on the server. Default: 3s."
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                    maxConnections:
                      description: "How many queries may run at once. Default: 4."
                      type: integer
                      minimum: 0
                      nullable: true
                rabbitmq:
                  description: A RabbitMQ broker or cluster, read through its management API.
                  type: object
                  properties:
                    url:
                      description: The address of the management API, such as `http://rabbitmq:15672`, with its path prefix if it has one.
                      type: string
                      nullable: true
                    connectionString:
                      description: "In place of `url`, a secret: `http://USER:PASSWORD@HOST:15672/VHOST`. With `amqp://` or `amqps://`, the management API is taken to be on port 15672 or 15671 of that host. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    timeout:
                      description: How long one reading may take, 3s by default.
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                    tls:
                      description: Certificates for `https`.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                    headers:
                      description: Headers to send with each request. Each value is written like a secret.
                      type: object
                      additionalProperties:
                        description: "A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          secretKeyRef:
                            description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                            type: object
                            required:
                              - name
                              - key
                            properties:
                              name:
                                description: The Secret's name.
                                type: string
                              key:
                                description: The key in its data.
                                type: string
                        anyOf:
                          - required:
                              - secretKeyRef
                          - required:
                              - file
                          - required:
                              - env
                      nullable: true
                    bearerToken:
                      description: "Sent as `Authorization: Bearer`. A file is read again for each request. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    basicAuth:
                      description: A user name and a password, each written like a secret.
                      type: object
                      properties:
                        username:
                          description: "The user's name. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                        password:
                          description: "The user's password. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                      required:
                        - username
                        - password
                      nullable: true
                    auth:
                      description: A sign-in with one of `aws`, `google`, `azure` and `oauth2`.
                      type: object
                      properties:
                        aws:
                          description: Who signs, and for which service.
                          type: object
                          properties:
                            region:
                              description: The region of the service, such as `eu-west-1`.
                              type: string
                              nullable: true
                            service:
                              description: The service's signing name. It is `aps`, managed Prometheus, unless the source knows better.
                              type: string
                              nullable: true
                            accessKey:
                              description: Signs with an access key.
                              type: object
                              properties:
                                id:
                                  description: "The key's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                secret:
                                  description: "The secret access key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                sessionToken:
                                  description: "The session token of a temporary key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                              required:
                                - id
                                - secret
                              nullable: true
                            webIdentity:
                              description: Signs as the IAM role of the pod's service account (IRSA).
                              type: object
                              properties:
                                roleArn:
                                  description: The role to assume, `$AWS_ROLE_ARN` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_WEB_IDENTITY_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                                stsUrl:
                                  description: The endpoint of STS. By default, that of the region.
                                  type: string
                                  nullable: true
                              nullable: true
                            podIdentity:
                              description: Signs as the role that EKS Pod Identity gives the pod.
                              type: object
                              properties:
                                url:
                                  description: The agent's endpoint, `$AWS_CONTAINER_CREDENTIALS_FULL_URI` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                              nullable: true
                        google:
                          description: The Google service account of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, reading Cloud Monitoring.
                              type: array
                              items:
                                type: string
                            metadataUrl:
                              description: The metadata server, `http://metadata.google.internal` by default.
                              type: string
                              nullable: true
                        azure:
                          description: The Azure workload identity of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, Azure Monitor's managed Prometheus.
                              type: array
                              items:
                                type: string
                            tenantId:
                              description: The directory of the identity, `$AZURE_TENANT_ID` by default.
                              type: string
                              nullable: true
                            clientId:
                              description: The identity, `$AZURE_CLIENT_ID` by default.
                              type: string
                              nullable: true
                            tokenFile:
                              description: The file with the pod's token, `$AZURE_FEDERATED_TOKEN_FILE` by default.
                              type: string
                              nullable: true
                            authorityUrl:
                              description: The sign-in server, `$AZURE_AUTHORITY_HOST` by default.
                              type: string
                              nullable: true
                        oauth2:
                          description: A client of an OAuth2 server.
                          type: object
                          properties:
                            tokenUrl:
                              description: The server's token endpoint.
                              type: string
                            clientId:
                              description: "The client's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            clientSecret:
                              description: "The client's secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            scopes:
                              description: What the token is for.
                              type: array
                              items:
                                type: string
                            parameters:
                              description: More fields for the request, such as `audience`.
                              type: object
                              additionalProperties:
                                type: string
                            credentialsIn:
                              description: "Where the id and the secret go: in the `header`, which is the default, or in the `body`."
                              type: string
                              enum:
                                - header
                                - body
                            tls:
                              description: Certificates for `tokenUrl`. The source's own do not apply to it.
                              type: object
                              properties:
                                ca:
                                  description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                cert:
                                  description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                key:
                                  description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                serverName:
                                  description: The name that the backend's certificate must bear, where it is not the URL's host.
                                  type: string
                                  nullable: true
                                insecureSkipVerify:
                                  description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                                  type: boolean
                              nullable: true
                          required:
                            - tokenUrl
                            - clientId
                            - clientSecret
                      nullable: true
                sqs:
                  description: Amazon SQS in one region.
                  type: object
                  properties:
                    region:
                      description: The region of the queues, such as `eu-west-1`.
                      type: string
                    url:
                      description: Another endpoint than the region's public one.
                      type: string
                      nullable: true
                    timeout:
                      description: How long one reading may take, 3s by default.
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                    tls:
                      description: Certificates for `https`.
                      type: object
                      properties:
                        ca:
                          description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        cert:
                          description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        key:
                          description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                          nullable: true
                        serverName:
                          description: The name that the backend's certificate must bear, where it is not the URL's host.
                          type: string
                          nullable: true
                        insecureSkipVerify:
                          description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                          type: boolean
                      nullable: true
                    headers:
                      description: Headers to send with each request. Each value is written like a secret.
                      type: object
                      additionalProperties:
                        description: "A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          secretKeyRef:
                            description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                            type: object
                            required:
                              - name
                              - key
                            properties:
                              name:
                                description: The Secret's name.
                                type: string
                              key:
                                description: The key in its data.
                                type: string
                        anyOf:
                          - required:
                              - secretKeyRef
                          - required:
                              - file
                          - required:
                              - env
                      nullable: true
                    bearerToken:
                      description: "Sent as `Authorization: Bearer`. A file is read again for each request. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        secretKeyRef:
                          description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                          type: object
                          required:
                            - name
                            - key
                          properties:
                            name:
                              description: The Secret's name.
                              type: string
                            key:
                              description: The key in its data.
                              type: string
                      anyOf:
                        - required:
                            - secretKeyRef
                        - required:
                            - file
                        - required:
                            - env
                      nullable: true
                    basicAuth:
                      description: A user name and a password, each written like a secret.
                      type: object
                      properties:
                        username:
                          description: "The user's name. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                        password:
                          description: "The user's password. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            secretKeyRef:
                              description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                              type: object
                              required:
                                - name
                                - key
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                                key:
                                  description: The key in its data.
                                  type: string
                          anyOf:
                            - required:
                                - secretKeyRef
                            - required:
                                - file
                            - required:
                                - env
                      required:
                        - username
                        - password
                      nullable: true
                    auth:
                      description: A sign-in with one of `aws`, `google`, `azure` and `oauth2`.
                      type: object
                      properties:
                        aws:
                          description: Who signs, and for which service.
                          type: object
                          properties:
                            region:
                              description: The region of the service, such as `eu-west-1`.
                              type: string
                              nullable: true
                            service:
                              description: The service's signing name. It is `aps`, managed Prometheus, unless the source knows better.
                              type: string
                              nullable: true
                            accessKey:
                              description: Signs with an access key.
                              type: object
                              properties:
                                id:
                                  description: "The key's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                secret:
                                  description: "The secret access key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                sessionToken:
                                  description: "The session token of a temporary key. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                              required:
                                - id
                                - secret
                              nullable: true
                            webIdentity:
                              description: Signs as the IAM role of the pod's service account (IRSA).
                              type: object
                              properties:
                                roleArn:
                                  description: The role to assume, `$AWS_ROLE_ARN` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_WEB_IDENTITY_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                                stsUrl:
                                  description: The endpoint of STS. By default, that of the region.
                                  type: string
                                  nullable: true
                              nullable: true
                            podIdentity:
                              description: Signs as the role that EKS Pod Identity gives the pod.
                              type: object
                              properties:
                                url:
                                  description: The agent's endpoint, `$AWS_CONTAINER_CREDENTIALS_FULL_URI` by default.
                                  type: string
                                  nullable: true
                                tokenFile:
                                  description: The file with the pod's token, `$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE` by default.
                                  type: string
                                  nullable: true
                              nullable: true
                        google:
                          description: The Google service account of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, reading Cloud Monitoring.
                              type: array
                              items:
                                type: string
                            metadataUrl:
                              description: The metadata server, `http://metadata.google.internal` by default.
                              type: string
                              nullable: true
                        azure:
                          description: The Azure workload identity of the pod.
                          type: object
                          properties:
                            scopes:
                              description: What the token is for. By default, Azure Monitor's managed Prometheus.
                              type: array
                              items:
                                type: string
                            tenantId:
                              description: The directory of the identity, `$AZURE_TENANT_ID` by default.
                              type: string
                              nullable: true
                            clientId:
                              description: The identity, `$AZURE_CLIENT_ID` by default.
                              type: string
                              nullable: true
                            tokenFile:
                              description: The file with the pod's token, `$AZURE_FEDERATED_TOKEN_FILE` by default.
                              type: string
                              nullable: true
                            authorityUrl:
                              description: The sign-in server, `$AZURE_AUTHORITY_HOST` by default.
                              type: string
                              nullable: true
                        oauth2:
                          description: A client of an OAuth2 server.
                          type: object
                          properties:
                            tokenUrl:
                              description: The server's token endpoint.
                              type: string
                            clientId:
                              description: "The client's id, written like a secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            clientSecret:
                              description: "The client's secret. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                secretKeyRef:
                                  description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                  type: object
                                  required:
                                    - name
                                    - key
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                    key:
                                      description: The key in its data.
                                      type: string
                              anyOf:
                                - required:
                                    - secretKeyRef
                                - required:
                                    - file
                                - required:
                                    - env
                            scopes:
                              description: What the token is for.
                              type: array
                              items:
                                type: string
                            parameters:
                              description: More fields for the request, such as `audience`.
                              type: object
                              additionalProperties:
                                type: string
                            credentialsIn:
                              description: "Where the id and the secret go: in the `header`, which is the default, or in the `body`."
                              type: string
                              enum:
                                - header
                                - body
                            tls:
                              description: Certificates for `tokenUrl`. The source's own do not apply to it.
                              type: object
                              properties:
                                ca:
                                  description: "PEM certificates to trust in place of the system's. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                cert:
                                  description: "The PEM client certificate, for mutual TLS. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                key:
                                  description: "The PEM private key of `cert`. A string, or {secretKeyRef: {name: SECRET, key: KEY}}."
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    secretKeyRef:
                                      description: "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\"."
                                      type: object
                                      required:
                                        - name
                                        - key
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                        key:
                                          description: The key in its data.
                                          type: string
                                  anyOf:
                                    - required:
                                        - secretKeyRef
                                    - required:
                                        - file
                                    - required:
                                        - env
                                  nullable: true
                                serverName:
                                  description: The name that the backend's certificate must bear, where it is not the URL's host.
                                  type: string
                                  nullable: true
                                insecureSkipVerify:
                                  description: Accept any certificate. Whoever can intercept the connection then decides the numbers.
                                  type: boolean
                              nullable: true
                          required:
                            - tokenUrl
                            - clientId
                            - clientSecret
                      nullable: true
                  required:
                    - region
              description: Where to connect. It has one key, which names the kind of source.
            status:
              description: What tidegauge makes of the object.
              type: object
              properties:
                conditions:
                  description: Accepted says whether the object is valid, and Healthy whether it can be read.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        description: Accepted or Healthy.
                        type: string
                      status:
                        description: True, False or Unknown.
                        type: string
                      reason:
                        description: The cause, as a code for programs.
                        type: string
                      message:
                        description: The cause, in words.
                        type: string
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                      observedGeneration:
                        description: The generation that it is about.
                        type: integer
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: metrics.tidegauge.io
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: tidegauge.io
  scope: Namespaced
  names:
    kind: Metric
    singular: metric
    plural: metrics
    categories:
      - tidegauge
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Accepted
          type: string
          jsonPath: .status.conditions[?(@.type=="Accepted")].status
        - name: Healthy
          type: string
          jsonPath: .status.conditions[?(@.type=="Healthy")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.status!="True")].message
      schema:
        openAPIV3Schema:
          description: A number that the HPAs of this namespace can ask for.
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                source:
                  description: The name of the source to read. The key named after its kind says what to read.
                  type: string
                  nullable: true
                formula:
                  description: "Arithmetic on other metrics, in place of a source: + - * /, min, max, clamp, rate, average, peak, predict."
                  type: string
                  nullable: true
                keepWaitUnder:
                  description: "Serve the number of pods that keeps a queue's wait under this. The HPA's target is then AverageValue: 1."
                  type: string
                  pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                  nullable: true
                signals:
                  description: "For keepWaitUnder: other metrics that describe the queue. A source that reads a queue supplies its own."
                  type: object
                  properties:
                    waiting:
                      description: The metric of the jobs that wait.
                      type: string
                      nullable: true
                    running:
                      description: The metric of the jobs being worked on.
                      type: string
                      nullable: true
                    arrived:
                      description: A counter of the jobs that have entered the queue.
                      type: string
                      nullable: true
                    completed:
                      description: A counter of the jobs that are finished, failed ones included.
                      type: string
                      nullable: true
                    age:
                      description: The metric of the seconds that the oldest job has waited.
                      type: string
                      nullable: true
                    ready:
                      description: "The metric of the pods that can work. Default: the ready pods of the HPA's target."
                      type: string
                      nullable: true
                slotsPerPod:
                  description: "For keepWaitUnder: the jobs that one pod works on at once. Default: it is learned."
                  type: integer
                  minimum: 1
                  nullable: true
                interval:
                  description: "A reading younger than this is reused. Default: 1s."
                  type: string
                  pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                  nullable: true
                maxAge:
                  description: "While the source fails, the last good reading is served until it is this old. Default: 30s."
                  type: string
                  pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                  nullable: true
                whenNoData:
                  description: The number to serve when the backend answers with nothing or NaN, or for a quantile of no observations. It never covers a failure.
                  type: number
                  nullable: true
                fallback:
                  description: Other metrics to try when the source fails or has no data, then at most one number.
                  x-kubernetes-preserve-unknown-fields: true
                  items:
                    x-kubernetes-preserve-unknown-fields: true
                floor:
                  description: Planned windows in which the answer is at least a given value.
                  type: array
                  items:
                    type: object
                    properties:
                      from:
                        description: When the window opens, such as 2027-11-11T00:00.
                        type: string
                        nullable: true
                      to:
                        description: When it closes.
                        type: string
                        nullable: true
                      cron:
                        description: When a repeating window opens, such as "0 9 * * MON-FRI".
                        type: string
                        nullable: true
                      duration:
                        description: How long a repeating window stays open.
                        type: string
                        pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                        nullable: true
                      timeZone:
                        description: "An IANA name such as Asia/Shanghai. Default: UTC."
                        type: string
                        nullable: true
                      value:
                        description: The least answer while the window is open.
                        type: number
                      ramp:
                        description: The floor rises from 0 to its value in this time before the window opens.
                        type: string
                        pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                        nullable: true
                    required:
                      - value
                namespaces:
                  description: "Leave it out: only its own namespace can read a Metric."
                  type: array
                  items:
                    type: string
                  nullable: true
                namespaceLabel:
                  description: Keep only the samples whose label of this name equals the asker's namespace.
                  type: string
                  nullable: true
                describes:
                  description: Serve it on custom.metrics.k8s.io too, for these kinds of object.
                  x-kubernetes-preserve-unknown-fields: true
                  items:
                    type: object
                    properties:
                      resource:
                        description: "The lowercase plural, with its group if it has one: pods, deployments.apps."
                        type: string
                      label:
                        description: The label whose value is the object's name.
                        type: string
                      namespaced:
                        description: Whether such objects live in a namespace. Only a cluster-scoped custom resource needs it.
                        type: boolean
                        nullable: true
                    required:
                      - resource
                      - label
                  properties:
                    resource:
                      description: "The lowercase plural, with its group if it has one: pods, deployments.apps."
                      type: string
                    label:
                      description: The label whose value is the object's name.
                      type: string
                    namespaced:
                      description: Whether such objects live in a namespace. Only a cluster-scoped custom resource needs it.
                      type: boolean
                      nullable: true
                  required:
                    - resource
                    - label
                pods:
                  description: What to read from each pod. Every sample gets the labels `namespace` and `pod`.
                  type: object
                  properties:
                    series:
                      description: A series selector for Prometheus or OpenMetrics text, such as `depth{pool!="idle"}`.
                      type: string
                      nullable: true
                    value:
                      description: A JSONPath to a number in each pod's JSON, such as `$.queue.depth`.
                      type: string
                      nullable: true
                    aggregate:
                      description: How to combine several matches of `value` within one pod.
                      type: string
                      enum:
                        - sum
                        - min
                        - max
                        - avg
                        - count
                      nullable: true
                    each:
                      description: A JSONPath whose every match is a sample; `value` and `labels` are then paths from that match.
                      type: string
                      nullable: true
                    labels:
                      description: "With `each`: a JSONPath for each label."
                      type: object
                      additionalProperties:
                        type: string
                      nullable: true
                prometheus:
                  description: What to ask Prometheus.
                  type: object
                  properties:
                    query:
                      description: An instant query that gives a vector or a scalar. Placeholders may stand inside its quotes.
                      type: string
                    maxSampleAge:
                      description: Fail when a series that the query reads was last scraped longer ago than this. Costs a second query.
                      type: string
                      pattern: ^(0|([0-9.]+ ?[a-zµ]+ ?)+)$
                      nullable: true
                  required:
                    - query
                http:
                  description: What to request, and where the numbers are in the reply.
                  type: object
                  properties:
                    path:
                      description: Appended to the source's URL. It may have a query and placeholders.
                      type: string
                      nullable: true
                    method:
                      description: GET, or POST if there is a `body`.
                      type: string
                      enum:
                        - GET
                        - POST
                      nullable: true
                    body:
                      description: "What to post: JSON, written as YAML or in a string, or else the text of a form."
                      x-kubernetes-preserve-unknown-fields: true
                    value:
                      description: A JSONPath to a number, or to a string that holds a number or a Quantity.
                      type: string
                      nullable: true
                    aggregate:
                      description: How to combine several matches of `value`.
                      type: string
                      enum:
                        - sum
                        - min
                        - max
                        - avg
                        - count
                      nullable: true
                    each:
                      description: A JSONPath whose every match is one sample. `value` and `labels` then start from that match.
                      type: string
                      nullable: true
                    labels:
                      description: For each label, a JSONPath from the match of `each`, or `$~` for that match's own key.
                      type: object
                      additionalProperties:
                        type: string
                      nullable: true
                    series:
                      description: A series selector, for a reply in Prometheus or OpenMetrics text.
                      type: string
                      nullable: true
                redis:
                  description: One of `length`, `value`, `stream` and `queue`. Names may hold `<<namespace>>` or `<<LABEL>>`.
                  type: object
                  properties:
                    length:
                      description: The size of a list, set, sorted set, hash or stream; of several, the sum. A missing key is 0.
                      x-kubernetes-preserve-unknown-fields: true
                      items:
                        type: string
                      nullable: true
                    value:
                      description: The key of a string or hash that holds a number. A missing one is no data.
                      type: string
                      nullable: true
                    field:
                      description: "With `value`: the field of the hash."
                      type: string
                      nullable: true
                    stream:
                      description: The key of a stream.
                      type: string
                      nullable: true
                    group:
                      description: "With `stream`: the consumer group."
                      type: string
                      nullable: true
                    queue:
                      description: The name of a job queue, as the application spells it.
                      type: string
                      nullable: true
                    library:
                      description: "With `queue`: the job library that keeps it."
                      type: string
                      enum:
                        - celery
                        - bullmq
                        - sidekiq
                        - rq
                        - laravel
                        - asynq
                      nullable: true
                    measure:
                      description: "With `stream` or `queue`. Default: `backlog`."
                      type: string
                      enum:
                        - backlog
                        - waiting
                        - running
                        - age
                        - arrived
                        - completed
                      nullable: true
                    prefix:
                      description: "With `queue`: the key prefix that the library was given."
                      type: string
                      nullable: true
                    separator:
                      description: "With Celery: the transport option `sep`."
                      type: string
                      nullable: true
                    prioritySteps:
                      description: "With Celery: the transport option `priority_steps`. Default: every step from 0 to 9."
                      type: array
                      items:
                        type: integer
                        minimum: 0
                      nullable: true
                    unackedKey:
                      description: "With Celery: the transport option `unacked_key`. Default: `unacked`."
                      type: string
                      nullable: true
                grpc:
                  description: What to ask the scaler. Every value may hold placeholders.
                  type: object
                  properties:
                    metric:
                      description: The scaler's name for the metric. Without it, the scaler is asked, and must have only one.
                      type: string
                      nullable: true
                    metadata:
                      description: What a KEDA trigger would have as its `metadata`.
                      type: object
                      additionalProperties:
                        type: string
                      nullable: true
                    name:
                      description: Sent as the ScaledObject's name. By default it is `metric`, or else `tidegauge`.
                      type: string
                      nullable: true
                    namespace:
                      description: Sent as the ScaledObject's namespace. By default it is the namespace of the HPA that asks.
                      type: string
                      nullable: true
                kafka:
                  description: A consumer group on some topics.
                  type: object
                  properties:
                    group:
                      description: The consumers' `group.id`.
                      type: string
                    topic:
                      description: A topic that the group reads, or a list of them.
                      x-kubernetes-preserve-unknown-fields: true
                      items:
                        type: string
                    measure:
                      description: "What to serve. Default: `backlog`, which is the lag."
                      type: string
                      enum:
                        - backlog
                        - waiting
                        - running
                        - age
                        - arrived
                        - completed
                      nullable: true
                    count:
                      description: Serve a number of partitions in place of a `measure`.
                      type: string
                      enum:
                        - partitions
                        - partitionsWithLag
                      nullable: true
                    offsetReset:
                      description: "The consumers' `auto.offset.reset`: where they start in a partition with no committed offset."
                      type: string
                      enum:
                        - earliest
                        - latest
                      nullable: true
                    isolationLevel:
                      description: "The consumers' `isolation.level`. Default: `read_uncommitted`."
                      type: string
                      enum:
                        - read_uncommitted
                        - read_committed
                    transactional:
                      description: Every producer writes in transactions, so a partition ends in a marker that is no work.
                      type: boolean
                  required:
                    - group
                    - topic
                mysql:
                  description: A query.
                  type: object
                  properties:
                    query:
                      description: One SELECT or SHOW. Its only column, or the one named `value`, is the number, and the others are labels. `<<namespace>>` and `<<LABEL>>` are bound as parameters, so write them without quotes.
                      type: string
                  required:
                    - query
                nats:
                  description: A JetStream consumer.
                  type: object
                  properties:
                    stream:
                      description: The stream's name, not its subject.
                      type: string
                    consumer:
                      description: The consumer's durable name.
                      type: string
                    measure:
                      description: "What to serve. Default: `backlog`. To tell `age`, tidegauge fetches a message."
                      type: string
                      enum:
                        - backlog
                        - waiting
                        - running
                        - age
                        - arrived
                        - completed
                  required:
                    - stream
                    - consumer
                postgres:
                  description: A query, or a job library's queue.
                  type: object
                  properties:
                    query:
                      description: One SELECT. Its only column, or the one named `value`, is the number, and the others are labels. `<<namespace>>` and `<<LABEL>>` are bound as parameters, so write them without quotes.
                      type: string
                      nullable: true
                    queue:
                      description: The name of a queue of `library`. For Graphile Worker, a task's identifier.
                      type: string
                      nullable: true
                    library:
                      description: The job library that keeps `queue`.
                      type: string
                      enum:
                        - pg-boss
                        - graphile-worker
                        - river
                        - oban
                        - solid-queue
                        - good-job
                      nullable: true
                    measure:
                      description: "What to read of `queue`: `backlog` (the default), `waiting`, `running` or `age`."
                      type: string
                      enum:
                        - backlog
                        - waiting
                        - running
                        - age
                        - arrived
                        - completed
                      nullable: true
                    schema:
                      description: "The schema of the library's tables. Default: the library's own, or else the user's search path."
                      type: string
                      nullable: true
                rabbitmq:
                  description: Which queues to read.
                  type: object
                  properties:
                    queue:
                      description: The name of one queue. It may hold placeholders.
                      type: string
                      nullable: true
                    pattern:
                      description: "In place of `queue`: a regular expression. Each queue that it matches gives a sample with the label `queue`."
                      type: string
                      nullable: true
                    vhost:
                      description: "The virtual host: by default that of `connectionString`, or else `/`. It may hold placeholders."
                      type: string
                      nullable: true
                    measure:
                      description: "`backlog` (the default), `waiting`, `running` or `age`."
                      type: string
                      enum:
                        - backlog
                        - waiting
                        - running
                        - age
                        - arrived
                        - completed
                sqs:
                  description: Which queue to read, and what to count.
                  type: object
                  properties:
                    queue:
                      description: The queue's name, or its URL if it belongs to another account. The name may hold placeholders.
                      type: string
                    measure:
                      description: What to count, `backlog` by default.
                      type: string
                      enum:
                        - backlog
                        - waiting
                        - running
                        - delayed
                  required:
                    - queue
                name:
                  description: "The name that HPAs ask for. Default: the object's."
                  type: string
              description: What to read, and what to answer.
            status:
              description: What tidegauge makes of the object.
              type: object
              properties:
                conditions:
                  description: Accepted says whether the object is valid, and Healthy whether it can be read.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                    properties:
                      type:
                        description: Accepted or Healthy.
                        type: string
                      status:
                        description: True, False or Unknown.
                        type: string
                      reason:
                        description: The cause, as a code for programs.
                        type: string
                      message:
                        description: The cause, in words.
                        type: string
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                      observedGeneration:
                        description: The generation that it is about.
                        type: integer
