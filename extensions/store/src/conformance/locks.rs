//! The rules about locks.

use std::time::Duration;

use foundry_runtime::store::{SessionKey, Store, StoreError};
use futures_util::future::{join_all, try_join_all};

use super::{Outcome, Subject, abandon, conflicts, same, winners};

/// Takes and releases the lock, once it is free.
async fn wait_until_free(store: &dyn Store, key: &SessionKey) -> Outcome {
    for _ in 0..2000 {
        match store.lock(key).await {
            Ok(lock) => {
                lock.release().await;
                return Ok(());
            }
            Err(StoreError::Conflict) => tokio::time::sleep(Duration::from_millis(10)).await,
            Err(other) => return Err(other.into()),
        }
    }
    Err("the lock was still held after 20 s".into())
}

pub(super) async fn a_lock_excludes_other_locks_until_it_is_released(s: &Subject) -> Outcome {
    let key = s.key("locked")?;
    for turn in 0..10 {
        let lock = s.either(turn).lock(&key).await?;
        conflicts("a second lock", s.store.lock(&key).await)?;
        conflicts("the peer's second lock", s.peer.lock(&key).await)?;
        for other in [
            s.key("Locked")?,
            SessionKey::new(s.other_owner(), "locked")?,
        ] {
            s.peer.lock(&other).await?.release().await;
        }
        conflicts("a lock after others ended", s.peer.lock(&key).await)?;
        lock.release().await;
    }
    Ok(())
}

pub(super) async fn a_lock_stops_no_write_and_outlasts_a_delete(s: &Subject) -> Outcome {
    let key = s.key("locked")?;
    let lock = s.store.lock(&key).await?;
    same("counting sessions", s.peer.list(&s.owner).await?.len(), 0)?;
    s.peer.append(&key, 0, "x").await?;
    s.peer.prune(&key, 1, "x").await?;
    s.peer.delete(&key).await?;
    conflicts("a lock after the delete", s.peer.lock(&key).await)?;
    lock.release().await;
    Ok(())
}

pub(super) async fn one_of_many_callers_gets_a_lock(s: &Subject) -> Outcome {
    let key = s.key("contended")?;
    for _ in 0..10 {
        let attempts = join_all((0..8).map(|turn| s.either(turn).lock(&key))).await;
        same("counting the holders", winners(&attempts)?.len(), 1)?;
        join_all(attempts.into_iter().flatten().map(|lock| lock.release())).await;
    }
    Ok(())
}

pub(super) async fn a_dropped_lock_ends(s: &Subject) -> Outcome {
    let key = s.key("dropped")?;
    drop(s.store.lock(&key).await?);
    wait_until_free(&*s.peer, &key).await?;
    drop(s.store.lock(&key).await?.release());
    wait_until_free(&*s.peer, &key).await
}

pub(super) async fn an_abandoned_request_leaves_no_lock(s: &Subject) -> Outcome {
    for polls in 0..8 {
        let key = s.key(&format!("abandoned-{polls}"))?;
        abandon(s.store.lock(&key), polls).await;
        wait_until_free(&*s.store, &key).await?;
        wait_until_free(&*s.peer, &key).await?;
    }
    Ok(())
}

pub(super) async fn hundreds_of_locks_are_held_at_once(s: &Subject) -> Outcome {
    let keys: Result<Vec<_>, _> = (0..500).map(|n| s.key(&n.to_string())).collect();
    let keys = keys?;
    let locks = try_join_all(keys.iter().map(|key| s.store.lock(key))).await?;
    let rivals = join_all(keys.iter().map(|key| s.peer.lock(key))).await;
    same("counting second holders", winners(&rivals)?.len(), 0)?;
    // Holding them must leave the store able to work.
    s.store.append(&keys[0], 0, "x").await?;
    join_all(locks.into_iter().map(|lock| lock.release())).await;
    let locks = try_join_all(keys.iter().map(|key| s.peer.lock(key))).await?;
    join_all(locks.into_iter().map(|lock| lock.release())).await;
    Ok(())
}
