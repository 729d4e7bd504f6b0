"""What an operator types into zkCli.sh or sends as a four-letter word, and what comes back."""

import base64
import hashlib
import re

# Each entry is a command, a pattern for all that it prints, and the watch events that it causes.
Dialogue = list[tuple[str, ...]]

ANN = re.escape(base64.b64encode(hashlib.sha1(b"ann:secret").digest()).decode())
HEX = "0x[1-9a-f][0-9a-f]*"


def stat(**fixed: object) -> str:
    """A pattern for the printed stat of a node; `fixed` overrides what a fresh node shows."""
    date = r"\w{3} \w{3} \d\d [\d:]{8} \S+ 2\d{3}"
    fields: dict[str, object]
    fields = {"cZxid": HEX, "ctime": date, "mZxid": HEX, "mtime": date, "pZxid": HEX}
    fields |= {"cversion": 0, "dataVersion": 0, "aclVersion": 0, "ephemeralOwner": "0x0"}
    fields |= {"dataLength": 0, "numChildren": 0}
    return "\n".join(f"{name} = {value}" for name, value in (fields | fixed).items())


def quota(path: str, limits: str, usage: str) -> str:
    return f".*\nOutput quota for {path} {limits}\nOutput stat for {path} {usage}"


NODES: Dialogue = [
    ("ls /", r"\[zookeeper]"),
    ("ls /zookeeper", r"\[config, quota]"),
    ("create /app hello", "Created /app"),
    ("create /app again", "Node already exists: /app"),
    ("create /no/parent", "Node does not exist: /no/parent"),
    ("create -s /app/job- one", "Created /app/job-0000000000"),
    ("create -s -e /app/job- two", "Created /app/job-0000000001"),
    ("create -e /app/live", "Created /app/live"),
    ("create /app/live/child", "Ephemerals cannot have children: /app/live/child"),
    ("get /app/live", "null"),
    ("stat /app/live", stat(ephemeralOwner=HEX)),
    ("getEphemerals /app", r"\[(/app/job-0000000001, /app/live|/app/live, /app/job-0000000001)]"),
    ("ls -R /app", "/app\n/app/job-0000000000\n/app/job-0000000001\n/app/live"),
    ("getAllChildrenNumber /app", "3"),
    ("get -s /app", "hello\n" + stat(cversion=3, dataLength=5, numChildren=3)),
    ("set -v 0 /app 'two words'", ""),
    ("set -v 0 /app stale", "version No is not valid : /app"),
    ("get /app", "two words"),
    ("set -s /app x", stat(cversion=3, dataVersion=2, dataLength=1, numChildren=3)),
    ("delete /app", "Node not empty: /app"),
    ("delete -v 7 /app/live", "version No is not valid : /app/live"),
    ("delete -v 0 /app/live", ""),
    (
        "ls -s /app",
        r"\[job-0+, job-0+1]\n" + stat(cversion=4, dataVersion=2, dataLength=1, numChildren=2),
    ),
    ("create -s /app/job-", "Created /app/job-0000000003"),
    ("sync /app", "Sync is OK"),
    ("deleteall /app", ""),
    ("stat /app", "Node does not exist: /app"),
    ("delete /zookeeper", "Arguments are not valid : /zookeeper"),
    ("create -t 1000 /brief", "Created /brief"),
    ("create -t 3600000 /lasting", "Created /lasting"),
    ("create -c /never-used", "Created /never-used"),
    ("create -c /emptied", "Created /emptied"),
    ("create /emptied/child", "Created /emptied/child"),
    ("delete /emptied/child", ""),
]
ACCESS: Dialogue = [
    ("whoami", "Auth scheme: User\nip: 127.0.0.1"),
    ("create /ann x auth::cdrwa", ".*InvalidACL for /ann\nAcl is not valid : /ann"),
    ("addauth digest ann:secret", ""),
    ("whoami", "Auth scheme: User\n(digest: ann\nip: 127.0.0.1|ip: 127.0.0.1\ndigest: ann)"),
    ("create /ann private auth::cdrwa", "Created /ann"),
    ("getAcl /ann", f"'digest,'ann:{ANN}\n: cdrwa"),
    ("setAcl -v 3 /ann world:anyone:r", "version No is not valid : /ann"),
    ("setAcl /ann nonsense:x:r", "Acl is not valid : /ann"),
    ("create /notice text", "Created /notice"),
    ("setAcl -v 0 /notice world:anyone:r", ""),
    ("getAcl -s /notice", "'world,'anyone\n: r\n" + stat(aclVersion=1, dataLength=4)),
    ("set /notice other", "Insufficient permission : /notice"),
    ("create /notice/child", "Insufficient permission : /notice/child"),
    ("create /near here ip:127.0.0.0/8:r", "Created /near"),
    ("get /near", "here"),
    ("create /far there ip:127.9.9.9:r", "Created /far"),
    ("get /far", ".*(NoAuth for|Insufficient permission :) /far"),
]
QUOTAS: Dialogue = [
    ("create /soft", "Created /soft"),
    ("setquota -n 1 /soft", ""),
    ("create /soft/a 12345", "Created /soft/a"),
    ("listquota /soft", quota("/soft", "count=1,bytes=-1.*", "count=2,bytes=5")),
    ("create /hard", "Created /hard"),
    ("setquota -N 2 /hard", ""),
    ("create /hard/a abc", "Created /hard/a"),
    ("create /hard/b", "Quota has exceeded : /hard/b"),
    ("listquota /hard", quota("/hard", ".*countHardLimit=2", "count=2,bytes=3")),
    ("delquota /hard", ""),
    ("create /hard/b", "Created /hard/b"),
    ("create /small", "Created /small"),
    ("setquota -B 4 /small", ""),
    ("set /small 1234", ""),
    ("set /small 12345", "Quota has exceeded : /small"),
]
WATCHES: Dialogue = [
    ("stat -w /w", "Node does not exist: /w"),
    ("create /w 0", "Created /w", "NodeCreated /w"),
    ("get -w /w", "0"),
    ("set /w 1", "", "NodeDataChanged /w"),
    ("set /w 2", ""),
    ("ls -w /w", r"\[]"),
    ("create /w/a", "Created /w/a", "NodeChildrenChanged /w"),
    ("addWatch -m PERSISTENT /w", ""),
    ("set /w 3", "", "NodeDataChanged /w"),
    ("create /w/b", "Created /w/b", "NodeChildrenChanged /w"),
    ("set /w/b 1", ""),
    ("removewatches /w -a", "", "PersistentWatchRemoved /w"),
    ("removewatches /w -a", "KeeperErrorCode = No such watcher for /w"),
    ("addWatch -m PERSISTENT_RECURSIVE /w", ""),
    ("create /w/a/deep", "Created /w/a/deep", "NodeCreated /w/a/deep"),
    ("set /w/a/deep 1", "", "NodeDataChanged /w/a/deep"),
    ("delete /w/a/deep", "", "NodeDeleted /w/a/deep"),
]
MEMBERS: Dialogue = [
    (
        "config",
        r"(server\.[123]=127.0.0.1:\d+:\d+:participant;127.0.0.1:\d+\n){3}version=[0-9a-f]+",
    ),
    ("config -c", r"[0-9a-f]+ (127.0.0.1:\d+,?){3}"),
    ("reconfig -remove 3", "KeeperErrorCode = Reconfig is disabled"),
]
STRANGER: Dialogue = [
    ("sync /", "Sync is OK"),
    ("get /ann", ".*(NoAuth for|Insufficient permission :) /ann"),
    ("addauth digest ann:wrong", ""),
    ("set /ann mine", "Insufficient permission : /ann"),
    ("addauth digest ann:secret", ""),
    ("get /ann", "private"),
]
DIALOGUE = NODES + ACCESS + QUOTAS + WATCHES + MEMBERS
# What a member answers while one session is connected to it, owns /mine and watches it.
WORDS = {
    "ruok": [r"\Aimok\Z"],
    "isro": [r"\Arw\Z"],
    "srvr": [
        r"\AZookeeper version: 3\.\d+\.\d+.*\nLatency min/avg/max: \d+/[\d.]+/\d+\n"
        r"Received: \d+\nSent: \d+\nConnections: \d+\nOutstanding: \d+\n"
        f"Zxid: {HEX}\nMode: leader\nNode count: \\d+\n"
    ],
    "stat": [
        r"^Clients:\n /127.0.0.1:\d+\[\d]\(queued=\d+,recved=\d+,sent=\d+\)",
        "^Mode: leader$",
    ],
    "conf": [
        "^clientPort={port}$",
        "^serverId={id}$",
        "^tickTime=2000$",
        "^maxSessionTimeout=40000$",
    ],
    "envi": [r"\AEnvironment:$", r"^zookeeper.version=3\.\d+\.\d+"],
    "cons": ["sid={session},.*to=30000,"],
    "dump": [r"^Sessions with Ephemerals \(1\):\n{session}:\n\t/mine$"],
    "wchs": ["^1 connections watching 1 paths\nTotal watches:1$"],
    "wchc": ["^{session}\n\t/mine$"],
    "wchp": ["^/mine\n\t{session}$"],
    "dirs": [r"^datadir_size: \d+\nlogdir_size: \d+$"],
    "mntr": [
        "^zk_server_state\tleader$",
        "^zk_synced_followers\t2$",
        "^zk_ephemerals_count\t1$",
        "^zk_watch_count\t1$",
        r"^zk_znode_count\t\d+$",
        r"^zk_avg_latency\t[\d.]+$",
    ],
}
