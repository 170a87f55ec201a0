//! `serve`, through the real MCP client.

use std::fs;

use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt as _};
use serde_json::{Value, json};

use crate::support::Lab;

const SHOP: &[(&str, &str)] = &[
    (".gitignore", "build/\n"),
    ("src/cart.py", "class Cart:\n    def add_item(self, item): ...\n"),
    ("src/money.py", "def round_price(price): ...\n"),
];

struct Client(RunningService<RoleClient, ()>);

impl Client {
    async fn start(lab: &Lab, folder: &str) -> Self {
        let command = tokio::process::Command::from(lab.command(&["serve", folder]));
        Self(().serve(TokioChildProcess::new(command).unwrap()).await.unwrap())
    }

    /// The tool's text, as an error if the tool says that it is one.
    async fn call(&self, tool: &'static str, arguments: Value) -> Result<String, String> {
        let mut request = CallToolRequestParams::new(tool);
        request.arguments = arguments.as_object().cloned();
        let result = self.0.call_tool(request).await.unwrap();
        let text = json!(result.content)[0]["text"].as_str().unwrap().to_owned();
        if result.is_error == Some(true) { Err(text) } else { Ok(text) }
    }

    async fn check(&self, query: &str, expected: &[&str]) {
        let text = self.call("find_files", json!({ "query": query })).await.unwrap();
        let found: Vec<&str> = text.lines().skip(1).filter(|line| !line.starts_with(' ')).collect();
        assert_eq!(found, expected, "{text}");
    }
}

#[tokio::test]
async fn the_three_tools_answer_and_explain_wrong_arguments() {
    let lab = Lab::new();
    lab.commit("shop", "Start", SHOP);
    lab.write("shop/.env", "TOKEN=1\n").write("outside.py", "def hidden(): ...\n");
    let client = Client::start(&lab, "shop").await;
    let tools = client.0.list_all_tools().await.unwrap();
    let names: Vec<&str> = tools.iter().map(|tool| &*tool.name).collect();
    assert_eq!(names, ["find_files", "outline", "repo_map"]);
    assert!(tools.iter().all(|tool| json!(tool.annotations)["readOnlyHint"] == true));
    assert_eq!(tools[0].input_schema["required"], json!(["query"]));

    let found = client.call("find_files", json!({"query": "Prices are rounded down"})).await;
    assert!(found.unwrap().ends_with("src/money.py\n  1: def round_price(price)\n"));
    let whole = lab.path("shop/src/cart.py").canonicalize().unwrap();
    for path in [json!("./src/cart.py"), json!(whole)] {
        let outline = client.call("outline", json!({ "path": path })).await.unwrap();
        assert!(outline.ends_with("1: class Cart\n  2: def add_item(self, item)"), "{outline}");
    }
    let map = client.call("repo_map", json!({"query": "cart", "budget": 200})).await.unwrap();
    assert!(map.find("class Cart").unwrap() < map.find("def round_price").unwrap(), "{map}");

    for (tool, arguments, cause) in [
        ("find_files", Value::Null, "`query`"),
        ("find_files", json!({"query": " ? "}), "no words"),
        ("outline", json!({"path": "../outside.py"}), "not among"),
        ("outline", json!({"path": ".env"}), "not among"),
        ("repo_map", json!({"budget": 1}), "budget"),
    ] {
        let problem = client.call(tool, arguments).await.unwrap_err();
        assert!(problem.contains(cause), "{problem}");
    }
    assert!(client.0.call_tool(CallToolRequestParams::new("rm")).await.is_err());
    assert_eq!(lab.git("shop", &["status", "--porcelain", "--ignored"]), "?? .env");
}

#[tokio::test]
async fn each_answer_reflects_the_edits_made_just_before() {
    for in_git in [true, false] {
        let lab = Lab::new();
        lab.commit("shop", "Start", SHOP);
        if !in_git {
            fs::remove_dir_all(lab.path("shop/.git")).unwrap();
        }
        let client = Client::start(&lab, "shop").await;
        client.check("parcel", &[]).await;
        lab.write("shop/src/money.py", "def send_parcel(): ...\n");
        client.check("parcel", &["src/money.py"]).await;
        fs::remove_file(lab.path("shop/src/money.py")).unwrap();
        lab.write("shop/new/deep/[a].py", "parcel = 1\n").write("shop/build/b.py", "parcel = 1\n");
        client.check("parcel", &["new/deep/[a].py"]).await;
        fs::rename(lab.path("shop/new"), lab.path("shop/moved")).unwrap();
        client.check("parcel", &["moved/deep/[a].py"]).await;
        lab.write("shop/moved/deep/[a].py", "other = 1\n");
        client.check("parcel", &[]).await;
        lab.write("shop/.gitignore", "");
        client.check("parcel", &["build/b.py"]).await;
    }
}

#[tokio::test]
async fn it_follows_branches_and_commits_even_in_a_linked_work_tree() {
    let lab = Lab::new();
    lab.commit("shop", "Start", &[("a.py", "total = 1\n"), ("b.py", "total = 1\n")]);
    lab.git("shop", &["worktree", "add", "-q", "-b", "fix", "../linked"]);
    let client = Client::start(&lab, "linked").await;
    lab.write("linked/b.py", "total = 2\n");
    client.check("overflow of the total", &["a.py", "b.py"]).await;
    lab.commit("linked", "Fix the overflow in totals", &[]);
    client.check("overflow of the total", &["b.py", "a.py"]).await;
    lab.commit("linked", "Add parcels", &[("ship.py", "parcel = 1\n")]);
    client.check("parcel", &["ship.py"]).await;
    lab.git("linked", &["switch", "-q", "--detach", "main"]);
    client.check("parcel", &[]).await;
    client.check("overflow of the total", &["a.py", "b.py"]).await;
}

#[tokio::test]
async fn it_follows_ignore_rules_that_lie_outside_its_folder() {
    let lab = Lab::new();
    lab.commit("shop", "Start", SHOP);
    for name in ["a", "b", "c"] {
        lab.write(&format!("shop/src/{name}.py"), "parcel = 1\n");
    }
    let client = Client::start(&lab, "shop/src").await;
    client.check("parcel", &["a.py", "b.py", "c.py"]).await;
    lab.write("shop/.gitignore", "a.py\n");
    client.check("parcel", &["b.py", "c.py"]).await;
    lab.write("shop/.git/info/exclude", "b.py\n").write("ignored", "c.py\n");
    client.check("parcel", &["c.py"]).await;
    lab.git("shop", &["config", "core.excludesFile", lab.path("ignored").to_str().unwrap()]);
    client.check("parcel", &[]).await;
}

#[test]
fn it_refuses_a_missing_folder_and_ends_quietly_with_its_input() {
    let lab = Lab::new();
    lab.run(&["serve", "nowhere"]).fails(2, &["nowhere"]);
    lab.commit("shop", "Start", SHOP);
    assert_eq!(lab.run(&["serve", "shop", "-v"]).ok().stdout, "");
}
