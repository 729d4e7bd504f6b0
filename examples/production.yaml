# Five members on dedicated nodes, one to a node and even over zones, behind a NetworkPolicy.
# Replace the storage class, the node pool and the clients with your own.
apiVersion: paddock.dev/v1alpha1
kind: Ensemble
metadata:
  name: zk
spec:
  replicas: 5
  storage:
    size: 20Gi
    storageClassName: fast-ssd
  # The data may fill about a quarter of the memory limit. A CPU limit would delay heartbeats.
  resources:
    requests: { cpu: "1", memory: 4Gi }
    limits: { memory: 4Gi }
  pod:
    nodeSelector:
      pool: coordination
    tolerations:
      - { key: pool, value: coordination, effect: NoSchedule }
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                app.kubernetes.io/name: paddock
                app.kubernetes.io/instance: zk
    topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
  networkPolicy:
    enabled: true
    clients:
      - podSelector:
          matchLabels: { app.kubernetes.io/name: solr }
    monitoring:
      - namespaceSelector:
          matchLabels: { kubernetes.io/metadata.name: monitoring }
