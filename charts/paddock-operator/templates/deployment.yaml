apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "paddock-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "paddock-operator.labels" . | nindent 4 }}
spec:
  # Two operators of different versions would undo each other's work.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "paddock-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "paddock-operator.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "paddock-operator.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ include "paddock-operator.image" . | quote }}
          command: [paddock-operator, run]
          env:
            - name: PADDOCK_DEFAULT_IMAGE
              value: {{ include "paddock-operator.image" . | quote }}
            - name: PADDOCK_LOG_FORMAT
              value: {{ .Values.log.format | quote }}
            - name: RUST_LOG
              value: {{ .Values.log.level | quote }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
