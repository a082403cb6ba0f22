use foundry_runtime::store::{Store as _, StoreError};
use foundry_runtime::testing::Reply;
use foundry_runtime::{ChatError, ChatErrorKind, ErrorKind, Session, Workflow};

use crate::support::{World, kind, look, store_error, texts};

#[tokio::test]
async fn each_turn_sees_the_turns_before() {
    let world = World::new();
    let (agent, local) = (world.agent("clerk"), Session::new());
    for input in ["one", "two"] {
        agent.run(input).session(&world.session()).await.unwrap();
        agent.run(input).session(&local).await.unwrap();
    }
    for request in &world.client.requests()[2..] {
        assert_eq!(texts(&request.messages), ["one", "one", "two"]);
    }
    let stored = world.session().history().await.unwrap();
    assert_eq!(stored, local.history().await.unwrap());
}

#[tokio::test]
async fn a_session_is_reached_only_through_its_owner() {
    let world = World::new();
    let agent = world.agent("clerk");
    agent.run("mine").session(&world.session()).await.unwrap();
    let other = world.sessions.open("bob", "main").unwrap();
    assert_eq!(other.history().await.unwrap(), []);
    assert_eq!(kind(agent.resume(&other).await), ErrorKind::NothingToResume);
    let missing = StoreError::NoCheckpoint { position: 0 };
    assert_eq!(store_error(other.fork(0, "copy").await), missing);
    other.delete().await.unwrap();
    assert_eq!(world.sessions.list("bob").await.unwrap(), []);
    assert_eq!(world.session().history().await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_bad_owner_or_id_is_refused() {
    let sessions = World::new().sessions;
    for bad in ["", "a\nb", "a\0", "main\u{1f}child", &"x".repeat(257)] {
        let invalid = |part: &str| StoreError::InvalidKey { part: part.into() };
        assert_eq!(store_error(sessions.open(bad, "id")), invalid("owner"));
        assert_eq!(store_error(sessions.open("ada", bad)), invalid("id"));
        assert_eq!(store_error(sessions.list(bad).await), invalid("owner"));
    }
}

#[tokio::test]
async fn a_list_is_newest_first_and_leaves_out_children() {
    let world = World::new();
    for id in ["c", "b", "a"] {
        let session = world.sessions.open("ada", id).unwrap();
        session.inject("hello").await.unwrap();
        session.child("job").unwrap().inject("hi").await.unwrap();
    }
    let listed = world.sessions.list("ada").await.unwrap();
    let ids: Vec<_> = listed.iter().map(|session| &session.id).collect();
    assert_eq!(ids, ["a", "b", "c"]);
}

#[tokio::test]
async fn a_delete_takes_the_children_and_old_handles_see_it() {
    let world = World::new();
    let (agent, old) = (world.agent("clerk"), world.session());
    agent.run("old").session(&old).await.unwrap();
    let grandchild = old.child("a").unwrap().child("b").unwrap();
    grandchild.inject("hello").await.unwrap();

    world.session().delete().await.unwrap();
    assert_eq!(world.store.list("ada").await.unwrap(), []);

    // The new log is exactly as long as the one that the old handle read.
    agent.run("new").session(&world.session()).await.unwrap();
    assert_eq!(texts(&old.history().await.unwrap()), ["new", "new"]);
    old.delete().await.unwrap();
    agent.run("third").session(&old).await.unwrap();
    assert_eq!(texts(&old.history().await.unwrap()), ["third", "third"]);
}

#[tokio::test]
async fn state_and_injected_messages_reach_another_process() {
    let world = World::new();
    let session = world.session();
    session.set_state("clerk", "seen", [1, 2]).await.unwrap();
    session.inject("by the way").await.unwrap();
    let seen = world.session().state("clerk", "seen").await.unwrap();
    assert_eq!(seen, Some([1, 2]));
    assert!(session.state::<String>("clerk", "seen").await.is_err());

    let agent = world.agent("clerk");
    agent.run("one").session(&world.session()).await.unwrap();
    agent.run("two").session(&world.session()).await.unwrap();
    assert_eq!(
        texts(&world.client.requests()[1].messages),
        ["one", "by the way", "by the way", "two"]
    );
}

#[tokio::test]
async fn a_failed_run_goes_on_from_its_last_record() {
    let world = World::new();
    let failure = Reply::error(ChatError::new(ChatErrorKind::Auth, "no key"));
    world.script("second", [look(1), failure]);
    let members = [world.agent("first"), world.agent("second")];
    let workflow = Workflow::sequence("both", members).unwrap();
    let failed = workflow.run("go").session(&world.session()).await;
    assert!(matches!(kind(failed), ErrorKind::Chat(_)));

    for _ in 0..2 {
        let result = workflow.resume(&world.session()).await.unwrap();
        assert_eq!(result.responses(), [("first", "go"), ("second", "look 1")]);
        assert_eq!(world.calls(), ["look 1"]);
        assert_eq!(world.client.requests().len(), 4);
    }
}

#[tokio::test]
async fn a_file_is_stored_once_however_many_nested_workflows_read_it() {
    use foundry_runtime::store::Store as _;
    use foundry_runtime::{Edge, File, Inputs, Message, Node, Step, Workflow};

    let (world, text) = (World::new(), "word ".repeat(1000));
    let size = Step::new("size", |inputs: Inputs| async move {
        Ok(inputs.files().map(File::size).sum::<usize>())
    });
    let inner = Workflow::sequence("inner", [Node::from(world.agent("reader")), size.into()]);
    let graph = Workflow::graph("all", Step::new("list", |_| async { Ok([1, 2]) }))
        .node(Workflow::sequence("outer", [inner.unwrap()]).unwrap())
        .edge(Edge::new("list", "outer").each(Vec::<u8>::clone));
    let file = File::text("long.txt", &text);
    let run = graph
        .build()
        .unwrap()
        .run(Message::user("go").with_file(file.clone()));
    let result = run.session(&world.session()).await.unwrap();
    assert_eq!(result.text(), r#"["5000","5000"]"#);
    for request in world.client.requests() {
        assert_eq!(request.messages[0].files().next(), Some(&file));
    }

    let mut copies = 0;
    let root = world.session().key().unwrap().child_prefix();
    for stored in world.store.list("ada").await.unwrap() {
        let names = stored
            .id
            .strip_prefix(&root)
            .into_iter()
            .flat_map(|rest| rest.split('\u{1f}'));
        let session = names.fold(world.session(), |parent, name| parent.child(name).unwrap());
        let log = world.store.read(session.key().unwrap(), 0).await.unwrap();
        copies += log
            .iter()
            .filter(|record| record.data.contains(&text))
            .count();
    }
    assert_eq!(copies, 1);
}
