//! Named keys: made, listed and revoked from the command line.

use serde_json::json;

use crate::harness::{App, HttpClient, Tools};

pub async fn new_key(app: &App, args: &[&str]) -> String {
    app.cli(["key", "create"].iter().chain(args)).await.ok().trim().to_owned()
}

async fn status(client: &HttpClient) -> u16 {
    client.get("/mcp/status").send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_key_is_shown_once_and_stored_only_as_a_hash() {
    let app = App::new().await.with_env("MCP_PROJECT", "the-default-project");
    let key = new_key(&app, &["ci"]).await;
    new_key(&app, &["ada@shop", "--access", "read", "--project", "shop,blog", "--project", "wiki"]).await;
    app.cli(["--project", "shop", "key", "create", "early-flag"]).await.ok();

    let listed = app.cli(["key", "list", "--json"]).await.json();
    let listed = listed.as_array().unwrap().iter().map(|key| json!([key["name"], key["access"], key["projects"]]));
    assert_eq!(
        listed.collect::<Vec<_>>(),
        [
            json!(["ada@shop", "read", ["shop", "blog", "wiki"]]),
            json!(["ci", "write", null]),
            json!(["early-flag", "write", ["shop"]])
        ]
    );
    let table = app.cli(["key", "list"]).await.ok();
    let stored: String =
        app.scalar("SELECT string_agg(k::text || encode(hash, 'escape'), '') FROM mcp_tasks.keys k").await;
    assert!(table.contains("shop, blog, wiki") && !(table + &stored).contains(&key[4..]));

    let server = app.http().await;
    assert_eq!(status(&server.with_key(&key)).await, 200);
    assert_eq!(server.without_key().get("/mcp/status").header("X-API-Key", &key).send().await.unwrap().status(), 200);
    assert_eq!(status(&server.with_key(&key[..key.len() - 1])).await, 401);
}

#[tokio::test]
async fn bad_requests_for_keys_say_what_to_do() {
    let app = App::new().await;
    new_key(&app, &["ci"]).await;
    for (args, advice) in [
        (&["create", "ci"][..], "revoke it"),
        (&["create", "Admin"], "choose another"),
        (&["create", "two words"], "letters, digits"),
        (&["create", "x", "--access", "root"], "read, write, admin"),
        (&["create", "x", "--project", ""], "is not a name"),
        (&["revoke", "nobody"], "key list"),
        (&["revoke", "admin"], "MCP_API_KEY"),
    ] {
        let refusal = app.cli(["key"].iter().chain(args)).await.failure();
        assert!(refusal.contains(advice), "{args:?}: {refusal}");
    }
}

#[tokio::test]
async fn revoking_ends_streams_and_waits_on_every_replica_and_frees_the_name() {
    let app = App::new().await;
    let (key, kept) = (new_key(&app, &["ci"]).await, new_key(&app, &["kept"]).await);
    let (first, second) = tokio::join!(app.http(), app.http());
    let (feed, mut kept_feed) = (first.with_key(&key).events().await, first.with_key(&kept).events().await);
    let waiter = second.with_key(&key);
    assert_eq!(status(&waiter).await, 200);

    let revoke = async {
        app.cli(["key", "revoke", "ci"]).await.ok();
        assert_eq!((status(&first.with_key(&key)).await, status(&second.with_key(&key)).await), (401, 401));
        first.create(json!([{"title": "too late"}])).await;
    };
    let (claim, ()) = tokio::join!(waiter.attempt("mcp-tasks-claim", json!({"waitSeconds": 45})), revoke);
    assert!(!format!("{claim:?}").contains("too late"), "{claim:?}");
    assert!(feed.rest().await.iter().all(|event| event.name != "tasks-changed"));
    kept_feed.until("tasks-changed").await;

    let successor = new_key(&app, &["ci"]).await;
    assert_eq!((status(&first.with_key(&successor)).await, status(&first.with_key(&key)).await), (200, 401));
}

#[tokio::test]
async fn a_replica_that_cannot_reach_the_database_accepts_no_revoked_key() {
    let direct = App::new().await;
    let key = new_key(&direct, &["ci"]).await;
    let (app, proxy) = direct.behind_proxy().await;
    let server = app.http().await;
    let feed = server.with_key(&key).events().await;

    proxy.cut();
    direct.cli(["key", "revoke", "ci"]).await.ok();
    assert_eq!((status(&server.with_key(&key)).await, status(&server).await), (503, 200));
    proxy.restore();
    feed.rest().await;
    assert_eq!(status(&server.with_key(&key)).await, 401);
}
