//! The protocol's numbers.

use super::Malformed;

/// Declares an enumeration that is an `int` on the wire.
macro_rules! wire_enum {
    ($(#[$meta:meta])* $name:ident { $($variant:ident = $value:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        pub enum $name { $($variant = $value,)* }

        impl TryFrom<i32> for $name {
            type Error = Malformed;

            fn try_from(value: i32) -> Result<Self, Malformed> {
                match value {
                    $($value => Ok(Self::$variant),)*
                    _ => Err(Malformed),
                }
            }
        }
    };
}

wire_enum! {
    /// The requests that a client may send.
    OpCode {
        Create = 1,
        Delete = 2,
        Exists = 3,
        GetData = 4,
        SetData = 5,
        GetAcl = 6,
        SetAcl = 7,
        GetChildren = 8,
        Sync = 9,
        Ping = 11,
        GetChildren2 = 12,
        Check = 13,
        Multi = 14,
        Create2 = 15,
        Reconfig = 16,
        CheckWatches = 17,
        RemoveWatches = 18,
        CreateContainer = 19,
        CreateTtl = 21,
        MultiRead = 22,
        Auth = 100,
        SetWatches = 101,
        Sasl = 102,
        GetEphemerals = 103,
        GetAllChildrenNumber = 104,
        SetWatches2 = 105,
        AddWatch = 106,
        WhoAmI = 107,
        CloseSession = -11,
    }
}

wire_enum! {
    /// Why a request was refused. Clients map these through fixed tables, so none may be invented.
    ErrorCode {
        RuntimeInconsistency = -2,
        ConnectionLoss = -4,
        Marshalling = -5,
        Unimplemented = -6,
        BadArguments = -8,
        NewConfigNoQuorum = -13,
        ReconfigInProgress = -14,
        NoNode = -101,
        NoAuth = -102,
        BadVersion = -103,
        NoChildrenForEphemerals = -108,
        NodeExists = -110,
        NotEmpty = -111,
        SessionExpired = -112,
        InvalidAcl = -114,
        AuthFailed = -115,
        NotReadOnly = -119,
        EphemeralOnLocalSession = -120,
        NoWatcher = -121,
        ReconfigDisabled = -123,
        AuthRequired = -124,
        QuotaExceeded = -125,
    }
}

wire_enum! {
    /// The `flags` of a create.
    CreateMode {
        Persistent = 0,
        Ephemeral = 1,
        PersistentSequential = 2,
        EphemeralSequential = 3,
        Container = 4,
        Ttl = 5,
        TtlSequential = 6,
    }
}

wire_enum! {
    EventKind {
        Created = 1,
        Deleted = 2,
        DataChanged = 3,
        ChildrenChanged = 4,
    }
}

wire_enum! {
    /// What addWatch sets.
    WatchMode {
        Persistent = 0,
        Recursive = 1,
    }
}

wire_enum! {
    /// What checkWatches and removeWatches look for.
    WatchFilter {
        Children = 1,
        Data = 2,
        Any = 3,
        Persistent = 4,
        Recursive = 5,
    }
}
