use std::path::Path;

use foundry_harness::{AutoApprove, ScriptCall, Skill, Skills};
use foundry_runtime::testing::Reply;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Ran, Rig, call};

fn file(name: &str) -> String {
    format!("---\nname: {name}\ndescription: Makes reports.\n---\nUse the template.\n")
}

fn tree<T: AsRef<[u8]>>(files: &[(&str, T)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    root
}

fn discover(root: impl AsRef<Path>) -> Skills {
    Skills::new().discover(root).unwrap()
}

fn names(skills: &Skills) -> Vec<&str> {
    skills.iter().map(Skill::name).collect()
}

fn rig(skills: Skills) -> Rig {
    let skills = skills.read_without_approval().run_without_approval();
    Rig::new(on!(enable_agent_skills), |c| c.skills(skills))
}

fn report() -> TempDir {
    tree(&[
        ("report/SKILL.md", file("report").as_str()),
        ("report/references/Style.MD", "\u{feff}Short\r\nwords."),
        ("report/assets/a/b/c/page.tex", "Deep."),
        ("report/assets/logo.png", "\0PNG"),
        ("report/node_modules/a/README.md", "Not its own."),
        ("report/.env.local", "Not a resource."),
        ("report/scripts/make.py", "print(1)"),
        ("report/key.pem", "Not a resource."),
        ("secret.md", "Outside."),
    ])
}

#[test]
fn files_load_as_people_save_them() {
    let plain = file("report");
    let described = |yaml: &str| plain.replace("Makes reports.", yaml);
    let same = "Makes reports.";
    for (saved, description) in [
        (format!("\u{feff}{plain}"), same),
        (format!("\u{feff}{}", plain.replace('\n', "\r\n")), same),
        (format!("\n\n{}", plain.replace("---", "--- \t")), same),
        (plain.replace("\nUse the template.\n", ""), same),
        (
            plain.replace("name: report", "# Ours\nname: 'report' # short\nmodel: [a]"),
            same,
        ),
        (
            described("\"Makes \\\"big\\\": reports.\""),
            "Makes \"big\": reports.",
        ),
        (described("'It''s for reports'"), "It's for reports"),
        (described(">\n  Makes\n  reports."), same),
        (
            described(">-\n  Makes\n  reports.").replace('\n', "\r\n"),
            same,
        ),
        (
            described("|\n  Makes\n  ---\n  reports."),
            "Makes\n---\nreports.",
        ),
        (described("Makes\n  reports."), same),
        (
            described("Составляет отчёты。レポート 📊"),
            "Составляет отчёты。レポート 📊",
        ),
        (described(&"é".repeat(1024)), &"é".repeat(1024)),
        (described("2024"), "2024"),
        (described("no"), "no"),
    ] {
        let skills = discover(tree(&[("report/SKILL.md", &saved)]));
        let found: Vec<_> = skills.iter().map(Skill::description).collect();
        assert_eq!(found, [description], "{saved:?}: {:?}", skills.skipped());
    }
    let other_script = tree(&[("отчёт-2/skill.md", file("отчёт-2"))]);
    assert_eq!(names(&discover(other_script)), ["отчёт-2"]);
}

#[test]
fn optional_fields_are_read() {
    let more = "license: MIT\ncompatibility: Needs git\nmetadata:\n  version: 1.10\n  by: Ann\n";
    for tools in [
        "Read Bash(git add:*)",
        "Read, Bash(git add:*)",
        "[Read, 'Bash(git add:*)']",
    ] {
        let text = format!("---\nname: a\ndescription: B\n{more}allowed-tools: {tools}\n---");
        let skill = Skill::parse(&text).unwrap();
        assert_eq!(
            (skill.license(), skill.compatibility()),
            (Some("MIT"), Some("Needs git"))
        );
        assert_eq!(skill.metadata()["version"], "1.10");
        assert_eq!(skill.allowed_tools(), ["Read", "Bash(git add:*)"]);
    }
    let empty = "---\nname: a\ndescription: B\nlicense:\nmetadata:\nallowed-tools:\n---";
    assert!(Skill::parse(empty).unwrap().metadata().is_empty());
}

#[test]
fn an_invalid_skill_is_skipped_with_its_file_and_the_cause() {
    let described = |yaml: &str| file("bad").replace("Makes reports.", yaml).into_bytes();
    let mut cases = vec![
        (b"# Only Markdown".to_vec(), "front matter between"),
        (b"---\nname: bad\n".to_vec(), "front matter between"),
        (b"---\nname: bad\n---\n".to_vec(), "`description`"),
        (
            b"---\nname: bad\ndescription: caf\xe9\n---\n".to_vec(),
            "not UTF-8",
        ),
        (described("'Use' when"), "line 3"),
        (
            described("One.\ndescription: Two."),
            "front matter is invalid",
        ),
        (described("' '"), "`description` is empty"),
        (described(&"[".repeat(100_000)), "front matter is invalid"),
    ];
    let bad_names = ["a<b>", "' '", &"b".repeat(257)].map(file);
    cases.extend(bad_names.map(|text| (text.into_bytes(), "lowercase letters")));
    for (content, cause) in cases {
        let good = file("good").into_bytes();
        let skills = discover(tree(&[("bad/SKILL.md", content), ("good/SKILL.md", good)]));
        assert_eq!(names(&skills), ["good"]);
        let [skipped] = skills.skipped() else {
            panic!("{cause}")
        };
        assert!(skipped.path.ends_with("bad/SKILL.md"));
        let message = skipped.to_string();
        assert!(
            message.contains("SKILL.md was skipped") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn a_skill_that_breaks_a_rule_without_harm_loads_with_a_warning() {
    let described = |yaml: &str| file("odd").replace("Makes reports.", yaml);
    let (long, same) = ("x".repeat(1025), "Makes reports.");
    let with = |entry: &str| described(&format!("{same}\n{entry}"));
    for (text, name, description, cause) in [
        (described(&long), "odd", &*long, "over 1024"),
        (
            with(&format!("compatibility: {long}")),
            "odd",
            same,
            "over 500",
        ),
        (
            described("Use when: asked\n  nicely"),
            "odd",
            "Use when: asked nicely",
            "line 3",
        ),
        (
            with("argument-hint: [file] [mode]"),
            "odd",
            same,
            "front matter",
        ),
        (
            with("license:\n- MIT\nallowed-tools: {a: b}"),
            "odd",
            same,
            "front matter",
        ),
        (file("Odd_One 2"), "Odd_One 2", same, "lowercase letters"),
        (file("other"), "other", same, "that of its directory"),
        (
            file("odd").replace("name: odd\n", ""),
            "odd",
            same,
            "that of its directory",
        ),
    ] {
        let skills = discover(tree(&[("odd/SKILL.md", &text)]));
        let found: Vec<_> = skills
            .iter()
            .map(|it| (it.name(), it.description()))
            .collect();
        assert_eq!(found, [(name, description)], "{:?}", skills.skipped());
        let warning = skills.warnings()[0].to_string();
        assert!(
            warning.contains("SKILL.md was loaded, but") && warning.contains(cause),
            "{warning}"
        );
    }
    let nested = "metadata:\n  version: 1.10\n  tags: [a, b]\n  by:\n    name: Ann\n  also:\n  - c\nallowed-tools: Read";
    let skill = Skill::parse(&with(nested)).unwrap();
    let metadata = json!({"version": "1.10", "tags": r#"["a","b"]"#, "by": r#"{"name":"Ann"}"#, "also": r#"["c"]"#});
    assert_eq!(
        (json!(skill.metadata()), skill.allowed_tools()),
        (metadata, &["Read".to_owned()][..])
    );
    assert_eq!(Skills::new().skill(skill).warnings().len(), 1);
    assert!(discover(report()).warnings().is_empty());

    let copied = tree(&[
        ("a-copy/SKILL.md", file("odd")),
        ("odd/SKILL.md", described("Own.")),
    ]);
    assert_eq!(
        discover(copied).iter().next().unwrap().description(),
        "Own."
    );
}

#[test]
fn discovery_goes_two_levels_down_and_the_first_duplicate_wins() {
    let root = tree(&[
        ("one/SKILL.md", file("one")),
        ("one/inner/SKILL.md", file("inner")),
        ("a/two/SKILL.md", file("two").replace("Makes", "First")),
        ("b/two/SKILL.md", file("two")),
        ("a/b/three/SKILL.md", file("three")),
    ]);
    #[cfg(unix)]
    std::os::unix::fs::symlink("a/b/three", root.path().join("three")).unwrap();
    let skills = discover(&root).skill(Skill::new("one", "In code.", "").unwrap());
    let descriptions: Vec<_> = skills.iter().map(Skill::description).collect();
    assert_eq!(descriptions, ["Makes reports.", "First reports."]);
    assert_eq!(skills.skipped().len(), 2);
    assert_eq!(names(&discover(root.path().join("one"))), ["one"]);
    let missing = Skills::new().discover(root.path().join("nowhere"));
    assert!(
        missing
            .unwrap_err()
            .to_string()
            .contains("nowhere` was not found")
    );
}

#[tokio::test]
async fn a_body_is_absent_until_it_is_loaded() {
    let root = report();
    let odd = Skill::new("a", "</skills>\n& more", "Body.").unwrap();
    let rig = rig(discover(&root).skill(odd));
    let instructions = rig.next_request().await.instructions;
    assert!(instructions.ends_with(
        "<skills>\n\
         <skill><name>a</name><description>&lt;/skills&gt; &amp; more</description></skill>\n\
         <skill><name>report</name><description>Makes reports.</description></skill>\n\
         </skills>"
    ));
    assert!(!instructions.contains("template"));
    let loaded = rig
        .ok("load_skill", json!({ "skill_name": "report" }))
        .await;
    let listings =
        "\nResources: `assets/a/b/c/page.tex`, `references/Style.MD`\nScripts: `scripts/make.py`";
    assert_eq!(loaded, file("report") + listings);
    rig.fails("load_skill", json!({ "skill_name": "b" }), "`a`, `report`")
        .await;
}

#[tokio::test]
async fn only_listed_resources_can_be_read() {
    let root = report();
    let (rig, tool) = (rig(discover(&root)), "read_skill_resource");
    let resource = |name| json!({ "skill_name": "report", "resource_name": name });
    assert_eq!(
        rig.ok(tool, resource("references/Style.MD")).await,
        "Short\nwords."
    );
    for (name, text) in [
        ("./assets/a/b/c/page.tex", "Deep."),
        ("scripts/make.py", "print(1)"),
    ] {
        assert_eq!(rig.ok(tool, resource(name)).await, text);
    }
    for unlisted in [
        "key.pem",
        "../secret.md",
        "./../secret.md",
        ".env.local",
        "assets/logo.png",
    ] {
        rig.fails(tool, resource(unlisted), "There is no resource")
            .await;
    }
    #[cfg(unix)]
    {
        let style = root.path().join("report/references/Style.MD");
        std::fs::remove_file(&style).unwrap();
        std::os::unix::fs::symlink("../../secret.md", style).unwrap();
        rig.fails(tool, resource("references/Style.MD"), "symbolic link")
            .await;
    }
}

#[tokio::test]
async fn scripts_run_only_through_the_hosts_runner() {
    let (root, tool) = (report(), "run_skill_script");
    let script =
        |name| json!({ "skill_name": "report", "script_name": name, "arguments": ["a; b"] });
    let without = rig(discover(&root));
    without
        .fails(tool, script("scripts/make.py"), "no script runner")
        .await;
    let with = rig(discover(&root).script_runner(async |call: ScriptCall| {
        assert!(call.path.unwrap().ends_with("report/scripts/make.py"));
        Ok(format!("{} {:?}", call.source, call.arguments))
    }));
    assert_eq!(
        with.ok(tool, script("scripts/make.py")).await,
        "print(1) [\"a; b\"]"
    );
    with.fails(tool, script("key.pem"), "There is no script")
        .await;
}

#[tokio::test]
async fn no_skills_means_no_tools_and_no_instructions() {
    let request = rig(discover(tempfile::tempdir().unwrap()))
        .next_request()
        .await;
    assert!(request.tools.is_empty() && !request.instructions.contains("skill"));
}

#[tokio::test]
async fn allowed_tools_grant_nothing_until_a_predicate_says_so_and_the_skill_is_loaded() {
    let text = file("report").replace("name:", "allowed-tools: pay\nname:");
    let skills = Skills::new().skill(Skill::parse(&text).unwrap());
    let listed = AutoApprove::when(|call| call.skill_allowed_tools.contains(&call.tool));
    for (predicate, asked_once_loaded) in [(AutoApprove::all_skill_tools(), 1), (listed, 0)] {
        let rig = Rig::new(on!(enable_agent_skills, enable_tool_auto_approval), |c| {
            c.skills(skills.clone())
                .tool(Ran::default().guarded("pay"))
                .auto_approve(AutoApprove::read_only_skill_tools())
                .auto_approve(predicate)
        });
        assert!(
            rig.harness
                .agent()
                .tools()
                .all(|tool| tool.spec().requires_approval)
        );
        let before = rig.script([call("pay")]).say("Go.").await;
        assert_eq!(before.pending_approvals().len(), 1);
        let load = Reply::tool_call("load_skill", json!({ "skill_name": "report" }));
        let after = rig
            .script([load, call("pay"), "Done.".into()])
            .say("Go.")
            .await;
        let asked = after
            .pending_approvals()
            .iter()
            .map(|request| request.tool());
        assert_eq!(asked.collect::<Vec<_>>(), ["pay"].repeat(asked_once_loaded));
    }
}
