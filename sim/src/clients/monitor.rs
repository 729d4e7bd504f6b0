use std::time::Duration;

use paddock_admin_api::STATUS_PATH;
use tokio::time::{sleep, timeout};

use super::Post;

const INTERVAL: Duration = Duration::from_millis(200);

/// Keeps asking one member for its status, as the operator does.
pub async fn monitor(post: Post, member: usize) {
    let request = format!("GET {STATUS_PATH} HTTP/1.0\r\n\r\n");
    loop {
        let answer = timeout(INTERVAL, post.ask_admin_port(member, &request)).await;
        let status = answer.ok().flatten().and_then(Result::ok);
        post.history.lock().note_status(member as u64, status);
        sleep(INTERVAL).await;
    }
}
