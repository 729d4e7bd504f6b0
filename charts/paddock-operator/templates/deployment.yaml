apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "paddock-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "paddock-operator.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "paddock-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "paddock-operator.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "paddock-operator.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "paddock-operator.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "paddock-operator.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [paddock-operator, run]
          env:
            - name: PADDOCK_DEFAULT_IMAGE
              value: {{ include "paddock-operator.image" . | quote }}
            {{- with .Values.watchNamespace }}
            - name: PADDOCK_NAMESPACE
              value: {{ quote . }}
            {{- end }}
            - name: PADDOCK_LEASE
              value: {{ include "paddock-operator.name" . }}
            # A container that restarts keeps this name, and so resumes its Lease at once.
            - name: PADDOCK_IDENTITY
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: PADDOCK_LOG_FORMAT
              value: {{ .Values.log.format | quote }}
            - name: RUST_LOG
              value: {{ .Values.log.level | quote }}
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
