# The default images are those that `npm run images` builds. An empty tag means the chart's appVersion.
image:
  repository: localhost/terrapulse/control-plane
  tag: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []
# The CPU architecture that the images were built for. Pods run only on such nodes. Leave this empty to allow any node.
architecture: amd64

# One replica is the leader. Another takes over within a second of an orderly stop, or 15 s after a crash.
replicas: 2

# The namespaces whose Stacks this release runs. Empty means all namespaces. Several releases can share a cluster if
# each has its own name and namespace, and no namespace is watched by two. Only one release may enable crds.install.
watchNamespaces: []

runner:
  image:
    repository: localhost/terrapulse/agent
    tag: ''
  # A template for every runner pod. A RunnerPool's or a Stack's podTemplate has the same form, and overrides this one.
  podTemplate: {}
  # Gives a runner pod a PodDisruptionBudget during an apply, so that a node drain waits for the apply.
  shieldApplies: true

# Where runners download an engine or Terragrunt when they lack the version that a Stack asks for. An empty URL or key
# means the publisher's own. See docs/downloads.md.
engines:
  tofu: { download: true, url: '', versionsUrl: '', signingKey: '' }
  # Terraform 1.6 and later is under the Business Source License. Turn this on only if that licence allows your use.
  terraform: { download: false, url: '', versionsUrl: '', signingKey: '' }
  terragrunt: { download: true, url: '', versionsUrl: '', signingKey: '' }

# Text that is added to every engine's CLI configuration, such as a provider_installation block for an air-gapped site.
cliConfig: ''

# Gives each namespace a volume in which its runners cache providers and engines.
providerCache:
  enabled: false
  maxSize: 10Gi
  # Empty means the cluster's default class. The class must support the access mode.
  storageClassName: ''
  accessMode: ReadWriteMany

# A Deployment that downloads each provider and engine once, verifies it, and serves it to all runners.
mirror:
  enabled: false
  hosts: [registry.opentofu.org, registry.terraform.io]
  # Maps a host to the HTTPS URL of a registry that is asked in its place.
  origins: {}
  maxSize: 8Gi
  # The volume for the mirror's files, as in a pod spec. Empty means an emptyDir.
  volume: {}
  # An emptyDir counts as ephemeral storage. So, unless you set a volume, request 2Gi more of that than maxSize.
  resources:
    requests: { cpu: 100m, memory: 128Mi, ephemeral-storage: 10Gi }
    limits: { memory: 512Mi }

# A dashboard for the whole team, with OIDC login. Each person gets the permissions that RBAC gives them. See
# docs/shared-dashboard.md.
dashboard:
  enabled: false
  # The address at which people open the dashboard, without a path, such as https://terrapulse.example.com.
  url: ''
  oidc:
    issuer: ''
    clientId: ''
    # A Secret in the release's namespace with the client secret.
    secretRef: { name: '', key: clientSecret }
    scopes: [openid, email, profile]
    usernameClaim: email
    usernamePrefix: 'oidc:'
    # Leave this empty to ignore groups.
    groupsClaim: groups
    groupsPrefix: 'oidc:'
  # The users and groups that the dashboard may act as, with their prefixes. Until you list users, the dashboard's
  # ServiceAccount may impersonate anyone, and so is as powerful as a cluster administrator.
  impersonate:
    users: []
    groups: []
  sessionDuration: 8h
  replicas: 1
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 1Gi }
  ingress:
    enabled: false
    className: ''
    annotations: {}
    # A Secret with the certificate for the host in dashboard.url. Leave this empty if the Ingress controller has one.
    tlsSecretName: ''

# How many Runs may occupy a runner at once. Other Runs queue, and namespaces take turns. Idle pool runners do not
# count.
maxRunners: 20

# Overrides the default limits: sourceBytes, sourceFiles, packedSourceBytes, planBytes, stateBytes, historyBytes and
# storageBytes. Each value is a number, or a size such as 256Mi.
limits: {}

# Keeps sources, plans, logs, earlier states and older Runs in a bucket, and not in etcd. See docs/storage.md.
storage:
  s3:
    # Leave this empty to use no bucket.
    bucket: ''
    prefix: ''
    region: ''
    # The URL of an S3-compatible service. Leave this empty for AWS.
    endpoint: ''
    # Puts the bucket's name in the URL's path, and not in the host name. null means true if an endpoint is set.
    forcePathStyle: null
    # A Secret in the release's namespace with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave this empty to use the
    # pod's own identity.
    secretName: ''

serviceAccount:
  # Annotations for the control plane's ServiceAccount, such as eks.amazonaws.com/role-arn.
  annotations: {}

# debug, info, warn or error.
logLevel: info

ports:
  # Runners connect here.
  grpc: 9090
  # /metrics, /healthz, /readyz and /webhook.
  http: 8080
  # Used only with storage.s3. The API server proxies users' reads of logs and plans to this port.
  artifacts: 8081

# Proxy and CA settings for git in the control plane, and for the engines. Runners connect to the control plane without
# the proxy.
network:
  httpProxy: ''
  httpsProxy: ''
  # The API server and the clouds' identity services are always added to this list.
  noProxy: localhost,127.0.0.1,.svc,.cluster.local
  # CAs to trust besides the system's, as PEM: --set-file network.caBundle=ca.pem.
  caBundle: ''

webhook:
  # A Secret in the release's namespace whose key `token` authenticates push events from GitHub and GitLab. Leave this
  # empty to disable the webhook.
  secretName: ''

flux:
  # A URL that Events are also posted to, such as http://notification-controller.flux-system.svc.cluster.local./
  eventsAddress: ''

tofuController:
  # Reconciles tofu-controller's Terraform objects once tofu-controller has stopped. See docs/migrating.md.
  enabled: false
  # Installs a Terraform CRD unless the cluster already has one. Turn this off if the cluster has one but Helm cannot
  # look it up, as under `helm template` and Argo CD.
  installCrd: true

approvals:
  # Installs an admission policy under which only users with the verb `approve` on Runs may approve, and only in their
  # own name.
  enforce: true

roles:
  # Adds the viewer role to Kubernetes' `view`, the editor to `edit`, and the approver to `admin`.
  aggregate: false

monitoring:
  # serviceMonitor and alerts need the Prometheus Operator's CRDs. Without the Operator, load monitoring/alerts.yaml as
  # a rule file.
  serviceMonitor: false
  alerts: false
  # Labels for the ServiceMonitor and the PrometheusRule, so that the Operator's selectors match them.
  labels: {}
  # The URL at which your team can read docs/failures.md. Alerts link to it.
  failuresUrl: docs/failures.md
  # Creates a ConfigMap with the Grafana dashboard, labelled so that Grafana's sidecar loads it.
  dashboard: false

ca:
  # A Secret in the release's namespace with your own CA, in tls.crt and tls.key. If this is empty, the control plane
  # creates and rotates a CA.
  secretName: ''

uninstall:
  # How long `helm uninstall` waits for running applies before it fails and removes nothing. Keep it below Helm's
  # --timeout.
  timeout: 4m

crds:
  # Installs the CRDs, which stay when the chart is uninstalled. Turn this off to apply the files in generated/
  # yourself.
  install: true

resources:
  requests:
    # On a busy node, this request sets the control plane's share of the CPU. Every runner depends on the control plane.
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 1Gi

# The remaining values apply to the control plane's pod. All except env and podAnnotations also apply to the mirror's
# and the dashboard's.
env: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ''
