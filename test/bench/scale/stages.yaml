# What kwok does in place of the simulated nodes' kubelets. No container runs.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: { name: agent-runs }
spec:
  resourceRef: { apiGroup: v1, kind: Pod }
  selector:
    matchExpressions:
      - { key: .metadata.deletionTimestamp, operator: DoesNotExist }
      - { key: .status.phase, operator: In, values: [Pending] }
      - { key: '.metadata.labels["weft/probe"]', operator: NotIn, values: [job] }
  next:
    statusTemplate: |
      phase: Running
      startTime: {{ Now | Quote }}
      podIP: {{ NodeIPWith .spec.nodeName | Quote }}
      conditions:
      {{ range list "PodReadyToStartContainers" "Initialized" "ContainersReady" "Ready" }}
      - { type: {{ . }}, status: "True", lastTransitionTime: {{ Now | Quote }} }
      {{ end }}
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        imageID: sha256:{{ sha256sum .image }}
        containerID: containerd://{{ sha256sum $.metadata.uid }}
        ready: true
        started: true
        restartCount: 0
        state: { running: { startedAt: {{ Now | Quote }} } }
      {{ end }}
---
# A job succeeds.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: { name: job-ends }
spec:
  resourceRef: { apiGroup: v1, kind: Pod }
  selector:
    matchExpressions:
      - { key: .metadata.deletionTimestamp, operator: DoesNotExist }
      - { key: .status.phase, operator: In, values: [Pending] }
      - { key: '.metadata.labels["weft/probe"]', operator: In, values: [job] }
  next:
    statusTemplate: |
      phase: Succeeded
      containerStatuses:
      {{ range .spec.containers }}
      - name: {{ .name | Quote }}
        image: {{ .image | Quote }}
        ready: false
        restartCount: 0
        state: { terminated: { exitCode: 0 } }
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: { name: pod-goes }
spec:
  resourceRef: { apiGroup: v1, kind: Pod }
  selector:
    matchExpressions:
      - { key: .metadata.deletionTimestamp, operator: Exists }
  next: { delete: true }
---
# kwok takes charge of no node unless it has a stage for Nodes.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: { name: node-is-ready }
spec:
  resourceRef: { apiGroup: v1, kind: Node }
  selector:
    matchExpressions:
      - { key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: NotIn, values: ["True"] }
  next:
    statusTemplate: |
      conditions:
      - { type: Ready, status: "True", lastHeartbeatTime: {{ Now | Quote }} }
