//! Lays out the tree at the start, and reads it from each member at the end.

use std::io;
use std::time::Duration;

use paddock_server::wire::{CreateMode, OpCode};
use tokio::time::{sleep, timeout};

use super::line::{Line, Reply};
use super::{EPHEMERALS, Post, QUEUE, register_path, sequence_number};
use crate::history::{Audit, REGISTERS};

pub async fn set_up(post: &Post) {
    let paths: Vec<_> =
        (0..REGISTERS).map(register_path).chain([QUEUE, EPHEMERALS].map(String::from)).collect();
    insist(post, 0, paths.len(), |line| {
        paths.iter().for_each(|path| line.create(1, path, CreateMode::Persistent))
    })
    .await;
}

pub async fn audit(post: &Post, member: usize) -> Audit {
    let replies = insist(post, member, 3 + REGISTERS, |line| {
        line.read(1, OpCode::Sync, "/", false);
        line.read(1, OpCode::GetChildren, QUEUE, false);
        line.read(1, OpCode::GetChildren, EPHEMERALS, false);
        (0..REGISTERS)
            .for_each(|register| line.read(1, OpCode::GetData, &register_path(register), false));
    })
    .await;
    assert!(replies.iter().all(|reply| reply.error == 0), "an acknowledged node is lost");
    let mut queue = replies[1].names();
    queue.sort_by_key(|name| sequence_number(name));
    Audit {
        queue,
        ephemerals: replies[2].names(),
        registers: replies[3..].iter().map(Reply::value).collect(),
    }
}

/// Sends requests in a new session, again and again until all are answered.
async fn insist(post: &Post, member: usize, count: usize, send: impl Fn(&mut Line)) -> Vec<Reply> {
    loop {
        let attempt = async {
            let (mut line, _) = Line::open(post, member, None, 0).await?;
            send(&mut line);
            line.flush().await?;
            let mut replies = Vec::new();
            while replies.len() < count {
                replies.push(line.reply().await?);
            }
            io::Result::Ok(replies)
        };
        if let Ok(Ok(replies)) = timeout(Duration::from_secs(2), attempt).await {
            return replies;
        }
        sleep(Duration::from_millis(20)).await;
    }
}
