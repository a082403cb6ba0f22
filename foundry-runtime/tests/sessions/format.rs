//! What the log holds, and what happens when it is not as written.

use foundry_runtime::store::StoreError;
use foundry_runtime::{Inputs, Step, Workflow};
use serde_json::{Value, json};

use crate::support::{World, refund, store_error, texts};

/// Writes a record as docs/stored-format.md says.
fn seal(position: usize, mut record: Value) -> String {
    record.as_object_mut().unwrap().remove("crc32");
    let mut body = record.to_string();
    body.pop();
    let mut hasher = crc32fast::Hasher::new_with_initial(position as u32);
    hasher.update(body.as_bytes());
    format!(r#"{body},"crc32":"{:08x}"}}"#, hasher.finalize())
}

async fn paused_log(world: &World) -> Vec<String> {
    world.script("clerk", [refund(1)]);
    let run = world.agent("clerk").run("go");
    run.session(&world.session()).await.unwrap();
    world.approve_all().await;
    world.log().await
}

async fn damaged_at(world: &World) -> u64 {
    match store_error(world.session().history().await) {
        StoreError::Damaged { position, .. } => position,
        other => panic!("{other}"),
    }
}

#[tokio::test]
async fn any_flipped_bit_is_found() {
    let world = World::new();
    let mut log = paused_log(&world).await;
    let last = log.pop().unwrap();
    for (index, bit) in (0..last.len()).flat_map(|index| (0..7).map(move |bit| (index, bit))) {
        let mut bytes = last.clone().into_bytes();
        bytes[index] ^= 1 << bit;
        let flipped = [String::from_utf8(bytes).unwrap()];
        world.replace_log(&[&log[..], &flipped].concat()).await;
        assert_eq!(damaged_at(&world).await, 3, "{flipped:?}");
    }
}

#[tokio::test]
async fn a_record_that_is_cut_short_or_out_of_place_is_damaged() {
    let world = World::new();
    let log = paused_log(&world).await;
    let mut swapped = log.clone();
    swapped.swap(1, 2);
    world.replace_log(&swapped).await;
    assert_eq!(damaged_at(&world).await, 1);

    let sealed = |record| seal(1, json!({ "version": 1, "at": 0, "record": record }));
    let unasked = json!({ "answered": { "answers": [{ "id": "x", "approved": true }] } });
    for bad in [
        log[1][..40].to_owned(),
        "é".repeat(20),
        String::new(),
        sealed(json!({ "unknown": {} })),
        sealed(unasked),
    ] {
        world.replace_log(&[log[0].clone(), bad]).await;
        assert_eq!(damaged_at(&world).await, 1);
    }
}

#[tokio::test]
async fn a_newer_record_is_refused_and_left_alone() {
    let world = World::new();
    let mut log = paused_log(&world).await;
    log.push(seal(4, json!({ "version": 3, "anything": [] })));
    world.replace_log(&log).await;
    let newer = StoreError::NewerVersion {
        found: 3,
        supported: 2,
    };
    let (agent, session) = (world.agent("clerk"), world.session());
    assert_eq!(store_error(agent.resume(&session).await), newer);
    assert_eq!(store_error(agent.run("hi").session(&session).await), newer);
    assert_eq!(store_error(session.prune().await), newer);
    assert_eq!(world.log().await, log);
}

/// Adds a field to every object that is a struct, and not an enum's tag or a user's data.
fn add_fields(value: &mut Value, is_struct: bool) {
    const ENUMS: &[&str] = &["record", "change", "parts", "subject", "phase"];
    const MAPS: &[&str] = &["tasks", "values", "carried", "original_values"];
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| add_fields(item, is_struct)),
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                let name = name.as_str();
                if !["arguments", "schema"].contains(&name) {
                    add_fields(field, !ENUMS.contains(&name) && !MAPS.contains(&name));
                }
            }
            let is_range = fields.contains_key("start");
            if is_struct && !is_range {
                fields.insert("added_later".into(), json!([1]));
            }
        }
        _ => {}
    }
}

#[tokio::test]
async fn fields_that_a_later_release_adds_are_ignored() {
    for snapshot in [false, true] {
        let world = World::new();
        let mut log = paused_log(&world).await;
        if snapshot {
            world.session().prune().await.unwrap();
            log = world.log().await;
        }
        for (position, data) in log.iter_mut().enumerate() {
            let mut record = serde_json::from_str(data).unwrap();
            add_fields(&mut record, true);
            *data = seal(position, record);
        }
        world.replace_log(&log).await;
        if snapshot {
            world.approve_all().await;
        }
        let result = world.agent("clerk").resume(&world.session()).await;
        assert_eq!(result.unwrap().text(), "refund 1");
    }
}

#[tokio::test]
async fn a_large_text_is_stored_once_however_many_records_hold_it() {
    let world = World::new();
    let large = format!("MARK{}", "\"quoted\\\" é\0\n".repeat(500));
    let copies = async || world.log().await.concat().matches("MARK").count();
    let pass = |name| Step::new(name, |i: Inputs| async move { Ok(i.input().to_owned()) });
    let workflow = Workflow::sequence("relay", ["a", "b", "c"].map(pass)).unwrap();
    let kept = world.session();
    for prune in [false, true, false] {
        workflow.run(&large).session(&kept).await.unwrap();
        if prune {
            world.session().prune().await.unwrap();
        }
        world
            .session()
            .set_state("a/~b", "c", json!({ "~0/": [&large] }))
            .await
            .unwrap();
        assert_eq!(copies().await, 1);
    }
    let session = world.session();
    assert_eq!(
        texts(&session.history().await.unwrap()),
        [large.as_str(); 6]
    );
    let state = session.state("a/~b", "c").await.unwrap();
    assert_eq!(state, Some(json!({ "~0/": [large] })));
}

#[tokio::test]
async fn a_turn_adds_the_same_to_the_log_however_long_that_is() {
    let world = World::new();
    let (agent, session, mut sizes) = (world.agent("clerk"), world.session(), Vec::new());
    for _ in 0..50 {
        agent.run("the same words").session(&session).await.unwrap();
        sizes.push(world.log().await.concat().len());
    }
    assert_eq!(sizes[49] - sizes[48], sizes[1] - sizes[0]);
}

#[tokio::test]
async fn numbers_come_back_exactly() {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(5);
    let numbers: Vec<_> = (0..500).map(|_| random.f64() * 1e3).collect();
    world.session().set_state("a", "n", &numbers).await.unwrap();
    assert_eq!(
        world.session().state("a", "n").await.unwrap(),
        Some(numbers)
    );
}

#[tokio::test]
async fn what_could_not_be_read_back_is_never_written() {
    let (world, mut value, mut stored) = (World::new(), json!(0), 0);
    for _ in 0..200 {
        value = json!([value]);
        match world.session().set_state("a", "deep", &value).await {
            Ok(()) => stored += 1,
            refused => assert!(matches!(store_error(refused), StoreError::TooLarge { .. })),
        }
    }
    assert!((120..128).contains(&stored), "{stored}");
    assert_eq!(world.session().checkpoints().await.unwrap().len(), stored);
}
