//! `POST /import` and `GET /export`.

use futures_util::stream;
use itertools::Itertools;
use reqwest::{Body, StatusCode};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{import, titles};
use crate::harness::{ADMIN_KEY, App, Tools};

#[tokio::test]
async fn an_upload_is_previewed_settled_and_stored() {
    let app = App::new().await;
    let server = app.http().await;
    let upload = async |query: &str| {
        let pieces = ["Wat;Frist;Status\n", "Rudern;01/02/2027;Aus\n"].map(Ok::<_, std::io::Error>);
        let response = server
            .post(&format!("/import?{query}"))
            .body(Body::wrap_stream(stream::iter(pieces)))
            .send()
            .await
            .unwrap();
        (response.status(), response.json::<Value>().await.unwrap())
    };
    for (query, cause) in [("name=a.csv", "columns"), ("columns=title%3DWat", "dateOrder"), ("dryrun=true", "dryRun")] {
        let (status, refusal) = upload(query).await;
        assert!(status == StatusCode::BAD_REQUEST && refusal["error"].as_str().unwrap().contains(cause), "{refusal}");
    }
    let settled = "columns=title%3DWat&dateOrder=dmy&values=DONE%3DAus";
    let (_, preview) = upload(&format!("{settled}&dryRun")).await;
    assert_eq!(
        (&preview["preview"][0]["dueDate"], &preview["preview"][0]["status"]),
        (&json!("2027-02-01"), &json!("DONE"))
    );
    let (_, reply) = upload(&format!("{settled}&waitSeconds=45")).await;
    assert_eq!((&reply["status"], &reply["totalTasks"]), (&json!("COMPLETED"), &json!(1)));

    let response = server.get("/export?format=json").send().await.unwrap();
    assert_eq!(response.headers()["content-disposition"], "attachment; filename=\"tasks.json\"");
    assert_eq!(titles(&response.json::<Vec<Value>>().await.unwrap()), ["Rudern"]);
}

#[tokio::test]
async fn a_key_moves_only_what_it_may() {
    let app = App::new().await;
    let server = app.http().await;
    for project in ["ours", "theirs"] {
        server.call("mcp-tasks", json!({"project": project, "tasks": [{"title": project}]})).await;
    }
    let key = app.cli(["key", "create", "reader", "--access", "read", "--projects", "ours", "--json"]).await.json();
    let reader = server.with_key(key["key"].as_str().unwrap());
    let key = app.cli(["key", "create", "writer", "--json"]).await.json();
    let writer = server.with_key(key["key"].as_str().unwrap());
    app.write("todo.txt", "On the server");
    assert!(
        writer
            .refused("mcp-tasks-from-file", json!({"filePath": "todo.txt"}), "FORBIDDEN")
            .await
            .contains("POST /import")
    );
    assert_eq!(writer.post("/import?dryRun").body("title\na").send().await.unwrap().status(), StatusCode::OK);
    let backup: Value = reader.get("/export").send().await.unwrap().json().await.unwrap();
    assert_eq!(backup["title"], "ours");
    for (request, status) in [
        (reader.get("/export?project=theirs"), StatusCode::FORBIDDEN),
        (reader.post("/import").body("title\na"), StatusCode::FORBIDDEN),
        (server.without_key().get("/export"), StatusCode::UNAUTHORIZED),
        (server.without_key().post("/import").body("title\na"), StatusCode::UNAUTHORIZED),
    ] {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn an_upload_that_is_too_large_or_cut_short_stores_nothing() {
    let app = App::new().await;
    let server = app.http().await;
    for (length, cause) in [(2u64 << 30, "limit of 1 GiB"), (1000, "")] {
        let mut socket = tokio::net::TcpStream::connect(("127.0.0.1", server.port())).await.unwrap();
        let head =
            format!("POST /import HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {ADMIN_KEY}\r\nContent-Length: {length}");
        socket.write_all(format!("{head}\r\n\r\ntitle\nHalf\n").as_bytes()).await.unwrap();
        if cause.is_empty() {
            socket.shutdown().await.unwrap();
        }
        let mut answer = String::new();
        socket.read_to_string(&mut answer).await.unwrap();
        assert!(answer.contains(cause) && !answer.contains("200 OK"), "{answer}");
    }
    assert_eq!(app.scalar::<i64>("SELECT count(*) FROM mcp_tasks.jobs").await, 0);
}

#[tokio::test]
async fn a_download_shows_one_moment() {
    let app = App::new().await;
    app.write("big.jsonl", (0..160).map(|n| json!({"title": n, "details": "x".repeat(250_000)})).join("\n"));
    import(&app, &["big.jsonl"]).await;
    let server = app.http().await;
    let download = server.get("/export?format=json").send().await.unwrap();
    server.call("mcp-tasks-delete", json!({"ids": [160]})).await;
    server.create(json!([{"title": "Late"}])).await;
    assert_eq!(titles(&download.json::<Vec<Value>>().await.unwrap()), (0..160).map(|n| n.to_string()).collect_vec());
}
