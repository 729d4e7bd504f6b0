"""When each alert fires, by `promtool test rules`, and that it has a runbook. Needs no cluster."""

import json
import re

import pytest
from charts import MONITORING, of_kind, render
from kube import REPOSITORY, run
from prometheus import program, selectors

ZK = 'namespace="ns",ensemble="zk"'
OPERATOR = 'job="paddock-operator",operator="ops/paddock"'
MINUTES = 40
DAY = 86400


def member(metric, values, pod=0, labels=""):
    """`values` is one sample a minute, in promtool's notation, or else a constant."""
    return {f'{metric}{{job="paddock",{ZK},pod="zk-{pod}",{labels}}}': values}


def operator(metric, values, labels=""):
    return {f"{metric}{{{OPERATOR},{labels}}}": values}


def ready(*members):
    series = member("quorum_size", 3)
    for pod, values in enumerate(members):
        series |= member("paddock_ready", values, pod)
    return series


def condition(kind, status, reason):
    labels = f'{ZK},condition="{kind}",status="{status}",reason="{reason}"'
    return operator("paddock_ensemble_condition", 1, labels)


def data(used, limit):
    return member("paddock_data_bytes", used) | member("paddock_data_limit_bytes", limit)


def syncs(quick_in_a_hundred):
    series = {}
    for bound, count in [("0.128", quick_in_a_hundred), ("1.024", 100), ("+Inf", 100)]:
        series |= member("paddock_log_sync_seconds_bucket", f"0+{count}x40", labels=f'le="{bound}"')
    return series


def lag(values):
    return member("paddock_member_lag_entries", values, labels='member="1"')


def refusals(values):
    return member("paddock_refusals_total", values, labels='limit="data"')


def leads(values):
    return operator("paddock_operator_is_leader", values)


def watch_failures(values):
    return operator("paddock_operator_watch_failures_total", values)


def failed_passes(values):
    return operator("paddock_ensemble_failed_passes", values, ZK)


def certificate(age_days, left_days):
    """The series, and the minute at which the certificate is so old."""
    minutes = int(age_days * 24 * 60)
    expiry = minutes * 60 + int(left_days * DAY)
    return member("paddock_certificate_expiry_timestamp_seconds", expiry), minutes


# For each alert: what makes it fire, and what comes close but must not.
CASES = {
    "PaddockNoQuorum": (
        [ready(0, 0, 0), condition("Ready", "False", "MajorityLost")],
        [ready(1, 1, 0), ready(0, 0, 0) | condition("Ready", "False", "Founding")],
    ),
    "PaddockMemberDown": (
        [ready(1, 1, 0), ready(1, 1), condition("Degraded", "True", "MembersDown")],
        [ready(1, 1, 1), ready(1, 1, "1x35 0x5"), condition("Degraded", "True", "Alarm")],
    ),
    "PaddockMemberLagging": ([lag(5000)], [lag(100), lag("0x35 5000x5")]),
    "PaddockFrequentElections": (
        [member("paddock_leader_changes_total", "0+1x40")],
        [member("paddock_leader_changes_total", "9x35 11x5")],
    ),
    "PaddockDiskFull": (
        [member("paddock_disk_full", "0x37 1 0 0")],
        [member("paddock_disk_full", "1x20 0x20")],
    ),
    "PaddockDataNearLimit": ([data(85, 100)], [data(75, 100), data(75, 0)]),
    "PaddockSlowSyncs": ([syncs(90)], [syncs(100)]),
    "PaddockRefusingClients": ([refusals("0+1x40")], [refusals("0x37 50x3")]),
    "PaddockCertificateExpiring": (
        [certificate(20, 6), certificate(0.8, 0.2), certificate(0.1, -0.05)],
        [certificate(20, 8), certificate(2, 1), certificate(0.2, 0.1)],
    ),
    "PaddockChangeStuck": (
        [condition("Progressing", "True", "Rolling")],
        [condition("Progressing", "True", "Paused"), condition("Progressing", "False", "UpToDate")],
    ),
    "PaddockOperatorDown": ([{}, leads(0)], [leads(1), leads("1x37 0x3")]),
    "PaddockOperatorFailing": (
        [failed_passes("1+12x40"), watch_failures("0+1x40")],
        [failed_passes("0x37 3x3"), watch_failures("0x20 8x20")],
    ),
}


def alerts(values=MONITORING):
    (group,) = of_kind("PrometheusRule", render(values))[0]["spec"]["groups"]
    return {rule["alert"]: rule for rule in group["rules"]}


def check(rule, case, fires, folder):
    series, minutes = case if isinstance(case, tuple) else (case, MINUTES)
    samples = [
        {"series": name, "values": it if isinstance(it, str) else f"{it}x{minutes}"}
        for name, it in series.items()
    ]
    expectation = {
        "expr": 'count(ALERTS{alertstate="firing"})',
        "eval_time": f"{minutes}m",
        "exp_samples": [{"labels": "{}", "value": 1}] if fires else [],
    }
    suite = {
        "rule_files": ["rules.json"],
        # Weeks of evaluations a minute apart would take long.
        "evaluation_interval": f"{minutes * 60_000 // MINUTES}ms",
        "tests": [{"interval": "1m", "input_series": samples, "promql_expr_test": [expectation]}],
    }
    (folder / "rules.json").write_text(json.dumps({"groups": [{"name": "one", "rules": [rule]}]}))
    (folder / "suite.json").write_text(json.dumps(suite))
    run(program("promtool"), "test", "rules", folder / "suite.json")


@pytest.mark.parametrize("scope", [{}, {"watchNamespace": "ns"}], ids=["cluster", "namespace"])
def test_each_alert_fires_when_it_should_and_only_then(scope, tmp_path, subtests):
    for name, rule in alerts(MONITORING | scope).items():
        for cases, fires in zip(CASES[name], (True, False), strict=True):
            for index, case in enumerate(cases):
                with subtests.test(name, fires=fires, case=index):
                    check(rule, case, fires, tmp_path)


def test_a_release_for_one_namespace_alerts_on_nothing_else():
    for rule in alerts(MONITORING | {"watchNamespace": "ns"}).values():
        for metric, matchers in selectors(rule["expr"]):
            assert 'namespace="ns"' in matchers or 'operator="ops/paddock"' in matchers, metric


def test_each_alert_has_a_runbook_entry():
    entries = re.findall(r"^### (Paddock\w+)$", (REPOSITORY / "docs/alerts.md").read_text(), re.M)
    links = [rule["annotations"]["runbook_url"] for rule in alerts().values()]
    assert links == [f"docs/alerts.md#{entry.lower()}" for entry in entries]


def test_an_alert_can_be_left_out():
    values = {"monitoring": {"rules": {"enabled": True, "without": ["PaddockSlowSyncs"]}}}
    assert CASES.keys() - alerts(values).keys() == {"PaddockSlowSyncs"}
