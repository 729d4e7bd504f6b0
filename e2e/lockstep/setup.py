"""What every program may take for granted about the servers."""

import base64
import hashlib

from wire import Op, Request


def digest(credentials: str) -> str:
    hashed = base64.b64encode(hashlib.sha1(credentials.encode()).digest()).decode()
    return f"{credentials.split(':')[0]}:{hashed}"


ROOT = "/t"
QUOTA_ROOT = f"/zookeeper/quota{ROOT}"
SUPERUSER = "super:differential"
BECOME_SUPERUSER = Request(Op.ADD_AUTH, 0, "digest", SUPERUSER.encode())
SETTINGS = {
    "extendedTypesEnabled": "true",
    "enforceQuota": "true",
    "minSessionTimeout": "60000",
    "maxSessionTimeout": "120000",
    "DigestAuthenticationProvider.superDigest": digest(SUPERUSER),
}
ASKED_TIMEOUTS_MS = (1, 90_000, 10**6)  # per session: below, within and above the limits
SESSIONS = range(len(ASKED_TIMEOUTS_MS))
