//! Keeps this replica's HTTP sessions in step with the others'.

use std::time::Duration;

use mcp_actors::http::Sessions;

use crate::store::db::{Db, Signal};
use crate::store::sessions;

const SWEEP_INTERVAL: Duration = Duration::from_hours(1);
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub(super) async fn follow(shared: Sessions, db: Db, retention: Duration) {
    let mut signals = db.listen(sessions::CHANNEL);
    let mut sweeps = tokio::time::interval(SWEEP_INTERVAL);
    let mut is_behind = false;
    loop {
        let changed = tokio::select! {
            signal = signals.recv() => match signal {
                Some(Signal::Payload(session)) if !is_behind => session.parse().ok(),
                Some(_) => None,
                None => return,
            },
            () = tokio::time::sleep(RETRY_DELAY), if is_behind => None,
            _ = sweeps.tick() => {
                let _next_sweep_tries_again = sessions::forget_older_than(&db, retention).await;
                continue;
            }
        };
        is_behind = shared.refresh(changed).await.is_err();
    }
}
