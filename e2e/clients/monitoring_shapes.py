"""Reduces words and commands to their shapes, and lists what Paddock leaves out on purpose."""

import re
from typing import Any

WORDS = [
    "ruok",
    "isro",
    "srvr",
    "stat",
    "conf",
    "cons",
    "envi",
    "dump",
    "wchs",
    "wchc",
    "wchp",
    "dirs",
    "hash",
    "gtmk",
    "stmk",
    "mntr",
    "crst",
    "srst",
]
# These would give away passwords, or the tree whatever its ACLs.
REFUSED_COMMANDS = ["initial_configuration", "restore", "snapshot", "system_properties"]

# There is no JVM, and the process's user is nobody's business.
JAVA = r"(java|user|os\.memory|jvm)\..*"
# Patterns for the shapes of lines that ZooKeeper gives and Paddock does not.
OMITTED_LINES = {
    "envi": JAVA,
    # Settings that have no effect.
    "conf": "(clientPortListenBacklog|initLimit|syncLimit|electionAlg)=N",
    # Deadlines are on no wall clock. Every member lists sessions as ZooKeeper's followers do.
    "dump": r"(Session|Connections) Sets .*|N expire at .*|\t0xN",
}
# The same for the keys of commands.
OMITTED_KEYS = {
    "environment": JAVA,
    "configuration": "client_port_listen_backlog",
    "dump": r"expiry_time_to_session_ids\..*",
    # The digest is not ZooKeeper's, so it has none of its versions.
    "hash": r"digests\.\[]\.digest_version",
    # A member has one address, and it is not probed.
    "zabstate": r"\w+_address\.(empty|wildcard_addresses|\w*reachable\w*)(\..*)?",
    # Measuring each reply would slow reads. The rest tell of machinery that Paddock lacks.
    **dict.fromkeys(
        ["server_stats", "stats"],
        r".*client_response.*|server_stats\.(fsync_threshold\w*|non_mtls\w*|provider_null)",
    ),
}
# What Paddock gives and ZooKeeper, in some roles or in all, does not.
ADDED_LINES = {"dump": r"Global Sessions\(N\):|0xN\tNms"}
ADDED_METRICS = {"data_dir_size", "log_dir_size"}

# ZooKeeper has over 500 metrics, most of them about its queues. These are the ones to have.
METRICS = [
    "version",
    "server_state",
    "avg_latency",
    "min_latency",
    "max_latency",
    "packets_received",
    "packets_sent",
    "num_alive_connections",
    "outstanding_requests",
    "znode_count",
    "watch_count",
    "ephemerals_count",
    "approximate_data_size",
    "open_file_descriptor_count",
    "max_file_descriptor_count",
    "uptime",
    "global_sessions",
    "local_sessions",
    "auth_failed_count",
    "proposal_count",
    "commit_count",
    "connection_rejected",
    "stale_sessions_expired",
    "sessionless_connections_expired",
    "bytes_received_count",
    "response_bytes",
    "p99_readlatency",
    "p99_updatelatency",
    "sum_fsynctime",
    "sum_snapshottime",
    "cnt_election_time",
    "max_dbinittime",
    "sum_node_changed_watch_count",
]
FOLLOWER_METRICS = ["peer_state", "quorum_size", "looking_count"]
LEADER_METRICS = [
    "learners",
    "synced_followers",
    "synced_non_voting_followers",
    "synced_observers",
    "leader_uptime",
    "last_proposal_size",
    "min_proposal_size",
    "max_proposal_size",
]
ROLE_METRICS = {
    "standalone": METRICS,
    "follower": METRICS + FOLLOWER_METRICS,
    "leader": METRICS + FOLLOWER_METRICS + LEADER_METRICS,
}

VARYING = [
    (r"\d+\.\d+\.\d+-[\w.-]+, built on \d{4}-\d\d-\d\d \d\d:\d\d UTC", "VERSION"),
    (r"^(dataDir|dataLogDir|host\.name|os\.\w+)=.+", r"\1=TEXT"),
    (r"0x[0-9a-f]+", "0xN"),
    (r"^[0-9a-f]+: -?\d+$", "HEX: N"),
    (r"^version=[0-9a-f]+$", "version=HEX"),
    (r"-?\d+(?![\dx])", "N"),
]


def line_shapes(text: str, left_out: str | None) -> list[str]:
    """The lines in their order, with values masked, and one line for each run of like lines."""
    shapes: list[str] = []
    for line in text.split("\n"):
        for pattern, mask in VARYING:
            line = re.sub(pattern, mask, line)
        if not (left_out and re.fullmatch(left_out, line)) and shapes[-1:] != [line]:
            shapes.append(line)
    # Connections come in no fixed order.
    connections = sorted({line for line in shapes if line.startswith(" /")})
    in_order = iter(connections)
    return [next(in_order) if line in connections else line for line in shapes]


def key_types(value: Any, path: str = "") -> dict[str, str]:
    """The JSON type at each dotted path. Items of a list are `[]`, and keys that are ids `N`."""
    items: list[tuple[str, Any]] = []
    if isinstance(value, dict):
        items = [(re.sub(r"^\d+$", "N", key), item) for key, item in value.items()]
    elif isinstance(value, list):
        items = [("[]", item) for item in value]
    types = {path: type(value).__name__}
    for key, item in items:
        types |= key_types(item, f"{path}.{key}" if path else key)
    return types


def mntr_values(text: str) -> dict[str, Any]:
    """As the monitor command has them."""
    values: dict[str, Any] = {}
    for line in text.splitlines():
        name, value = line.split("\t")
        assert name.startswith("zk_"), line
        kind = int if re.fullmatch(r"-?\d+", value) else str
        values[name[3:]] = float(value) if re.fullmatch(r"\d+\.\d+", value) else kind(value)
    return values
