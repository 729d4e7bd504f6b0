use std::time::Duration;

use paddock_admin_api::{STATUS_PATH, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use super::{ADMIN_PORT, Post};

const INTERVAL: Duration = Duration::from_millis(200);

/// Keeps asking one member for its status, as the operator does.
pub async fn monitor(post: Post, member: usize) {
    loop {
        let status = timeout(INTERVAL, status(&post, member)).await.ok().flatten();
        post.history.lock().note_status(member as u64, status);
        sleep(INTERVAL).await;
    }
}

async fn status(post: &Post, member: usize) -> Option<Status> {
    let mut socket = post.access.connect((post.members[member], ADMIN_PORT).into()).await.ok()?;
    socket.write_all(format!("GET {STATUS_PATH} HTTP/1.0\r\n\r\n").as_bytes()).await.ok()?;
    let mut response = String::new();
    socket.read_to_string(&mut response).await.ok()?;
    serde_json::from_str(response.split_once("\r\n\r\n")?.1).ok()
}
