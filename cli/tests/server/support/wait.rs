//! Waiting, always with a bound.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// Several elections long. On a slow machine it proves less, but cannot fail wrongly.
const A_WHILE: Duration = Duration::from_millis(1500);
const POLL: Duration = Duration::from_millis(20);

pub async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    in_time(what, async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => sleep(POLL).await,
            }
        }
    })
    .await
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}

/// Repeats `check`, to show that something does not happen.
pub async fn for_a_while(mut check: impl AsyncFnMut()) {
    let end = Instant::now() + A_WHILE;
    loop {
        check().await;
        if Instant::now() > end {
            return;
        }
        sleep(POLL).await;
    }
}
