//! Streaming a snapshot to a member that the log no longer reaches back to.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::{SinkExt, TryStreamExt};
use tokio::sync::mpsc;

use super::link::Answering;
use super::messages::{Request, Response, SnapshotOffer};
use super::{Peers, accepted, within};
use crate::host::Thread;
use crate::quorum::raft::{NodeId, Snapshot, SnapshotData, Vote};
use crate::quorum::{Quorum, formats};
use crate::storage::{Loaded, Need, SnapshotFile, StorageError};
use crate::wire::Malformed;

const PIECE_BYTES: u64 = 256 << 10;
const PIECES_BUFFERED: usize = 8;
const STALL_TIME_MAX: Duration = Duration::from_secs(30);
/// The slowest that a healthy member is taken to load a snapshot.
const LOAD_BYTES_PER_SECOND: u64 = 5 << 20;

/// Returns the receiver's vote, once it has installed the snapshot or refused it for that vote.
/// The error is of kind `InvalidData` if the snapshot has arrived damaged.
pub async fn send_snapshot(
    peers: &Peers,
    target: NodeId,
    vote: Vote,
    snapshot: SnapshotFile,
) -> io::Result<Vote> {
    let mut link = peers.new_link(target).await?;
    let size = snapshot.file.size()?;
    tracing::info!(member = target.member, bytes = size, "sending a snapshot");
    link.feed(Request::Snapshot(SnapshotOffer { vote: vote.into(), size })).await?;
    for offset in (0..size).step_by(PIECE_BYTES as usize) {
        let mut piece = vec![0; PIECE_BYTES.min(size - offset) as usize];
        snapshot.file.read_at(offset, &mut piece)?;
        within(STALL_TIME_MAX, link.send(Request::SnapshotPiece(piece.into()))).await?;
        tokio::task::yield_now().await;
    }
    let load_time = STALL_TIME_MAX + Duration::from_secs(size / LOAD_BYTES_PER_SECOND);
    match accepted(within(load_time, link.try_next()).await?)? {
        Response::Installed(vote) => Ok(vote.into()),
        Response::Damaged(()) => Err(io::Error::new(io::ErrorKind::InvalidData, "it is damaged")),
        _ => Err(Malformed.into()),
    }
}

pub(super) async fn receive_snapshot(
    quorum: &Quorum,
    mut link: Answering,
    offer: SnapshotOffer,
) -> io::Result<()> {
    quorum.require_room()?;
    let host = &quorum.local.host;
    let (snapshots, name, seed) =
        (quorum.local.shelf.snapshots.clone(), host.random(), host.random());
    let (pieces, mut to_write) = mpsc::channel::<Bytes>(PIECES_BUFFERED);
    let storing = host.run(Thread::Background, async move {
        let mut file = snapshots.receive(name)?;
        while let Some(piece) = to_write.recv().await {
            file.append(&piece).await?;
        }
        Ok::<_, StorageError>((file.finish(seed).await?, file))
    });

    let mut received = 0;
    while received < offer.size {
        let Some(Request::SnapshotPiece(piece)) = within(STALL_TIME_MAX, link.try_next()).await?
        else {
            return Err(Malformed.into());
        };
        received += piece.len() as u64;
        if pieces.send(piece).await.is_err() {
            break;
        }
    }
    drop(pieces);
    let stored = storing.await;
    let (Loaded { snapshot, state }, file) = match stored
        .inspect_err(|error| tracing::warn!(%error, "cannot store the leader's snapshot"))
    {
        Ok(stored) => stored,
        Err(StorageError::Damaged { .. }) => return link.send(Response::Damaged(())).await,
        // The leader sends it again as soon as the link ends.
        Err(error) => {
            return quorum.local.room.shortage(Need::LeadersSnapshot).wait_out(error.into()).await;
        }
    };

    let meta = formats::decode_label(snapshot.label.clone())?;
    let snapshot = Snapshot {
        meta,
        snapshot: SnapshotData { snapshot, arrived: Some(Box::new((file, state))) },
    };
    let response = quorum
        .raft
        .install_full_snapshot(offer.vote.into(), snapshot)
        .await
        .map_err(io::Error::other)?;
    link.send(Response::Installed(response.vote.into())).await
}
