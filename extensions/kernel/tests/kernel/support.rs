use std::sync::{Arc, Mutex};

use foundry_kernel::{Error, Kernel, KernelFactory, Plugin};
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::{Foundry, FunctionTool, Registry, ToolContext};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Deserialize, JsonSchema)]
struct Pair {
    text: String,
    other: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Repeat {
    text: String,
    times: usize,
}

/// A factory with the plugin `t`, whose `log` records that it ran.
pub(crate) struct Bench {
    pub(crate) factory: KernelFactory,
    keys: Arc<Mutex<Vec<String>>>,
}

impl Bench {
    pub(crate) fn new(client: &ScriptedClient) -> Self {
        let foundry = Foundry::builder(Registry::default()).chat_client(client.clone());
        Self::on(&foundry.build().unwrap())
    }

    pub(crate) fn on(foundry: &Foundry) -> Self {
        let keys = Arc::<Mutex<Vec<_>>>::default();
        let logged = Arc::clone(&keys);
        let log = FunctionTool::new("log", "", move |_: Value, context: ToolContext| {
            logged
                .lock()
                .unwrap()
                .push(context.idempotency_key().to_owned());
            async { Ok(()) }
        });
        let echo = FunctionTool::new("echo", "", |pair: Pair, _| async move {
            Ok(format!(
                "<{}|{}>",
                pair.text,
                pair.other.unwrap_or_default()
            ))
        });
        let repeat = FunctionTool::new("repeat", "", |it: Repeat, _| async move {
            Ok(it.text.repeat(it.times))
        });
        let user = FunctionTool::new("user", "", |_: Value, context: ToolContext| async move {
            Ok(context.get::<&str>().copied())
        });
        let broken =
            FunctionTool::new("broken", "", |_: Value, _| async { Ok("x".parse::<u8>()?) });
        let plugin = [log, echo, repeat, user, broken]
            .into_iter()
            .fold(Plugin::new("t"), Plugin::function);
        Self {
            factory: KernelFactory::new(foundry).plugin(plugin),
            keys,
        }
    }

    pub(crate) fn with(&self, plugin: Plugin) -> Kernel {
        self.factory.clone().plugin(plugin).create().unwrap()
    }

    pub(crate) fn kernel(&self) -> Kernel {
        self.factory.create().unwrap()
    }

    /// The idempotency key of each call of `log`.
    pub(crate) fn logged(&self) -> Vec<String> {
        self.keys.lock().unwrap().clone()
    }
}

pub(crate) fn bench() -> Bench {
    Bench::new(&ScriptedClient::new())
}

pub(crate) async fn render(template: &str, arguments: impl Serialize) -> Result<String, Error> {
    bench()
        .kernel()
        .invoke_prompt(template, arguments)
        .render()
        .await
}

/// A plugin `bank` whose `pay` requires approval.
pub(crate) fn bank() -> Plugin {
    let pay = FunctionTool::new("pay", "", |_: Value, _| async { Ok("Paid.") });
    Plugin::new("bank").function(pay.requires_approval())
}
