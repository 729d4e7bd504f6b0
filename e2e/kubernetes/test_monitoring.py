"""The chart's PodMonitors, rules and dashboard, with a real Prometheus and a real ensemble."""

import json
import re
from string import Template

import pytest
from charts import MONITORING, of_kind, render
from kube import wait_until
from prometheus import running_prometheus, selectors


@pytest.fixture
def objects(operator):
    return render(MONITORING, operator.name, operator.namespace.name)


def test_the_rules_and_the_dashboard_describe_a_real_ensemble(zk, objects, tmp_path, subtests):
    zk.found()
    namespace = zk.namespace.name
    variables = {"namespace": namespace, "ensemble": "zk", "__rate_interval": "1m"}
    dashboard = json.loads(of_kind("ConfigMap", objects)[0]["data"]["paddock.json"])
    panel_queries = [
        Template(target["expr"]).substitute(variables)
        for panel in dashboard["panels"]
        for target in panel["targets"]
    ]

    with running_prometheus(objects, tmp_path) as prometheus:
        # Rates need a few samples.
        scraped = f'sum_over_time(up{{namespace="{namespace}"}}[1m]) > 2'
        scraped += ' or sum_over_time(up{job="paddock-operator"}[1m]) > 2'
        wait_until(lambda: len(prometheus.query(scraped)) == 4, "three members and the operator")
        rules = prometheus.api("rules")["groups"][0]["rules"]

        with subtests.test("every rule is evaluated, and on metrics that exist"):
            assert {rule["health"] for rule in rules} == {"ok"}
            named = [it for rule in rules for it in selectors(rule["query"])]
            # Other matchers pick out bad states, which a healthy ensemble is not in.
            in_jobs = {(name, re.search(r'job=".*?"', matchers)[0]) for name, matchers in named}
            missing = [name for name, job in in_jobs if not prometheus.query(f"{name}{{{job}}}")]
            assert not missing, " ".join(missing)

        with subtests.test("every panel has data"):
            empty = [query for query in panel_queries if not prometheus.query(query)]
            assert not empty, "\n".join(empty)

        with subtests.test("the dashboard offers the ensemble"):
            for variable in dashboard["templating"]["list"][1:]:
                query = Template(variable["query"]).substitute(variables)
                selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
                offered = {it["metric"][label] for it in prometheus.query(selector)}
                assert variables[variable["name"]] in offered

        def alerts():
            # Slow syncs would be true of a busy test machine. Other tests' pods may linger.
            found = {it for it in prometheus.alerts() if it[0] != "PaddockSlowSyncs"}
            ours = {(namespace, "zk"), (None, None)}
            return {name for name, *place in found if tuple(place) in ours}

        assert alerts() == set()

        # With no room for pods, those that are deleted stay away.
        zk.namespace.kubectl("create", "quota", "none", "--hard=pods=0")
        wait_until(lambda: zk.namespace.get("quota/none")["status"], "the quota to hold")
        zk.namespace.kubectl("delete", "pod/zk-2")
        wait_until(lambda: "PaddockMemberDown" in alerts(), "the member to be missed", 30)
        wait_until(lambda: "PaddockNoQuorum" not in alerts(), "two members to be a quorum", 30)
        zk.namespace.kubectl("delete", "pod/zk-1")
        wait_until(lambda: "PaddockNoQuorum" in alerts(), "the quorum to be missed", 30)

        zk.delete()
        series = '{job="paddock-operator", ensemble="zk"}'
        wait_until(lambda: not prometheus.query(series), "the Ensemble's series to go", 30)
