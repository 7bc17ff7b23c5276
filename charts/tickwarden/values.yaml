# One image holds the controller and the runtime that is copied into each job's pod.
image:
  # A released chart names the release's image here. For your own image, see docs/install.md.
  repository: tickwarden
  # Empty means the chart's appVersion. A released chart pins it: "VERSION@sha256:...".
  tag: ""
  # "sha256:...". Takes the place of the tag.
  digest: ""
  # For the controller and for each job's init container.
  pullPolicy: IfNotPresent
  # Names of Secrets. Each must exist in the release's namespace and in every namespace with jobs.
  pullSecrets: []

# One replica leads and the others stand by. Workers keep running with none.
replicas: 2

# Empty means all namespaces. With a list, the chart creates Roles in those and no ClusterRole.
watchNamespaces: []

scheduledJobs:
  # Run ScheduledJobs. With false, the controller only watches CronJobs, and can change nothing of yours.
  enabled: true

cronJobs:
  # Watch the CronJobs that you already have, and alert on them. The controller only reads them.
  # It always does so if scheduledJobs.enabled is false.
  watch: false
  # The time zone of kube-controller-manager, which applies to CronJobs that have no timeZone.
  timeZone: UTC
  # Keep the end of the log of each failed run. This lets the controller read the logs of all pods.
  keepOutput: false

# For the same jobs in several clusters, of which one runs them. See docs/handover.md.
clusters:
  # This cluster's name. Required with standby or store.
  name: ""
  # Own no namespace until it is handed over.
  standby: false
  # A bucket that all the clusters can reach: s3://, gs:// or az://BUCKET/PREFIX.
  store: ""
  # Take over from an owner that has been silent this long, such as 10m. Needs a store.
  # It always waits five minutes or more, for the owner's reservation to end.
  failoverAfter: ""

notifications:
  # A Secret in the release's namespace, with the keys apprise.conf and, optionally, heartbeat-url.
  # See docs/notifications.md.
  existingSecret: ""

# A dashboard that a team shares. See docs/team-dashboard.md.
dashboard:
  # It needs url, and the first three values of oidc.
  enabled: false
  # Where users open it, such as https://jobs.example.com. Notifications and alerts link to it.
  url: ""
  oidc:
    # The URL of your OpenID Connect provider.
    issuer: ""
    # Register this client with the redirect URI URL/auth/callback.
    clientId: ""
    # A Secret in the release's namespace, with the keys client-secret and session-key.
    existingSecret: ""
    # The claims of the ID token that have the user's name and groups.
    usernameClaim: email
    groupsClaim: groups
    # Put before the name and each group, so that they match the subjects of your RoleBindings.
    usernamePrefix: ""
    groupsPrefix: ""
  ingress:
    # Create an Ingress for the host of url.
    enabled: false
    className: ""
    annotations: {}
    # The Secret with the host's certificate. Leave it empty if your ingress controller has one.
    tlsSecretName: ""
  replicas: 2
  # The dashboard's container. Its memory grows with the number of jobs.
  resources:
    requests:
      cpu: 20m
      memory: 128Mi
    limits:
      memory: 512Mi
  # For its container and pods, for example to set REQUESTS_CA_BUNDLE. They are placed as the controller's are.
  env: []
  volumeMounts: []
  volumes: []

crds:
  # Install and upgrade the CRDs. Only one release in a cluster can.
  enabled: true
  # Let no uninstall, rollback or GitOps prune delete the CRDs. Deleting a CRD deletes every job.
  keep: true

serviceAccount:
  # Create the controller's service account.
  create: true
  # Empty means the name of the Deployment. Required if create is false.
  name: ""
  annotations: {}

rbac:
  # Create roles and bindings, also userRoles. With false, grant the rules in files/permissions.yaml yourself.
  create: true

userRoles:
  # Create the roles tickwarden:view, :edit, :output, :operate, :request and :handover, for people.
  enabled: true
  # Add the first four to the built-in view, edit and admin roles. Has no effect with watchNamespaces.
  aggregate: true

podDisruptionBudget:
  # Let a drain evict one replica at a time. Has no effect with one replica.
  enabled: true

# Both need the Prometheus Operator's CRDs. Without them, load files/rules.yaml yourself.
serviceMonitor:
  # Have Prometheus scrape the controller.
  enabled: false
  # Labels that your Prometheus selects ServiceMonitors by.
  labels: {}
  # A missing run is noticed up to this much later.
  interval: 30s
prometheusRule:
  # Install the alerting rules.
  enabled: false
  # Labels that your Prometheus selects PrometheusRules by.
  labels: {}
  # Where your copy of this repository is served. It is put before each alert's runbook_url.
  runbookBaseUrl: ""

grafanaDashboard:
  # Put files/dashboard.json in a ConfigMap, for Grafana's sidecar to load.
  enabled: false
  # Labels that the sidecar selects ConfigMaps by.
  labels:
    grafana_dashboard: "1"

# The controller's container. Its memory grows with the number of jobs.
resources:
  requests:
    cpu: 50m
    memory: 192Mi
  limits:
    memory: 768Mi

# Extra labels and annotations for the chart's objects, except the CRDs.
commonLabels: {}
commonAnnotations: {}

# The next three are added to the controller's container, for example to set HTTPS_PROXY.
env: []
envFrom: []
volumeMounts: []
# Volumes for the controller's pods.
volumes: []
# The security context of the controller's pods. For OpenShift's anyuid, set seccompProfile to null.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

# Extra labels for the controller's pods.
podLabels: {}
# Extra annotations for the controller's pods.
podAnnotations: {}
# The next four are copied into the controller's pod spec. Replicas prefer different nodes anyway.
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
