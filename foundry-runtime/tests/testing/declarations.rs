//! Reading a contract from the declarations that the examples do not have.

use foundry_runtime::__private::{
    AgentDecl, Declarations, FunctionDecl, FunctionKind, HandoffDecl, Instances, Made, Signature,
    TypeKey,
};
use foundry_runtime::AgentOptions;
use foundry_runtime::testing::Contract;
use serde_json::{Value, json};

struct Orders;
struct Parcels;
struct Foreign;

/// A method `find` of a type whose `Default` would connect to a database.
fn find<T: Send + Sync + 'static>() -> FunctionDecl {
    fn make<T: Send + Sync + 'static>(instances: &mut Instances) -> Made {
        let name = std::any::type_name::<T>().rsplit("::").next().unwrap();
        let signature = Signature::new("find", name, &[])?;
        let instance =
            signature.instance::<T>(instances, Some(|| panic!("an instance was made")))?;
        signature.immediate(instance, |_, _, _| Ok(Value::Null))
    }
    FunctionDecl {
        key: TypeKey::of_function(make::<T>),
        name: "find",
        kind: FunctionKind::Agent,
        owner: Some(TypeKey::of::<T>()),
        groups: &[],
        make: make::<T>,
    }
}

fn agent<T: 'static>(options: AgentOptions, handoffs: Vec<HandoffDecl>) -> AgentDecl {
    AgentDecl {
        key: TypeKey::of::<T>(),
        options,
        handoffs,
        conditions: Vec::new(),
    }
}

#[test]
fn namesakes_and_other_crates_are_recorded_without_any_instance() {
    let away = HandoffDecl {
        target: TypeKey::of::<Foreign>(),
        when: None,
    };
    let sales = AgentOptions::new("sales")
        .function_type::<Orders>()
        .external_tools("crm");
    let post = AgentOptions::new("post").function_type::<Parcels>();
    let declarations = Declarations {
        origin: "test",
        functions: vec![find::<Orders>(), find::<Parcels>()],
        agents: vec![
            agent::<u8>(sales, vec![away]),
            agent::<u16>(post, Vec::new()),
        ],
        steps: Vec::new(),
        workflows: Vec::new(),
    };
    let written = Contract::of(declarations.into_registry())
        .unwrap()
        .to_json();
    let agents = &serde_json::from_str::<Value>(&written).unwrap()["agents"];
    assert_eq!(
        agents["sales"]["own_tools"]["find"]["description"],
        "Orders"
    );
    assert_eq!(
        agents["post"]["own_tools"]["find"]["description"],
        "Parcels"
    );
    assert_eq!(
        agents["sales"]["external"],
        json!(["crm", "testing::declarations::Foreign"])
    );
}
