"""The paths and identities that programs are made from, good and bad."""

from .setup import digest

NAMES = ("a", "a", "a", "b", "b", "ab", "é", "名前", "x y", "..c")
# Containers get names of their own, so that none ever becomes empty and due for reaping:
# nothing is created under BARE, and BOX is created together with a PIN that is never deleted.
BARE, BOX, PIN = "bare", "box", "pin"
BAD_PATHS = (
    "t",
    "t/a",
    "//t",
    "/t/",
    "/t//a",
    "/t/a/",
    "/t/.",
    "/t/..",
    "/t/./a",
    "/t/a/../b",
    "/t/a\0",
    "/t/\x01",
    "/t/\x7f",
    "/t/\x9f",
    "/t/\uf8ff",
    "/t/\ufff0",
    "/t/\U0001f40e",
)
USERS = ("ann:one", "bob:two", "ann:other")
GOOD_IDS = (
    *[("world", "anyone")] * 3,
    *[("digest", digest(user)) for user in USERS],
    ("auth", ""),
    ("auth", ""),
    ("ip", "127.0.0.1"),
    ("ip", "127.0.0.0/8"),
    ("ip", "127.0.0.2/31"),
    ("ip", "::1"),
)
BAD_IDS = (
    ("world", "someone"),
    ("digest", "ann"),
    ("digest", "a:b:c"),
    ("ip", "127.0.0"),
    ("ip", "127.0.0.1/33"),
    ("nonesuch", "x"),
)
