{{- $hook := and .Values.volcano (dig "kube" "volcano" "hook_path" "/usr/local/vgpu" .Values.config) }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: "{{ .Release.Name }}", namespace: "{{ .Release.Namespace }}"}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpuward, app.kubernetes.io/instance: "{{ .Release.Name }}"}
  updateStrategy:
    # There is no surge, because two pods on one node would replace each other's registration with
    # kubelet.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gpuward, app.kubernetes.io/instance: "{{ .Release.Name }}"}
      annotations: {{ merge (dict "kubectl.kubernetes.io/default-container" "agent") .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: "{{ .Release.Name }}"
      priorityClassName: {{ quote .Values.priorityClassName }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      hostPID: true # The agent needs this to tell who owns each process on a GPU.
      containers:
        - name: agent
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [agent, --follow-config, "--listen=:9490"]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: GPUWARD_SYSROOT, value: /host}
            {{- if .Values.simulate }}
            - {name: GPUWARD_SIMULATE, value: {{ quote .Values.simulate }}}
            - {name: GPUWARD_SIM_DIR, value: /run/gpuward/sim}
            {{- end }}
            {{- range .Values.agentEnv }}
            - {{ toJson . }}
            {{- end }}
          ports: [{name: metrics, containerPort: 9490}]
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          # This is not /readyz, because a node with no healthy GPU must not block a rollout.
          readinessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, periodSeconds: 5}
          resources: {{ toJson .Values.resources.agent }}
          # The agent has to open every GPU.
          securityContext: {privileged: true, readOnlyRootFilesystem: true}
          # The default path would be created in the host's /dev.
          terminationMessagePath: /termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/gpuward, readOnly: true}
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: dev, mountPath: /dev}
            - {name: runtime, mountPath: /run/gpuward}
            - {name: state, mountPath: /var/lib/gpuward}
            {{- if .Values.otlpSecret }}
            - {name: otlp, mountPath: /etc/gpuward-otlp, readOnly: true}
            {{- end }}
        - name: kube
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [kube, "--probes=:9492"{{ if .Values.volcano }}, --volcano{{ end }}{{ if .Values.dra }}, --dra{{ end }}]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: GPUWARD_SYSROOT, value: /host}
          ports: [{name: probes, containerPort: 9492}]
          livenessProbe: {httpGet: {path: /healthz, port: probes}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: probes}, timeoutSeconds: 5, periodSeconds: 5}
          resources: {{ toJson .Values.resources.kube }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t} # SELinux needs this type for access to kubelet's sockets.
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/gpuward, readOnly: true}
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: runtime, mountPath: /run/gpuward}
            - {name: state, mountPath: /var/lib/gpuward}
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: cdi, mountPath: /var/run/cdi}
            {{- if .Values.volcano }}
            - {name: hook, mountPath: {{ quote $hook }}}
            {{- end }}
            {{- if .Values.dra }}
            - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: "{{ .Release.Name }}"}}
        {{- with .Values.otlpSecret }}
        # It is optional, so that a missing Secret does not keep the node's GPUs from being offered.
        - {name: otlp, secret: {secretName: {{ quote . }}, defaultMode: 0400, optional: true}}
        {{- end }}
        - {name: host, hostPath: {path: /}}
        - {name: dev, hostPath: {path: /dev}}
        # Other pods mount parts of this directory, so it has the same path here as on the host.
        - {name: runtime, hostPath: {path: /run/gpuward, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/gpuward, type: DirectoryOrCreate}}
        - {name: device-plugins, hostPath: {path: {{ quote .Values.hostPaths.devicePlugins }}, type: Directory}}
        - {name: pod-resources, hostPath: {path: {{ quote .Values.hostPaths.podResources }}, type: Directory}}
        - {name: cdi, hostPath: {path: {{ quote .Values.hostPaths.cdi }}, type: DirectoryOrCreate}}
        {{- if .Values.volcano }}
        - {name: hook, hostPath: {path: {{ quote $hook }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if .Values.dra }}
        - {name: registry, hostPath: {path: {{ quote .Values.hostPaths.pluginsRegistry }}, type: Directory}}
        {{- end }}
