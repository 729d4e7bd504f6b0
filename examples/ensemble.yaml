# Clients in the same namespace connect to zk:2181. Every field is optional, and
# `kubectl explain ensemble.spec` describes them all.
apiVersion: paddock.dev/v1alpha1
kind: Ensemble
metadata:
  name: zk
spec:
  replicas: 3
  storage:
    size: 1Gi
  config:
    4lw.commands.whitelist: ruok,mntr,conf
