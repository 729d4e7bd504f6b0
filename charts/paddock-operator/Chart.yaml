apiVersion: v2
name: paddock-operator
description: Runs Paddock, a coordination service for ZooKeeper clients, on Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
# Members take their id from the pod-index label, which is on by default from here.
kubeVersion: ">=1.29.0-0"
keywords: [zookeeper, coordination, operator]
