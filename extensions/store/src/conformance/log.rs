//! The rules about records and sessions.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foundry_runtime::Sessions;
use foundry_runtime::store::{SessionInfo, SessionKey, Store, StoreError};
use futures_util::future::{join, join_all};

use super::{Outcome, Subject, abandon, conflicts, same, winners};

/// How far the store's clock may be from ours.
const CLOCK_SKEW: Duration = Duration::from_secs(600);

/// Each record as `position:data`.
async fn read(store: &dyn Store, key: &SessionKey, from: u64) -> Result<Vec<String>, StoreError> {
    let records = store.read(key, from).await?.into_iter();
    Ok(records
        .map(|record| format!("{}:{}", record.position, record.data))
        .collect())
}

async fn write(store: &dyn Store, key: &SessionKey, records: &[&str]) -> Outcome {
    for (position, data) in (0..).zip(records) {
        store.append(key, position, data).await?;
    }
    Ok(())
}

fn ids(sessions: Vec<SessionInfo>) -> Vec<String> {
    let mut ids: Vec<_> = sessions.into_iter().map(|session| session.id).collect();
    ids.sort();
    ids
}

const NONE: [&str; 0] = [];

pub(super) async fn an_unknown_session_is_empty(s: &Subject) -> Outcome {
    let key = s.key("unknown")?;
    same("a read", read(&*s.store, &key, 0).await?, NONE)?;
    s.store.delete(&key).await?;
    same("a list", ids(s.store.list(&s.owner).await?), NONE)
}

pub(super) async fn records_are_read_in_order_from_any_position(s: &Subject) -> Outcome {
    let (key, mut all) = (s.key("ordered")?, Vec::new());
    for position in 0..12 {
        let data = format!("record {position}");
        s.either(all.len()).append(&key, position, &data).await?;
        all.push(format!("{position}:{data}"));
    }
    for (from, skipped) in [(0, 0), (9, 9), (11, 11), (12, 12), (u64::MAX, 12)] {
        let seen = read(&*s.peer, &key, from).await?;
        same(&format!("a read from {from}"), seen, &all[skipped..])?;
    }
    Ok(())
}

pub(super) async fn only_the_next_position_can_be_written(s: &Subject) -> Outcome {
    let key = s.key("positions")?;
    conflicts("a first append at 1", s.store.append(&key, 1, "x").await)?;
    conflicts("a first prune at 1", s.store.prune(&key, 1, "x").await)?;
    same("a list", ids(s.store.list(&s.owner).await?), NONE)?;
    write(&*s.store, &key, &["a", "b"]).await?;
    for at in [0, 1, 3, u64::MAX] {
        let appended = s.peer.append(&key, at, "x").await;
        conflicts(&format!("an append at {at} of 2"), appended)?;
        let pruned = s.peer.prune(&key, at, "x").await;
        conflicts(&format!("a prune at {at} of 2"), pruned)?;
    }
    same("a read", read(&*s.store, &key, 0).await?, ["0:a", "1:b"])
}

pub(super) async fn one_of_many_writers_gets_a_position(s: &Subject) -> Outcome {
    let key = s.key("contended")?;
    let texts: Vec<_> = (0..8).map(|writer| format!("writer {writer}")).collect();
    for position in 0..10 {
        let attempts = texts.iter().enumerate();
        let attempts = attempts.map(|(turn, text)| s.either(turn).append(&key, position, text));
        let won = winners(&join_all(attempts).await)?;
        same("counting the writers that succeeded", won.len(), 1)?;
        let wanted = [format!("{position}:{}", texts[won[0]])];
        same("a read", read(&*s.store, &key, position).await?, wanted)?;
    }
    Ok(())
}

pub(super) async fn text_is_kept_exactly(s: &Subject) -> Outcome {
    let (key, large) = (s.key("text")?, "0123456789abcdé".repeat(1 << 17));
    let texts = [
        "",
        " \u{feff}spaces\r\n ",
        "e\u{301} é 日本語 🦀 \u{202e}",
        r#"{"b": 1.0, "a": "\u0000", "a": 2}"#,
        r"'); -- \ %_ $1 ?",
        "007",
        &large,
    ];
    write(&*s.store, &key, &texts).await?;
    let records = s.peer.read(&key, 0).await?;
    same("counting the records", records.len(), texts.len())?;
    let changed = records.iter().zip(texts).find(|(r, text)| r.data != *text);
    let changed = changed.map(|(record, _)| record.position);
    same("looking for a changed record", changed, None)
}

pub(super) async fn keys_are_compared_exactly(s: &Subject) -> Outcome {
    let longest = "é".repeat(128);
    let ids = [
        "a", "A", "a ", "%", "_", "1", "01", "é", "e\u{301}", "e", "../a", "'\"\\", &longest,
    ];
    let mut keys = vec![SessionKey::new(s.other_owner(), "a")?];
    for id in ids {
        keys.push(s.key(id)?);
    }
    for key in &keys {
        s.store.append(key, 0, &format!("{key:?}")).await?;
    }
    for key in &keys {
        let wanted = [format!("0:{key:?}")];
        same("a read", read(&*s.peer, key, 0).await?, wanted)?;
        s.store.delete(key).await?;
    }
    Ok(())
}

pub(super) async fn a_prune_leaves_only_its_snapshot(s: &Subject) -> Outcome {
    let (key, other) = (s.key("pruned")?, s.key("other")?);
    write(&*s.store, &key, &["a", "b"]).await?;
    s.store.prune(&other, 0, "first").await?;
    s.store.prune(&key, 2, "snapshot").await?;
    conflicts("an append at 0", s.peer.append(&key, 0, "x").await)?;
    conflicts("an append at 1", s.peer.append(&key, 1, "x").await)?;
    s.peer.append(&key, 3, "c").await?;
    let wanted = ["2:snapshot", "3:c"];
    same("a read from 0", read(&*s.peer, &key, 0).await?, wanted)?;
    same("a read from 1", read(&*s.peer, &key, 1).await?, wanted)?;
    let untouched = read(&*s.peer, &other, 0).await?;
    same("reading another session", untouched, ["0:first"])
}

pub(super) async fn a_reader_never_sees_half_a_prune(s: &Subject) -> Outcome {
    let key = s.key("pruning")?;
    s.store.append(&key, 0, "x").await?;
    for position in 1..20 {
        let reads = join_all((0..4).map(|_| s.peer.read(&key, 0)));
        let (pruned, reads) = join(s.store.prune(&key, position, "x"), reads).await;
        pruned?;
        for records in reads {
            same("counting the records during a prune", records?.len(), 1)?;
        }
    }
    Ok(())
}

pub(super) async fn a_list_has_the_sessions_of_one_owner(s: &Subject) -> Outcome {
    let (a, foreign) = (s.key("a")?, SessionKey::new(s.other_owner(), "c")?);
    for key in [&a, &s.key("b")?, &foreign] {
        s.store.append(key, 0, "x").await?;
    }
    same("a list", ids(s.peer.list(&s.owner).await?), ["a", "b"])?;
    // Long enough for a clock that counts milliseconds.
    tokio::time::sleep(Duration::from_millis(20)).await;
    s.store.append(&a, 1, "x").await?;
    let mut sessions = s.peer.list(&s.owner).await?;
    sessions.sort_by_key(|session| (session.updated_at, session.id.clone()));
    let order: Vec<_> = sessions.iter().map(|session| &session.id).collect();
    same("sorting by the last write", order, ["b", "a"])?;
    let recent = SystemTime::now() - CLOCK_SKEW..SystemTime::now() + CLOCK_SKEW;
    let stray = sessions.iter().find(|s| !recent.contains(&s.updated_at));
    same("looking for a time that is not recent", stray, None)
}

pub(super) async fn a_deleted_session_starts_again(s: &Subject) -> Outcome {
    let (key, kept) = (s.key("a")?, s.key("ab")?);
    write(&*s.store, &kept, &["kept"]).await?;
    write(&*s.store, &key, &["old", "old"]).await?;
    s.peer.delete(&key).await?;
    same("a list", ids(s.store.list(&s.owner).await?), ["ab"])?;
    conflicts(
        "going on after a delete",
        s.store.append(&key, 2, "x").await,
    )?;
    s.store.append(&key, 0, "new").await?;
    same("a read", read(&*s.peer, &key, 0).await?, ["0:new"])?;
    same("a read", read(&*s.peer, &kept, 0).await?, ["0:kept"])
}

pub(super) async fn children_are_found_and_deleted_with_their_parent(s: &Subject) -> Outcome {
    let sessions = Sessions::new(Arc::clone(&s.store));
    let parent = sessions.open(&s.owner, "a%")?;
    let child = parent.child("🦀")?;
    let grandchild = child.child(&"n".repeat(256))?;
    let stranger = sessions.open(&s.owner, "a% ")?;
    let cousin = sessions.open(&s.owner, "ab")?;
    let nephew = cousin.child("🦀")?;
    for session in [&parent, &child, &grandchild, &stranger, &cousin, &nephew] {
        session.inject("hello").await?;
    }
    let id = |session: &foundry_runtime::Session| session.key().map(|key| key.id().to_owned());
    let wanted: Vec<_> = [&child, &grandchild].into_iter().filter_map(id).collect();
    let children = ids(s.peer.list_children(&s.key("a%")?).await?);
    same("listing the children", children, wanted)?;
    parent.delete().await?;
    let left = [&stranger, &cousin, &nephew].into_iter().filter_map(id);
    let listed = ids(s.peer.list(&s.owner).await?);
    same("a list", listed, Vec::from_iter(left))
}

pub(super) async fn an_abandoned_write_is_whole_or_absent(s: &Subject) -> Outcome {
    let data = "x".repeat(1 << 16);
    for polls in 0..8 {
        let key = s.key(&format!("abandoned-{polls}"))?;
        s.store.append(&key, 0, "first").await?;
        abandon(s.store.prune(&key, 1, &data), polls).await;
        // The write may still be on its way. This settles it.
        let wanted = match s.store.append(&key, 1, "y").await {
            Ok(()) => vec![(0, "first".len()), (1, 1)],
            Err(StoreError::Conflict) => vec![(1, data.len())],
            Err(other) => return Err(other.into()),
        };
        let records = s.peer.read(&key, 0).await?;
        let sizes = records.iter().map(|r| (r.position, r.data.len()));
        same("measuring the records", Vec::from_iter(sizes), wanted)?;
    }
    Ok(())
}
