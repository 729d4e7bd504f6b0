"""The fields for platform teams reach the objects that they are meant for."""

from kube import IMAGE, wait_until


def test_the_platform_fields_take_effect(zk, namespace):
    namespace.kubectl("create", "serviceaccount", "members")
    storage_class = namespace.get("storageclasses")["items"][0]["metadata"]["name"]
    toleration = {"key": "pool", "operator": "Exists"}
    clients = [{"podSelector": {"matchLabels": {"app": "search"}}}]
    zk.apply(
        replicas=1,
        imagePullPolicy="Never",
        imagePullSecrets=[{"name": "registry"}],
        storage={"size": "1Gi", "storageClassName": storage_class},
        resources={"limits": {"memory": "256Mi"}},
        pod={
            "labels": {"team": "search"},
            "annotations": {"example.test/note": "two\nlines"},
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": [toleration],
            "topologySpreadConstraints": [
                {"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway"}
            ],
            "serviceAccountName": "members",
            "securityContext": {"runAsUser": 1000},
            "initContainers": [{"name": "first", "image": IMAGE, "args": ["--version"]}],
            "volumes": [{"name": "scratch", "emptyDir": {}}],
            "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
        },
        service={"type": "NodePort", "annotations": {"example.test/internal": "true"}},
        networkPolicy={"enabled": True, "clients": clients},
    )
    # The namespace enforces `restricted`, so the pod and its extra container meet that.
    zk.wait_for("Progressing", "False", "UpToDate")

    metadata, pod = map(namespace.get("pod/zk-0").get, ("metadata", "spec"))
    assert metadata["labels"]["team"] == "search"
    assert metadata["annotations"]["example.test/note"] == "two\nlines"
    assert pod["imagePullSecrets"] == [{"name": "registry"}]
    assert pod["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert toleration in pod["tolerations"]
    assert pod["topologySpreadConstraints"][0]["topologyKey"] == "rack"
    assert pod["serviceAccountName"] == "members"
    assert pod["securityContext"]["runAsUser"] == 1000
    (server,) = pod["containers"]
    assert server["imagePullPolicy"] == "Never"
    assert server["resources"]["requests"] == {"cpu": "100m", "memory": "256Mi"}
    assert {"name": "scratch", "mountPath": "/scratch"} in server["volumeMounts"]
    assert namespace.kubectl("logs", "zk-0", "--container=first").startswith("paddock ")

    (claim,) = namespace.get("statefulset/zk")["spec"]["volumeClaimTemplates"]
    assert claim["spec"]["storageClassName"] == storage_class
    service = namespace.get("service/zk")
    assert service["spec"]["type"] == "NodePort"
    assert service["metadata"]["annotations"]["example.test/internal"] == "true"
    ingress = namespace.get("networkpolicy/zk")["spec"]["ingress"]
    assert {"from": clients, "ports": [{"port": 2181, "protocol": "TCP"}]} in ingress

    # The schema lets a mistake in a container through, so the status has to name it.
    misspelt = {"name": "agent", "image": IMAGE, "argz": []}
    namespace.patch("ensemble/zk", {"spec": {"pod": {"containers": [misspelt]}}})
    zk.wait_for("Progressing", "True", "ApplyRefused", saying="argz")

    undo = {"pod": {"containers": None}, "service": None, "networkPolicy": None}
    namespace.patch("ensemble/zk", {"spec": undo})
    zk.wait_for("Progressing", "False", "UpToDate")
    assert namespace.get("service/zk")["spec"]["type"] == "ClusterIP"
    wait_until(lambda: not namespace.get("networkpolicy/zk"), "the NetworkPolicy to go")
    assert namespace.get("pod/zk-0")["metadata"]["uid"] == metadata["uid"]
