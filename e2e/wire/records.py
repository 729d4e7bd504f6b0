"""The fields of each request and reply."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .codes import Op


class Stat(NamedTuple):
    czxid: int
    mzxid: int
    ctime: int
    mtime: int
    version: int
    cversion: int
    aversion: int
    ephemeral_owner: int
    data_length: int
    num_children: int
    pzxid: int


class Acl(NamedTuple):
    perms: int
    scheme: str | None
    id: str | None


@dataclass
class Result:
    """One part of the reply to a multi."""

    op: Op
    err: int
    body: dict[str, Any]


READ, WRITE, CREATE, DELETE, ADMIN, ALL = 1, 2, 4, 8, 16, 31
OPEN_ACL = (Acl(ALL, "world", "anyone"),)

_CREATE = "path:string data:buffer acl:acls flags:int"
_WATCHED_READ = "path:string watch:bool"
_WATCHES = "relative_zxid:long data:strings exist:strings child:strings"
LAYOUTS: dict[Op, tuple[str, str]] = {
    Op.CREATE: (_CREATE, "path:string"),
    Op.CREATE2: (_CREATE, "path:string stat:stat"),
    Op.CREATE_CONTAINER: (_CREATE, "path:string stat:stat"),
    Op.CREATE_TTL: (f"{_CREATE} ttl:long", "path:string stat:stat"),
    Op.DELETE: ("path:string version:int", ""),
    Op.SET_DATA: ("path:string data:buffer version:int", "stat:stat"),
    Op.SET_ACL: ("path:string acl:acls version:int", "stat:stat"),
    Op.CHECK: ("path:string version:int", ""),
    Op.MULTI: ("requests:multi", "results:multi"),
    Op.MULTI_READ: ("requests:multi", "results:multi"),
    Op.EXISTS: (_WATCHED_READ, "stat:stat"),
    Op.GET_DATA: (_WATCHED_READ, "data:buffer stat:stat"),
    Op.GET_CHILDREN: (_WATCHED_READ, "children:strings"),
    Op.GET_CHILDREN2: (_WATCHED_READ, "children:strings stat:stat"),
    Op.GET_ACL: ("path:string", "acl:acls stat:stat"),
    Op.GET_EPHEMERALS: ("prefix:string", "ephemerals:strings"),
    Op.GET_ALL_CHILDREN_NUMBER: ("path:string", "number:int"),
    Op.SYNC: ("path:string", "path:string"),
    Op.ADD_WATCH: ("path:string mode:int", "err:int"),
    Op.CHECK_WATCHES: ("path:string type:int", ""),
    Op.REMOVE_WATCHES: ("path:string type:int", ""),
    Op.SET_WATCHES: (_WATCHES, ""),
    Op.SET_WATCHES2: (f"{_WATCHES} persistent:strings recursive:strings", ""),
    Op.ADD_AUTH: ("type:int scheme:string auth:buffer", ""),
    Op.SASL: ("token:buffer", "token:buffer"),
    Op.WHO_AM_I: ("", "identities:identities"),
    Op.RECONFIG: (
        "joining:string leaving:string members:string config_id:long",
        "data:buffer stat:stat",
    ),
    Op.PING: ("", ""),
    Op.CLOSE_SESSION: ("", ""),
    Op.ERROR: ("", "err:int"),
}


def fields(layout: str) -> Iterator[tuple[str, str]]:
    for field in layout.split():
        name, kind = field.split(":")
        yield name, kind
