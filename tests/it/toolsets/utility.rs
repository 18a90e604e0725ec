//! The `utility` toolset.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use chrono::{NaiveDateTime, TimeDelta, Utc};
use serde_json::json;

use super::sdk::Sdk;
use crate::harness::{App, Tools};

const INVALID: &str = "VALIDATION_ERROR";

async fn start() -> (App, Sdk) {
    let app = App::new().await;
    let client = Sdk::start(&app, "utility").await;
    (app, client)
}

#[tokio::test]
async fn files_are_written_read_listed_and_described() {
    let (app, client) = start().await;
    assert_eq!(client.text("list_dir", json!({"path": "."})).await, "(empty directory)");

    let written = client.text("write_file", json!({"path": "notes/été.txt", "content": "café\r\n"})).await;
    let path = app.dir().canonicalize().unwrap().join("notes/été.txt");
    assert_eq!(written, format!("✅ Written 7 bytes to {}", path.display()));
    assert_eq!(client.text("read_file", json!({"path": path})).await, "café\r\n");

    app.write("big", [b'x'; 2_100]);
    app.write("edge", [b'x'; 1_024]);
    app.write("two\nlines", "");
    symlink("notes", app.dir().join("link")).unwrap();
    assert_eq!(
        client.text("list_dir", json!({})).await,
        "📄  big  (2 KB)\n📄  edge  (1024 B)\n📁  link  (0 B)\n📁  notes  (0 B)\n📄  two\\nlines  (0 B)"
    );

    let modified = chrono::DateTime::from_timestamp(1_772_323_200, 0).unwrap();
    fs::File::open(&path).unwrap().set_modified(modified.into()).unwrap();
    assert_eq!(
        client.text("file_info", json!({"path": "notes/été.txt"})).await,
        "📄 File: notes/été.txt\nSize: 7 bytes\nLast modified: 2026-03-01T00:00:00Z\nReadable: yes\nWritable: yes"
    );
    assert!(client.text("file_info", json!({"path": "notes"})).await.starts_with("📁 Directory: notes\n"));
}

#[tokio::test]
async fn a_write_replaces_the_whole_file_or_nothing() {
    let (app, client) = start().await;
    let script = app.write("run.sh", "old");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o750)).unwrap();
    let opened_before = fs::File::open(&script).unwrap();
    client.text("write_file", json!({"path": "run.sh", "content": ""})).await;
    assert_eq!(std::io::read_to_string(opened_before).unwrap(), "old");
    let metadata = fs::metadata(&script).unwrap();
    assert_eq!((metadata.len(), metadata.permissions().mode() & 0o777), (0, 0o750));

    let kept = app.write("kept", "old");
    let too_much = json!({"path": "kept", "content": "x".repeat((10 << 20) + 1)});
    assert!(client.refused("write_file", too_much, INVALID).await.contains("10 MiB"));
    client.refused("write_file", json!({"path": "kept"}), INVALID).await;
    client.refused("write_file", json!({"path": "folder/", "content": ""}), INVALID).await;
    fs::set_permissions(&kept, fs::Permissions::from_mode(0o444)).unwrap();
    client.refused("write_file", json!({"path": "kept", "content": "new"}), INVALID).await;
    assert!(client.text("file_info", json!({"path": "kept"})).await.ends_with("Writable: no"));
    assert_eq!((fs::read_to_string(kept).unwrap(), fs::read_dir(app.dir()).unwrap().count()), ("old".into(), 2));
}

#[tokio::test]
async fn no_file_tool_leaves_the_root_or_reaches_the_data_folder() {
    let app = App::new().await;
    let app = app.with_env("MCP_DATA_DIR", app.dir().join("data"));
    let (key, outside) = (app.write("data/api-key", "secret"), app.home().join("outside"));
    fs::write(&outside, "secret").unwrap();
    symlink(&outside, app.dir().join("out")).unwrap();
    symlink("data", app.dir().join("alias")).unwrap();
    let client = Sdk::start(&app, "utility").await;

    for path in ["../home/outside", outside.to_str().unwrap(), "out", "data", "data/api-key", "alias/api-key"] {
        for tool in ["read_file", "list_dir", "file_info"] {
            client.refused(tool, json!({"path": path}), "FORBIDDEN").await;
        }
        client.refused("write_file", json!({"path": path, "content": "x"}), "FORBIDDEN").await;
    }
    assert_eq!([key, outside].map(|path| fs::read_to_string(path).unwrap()), ["secret"; 2]);
    assert!(!client.text("list_dir", json!({})).await.contains("data"));
}

#[tokio::test]
async fn reading_takes_text_as_editors_save_it_and_names_what_it_cannot_take() {
    let (app, client) = start().await;
    app.write("bom.txt", "\u{feff}hé");
    app.write("utf16.txt", [0xff, 0xfe, b'h', 0, 0xe9, 0]);
    for path in ["bom.txt", "utf16.txt"] {
        assert_eq!(client.text("read_file", json!({"path": path})).await, "hé");
    }
    app.write("latin1.txt", [b'h', 0xe9]);
    fs::File::create(app.dir().join("huge")).unwrap().set_len(1 << 32).unwrap();
    nix::unistd::mkfifo(&app.dir().join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    for (path, cause) in [("latin1.txt", "UTF-8"), ("huge", "10 MiB"), ("pipe", "regular file"), (".", "folder")] {
        assert!(client.refused("read_file", json!({"path": path}), INVALID).await.contains(cause), "{path}");
    }
    assert!(client.refused("read_file", json!({"path": "absent"}), "NOT_FOUND").await.contains("absent"));
}

#[tokio::test]
async fn a_long_folder_is_cut_and_says_so() {
    let (app, client) = start().await;
    (0..1_002).for_each(|number| _ = app.write(format!("{number:04}"), ""));
    let listing = client.text("list_dir", json!({})).await;
    assert!(listing.ends_with("📄  0999  (0 B)\n… cut: these are the first 1000 of 1002 entries."), "{listing}");
}

#[tokio::test]
async fn text_is_counted_encoded_and_decoded() {
    let (_app, client) = start().await;
    for (tool, argument, given, reply) in [
        ("word_count", "text", "héllo  wide\nworld", "Characters: 17\nWords:      3\nLines:      2"),
        ("word_count", "text", " \n", "Characters: 0\nWords: 0\nLines: 0"),
        ("base64_encode", "text", "hé?>>", "aMOpPz4+"),
        ("base64_encode", "text", "", "(empty)"),
        ("base64_decode", "encoded", "aMOp\nPz4+", "hé?>>"),
        ("base64_decode", "encoded", "aGk", "hi"),
        ("url_encode", "text", "a b&c=é~*+", "a+b%26c%3D%C3%A9%7E*%2B"),
        ("url_decode", "text", "a+b%26c=%C3%a9%2B&d", "a b&c=é+&d"),
    ] {
        assert_eq!(client.text(tool, json!({argument: given})).await, reply, "{tool} {given:?}");
    }
    for (tool, argument, given, cause) in [
        ("base64_decode", "encoded", "a*b", "not standard Base64"),
        ("base64_decode", "encoded", "/w==", "not UTF-8"),
        ("base64_decode", "text", "aGk=", "encoded"),
        ("url_decode", "text", "100%é", "%25"),
        ("url_decode", "text", "%FF", "not UTF-8"),
        ("word_count", "text", &"x".repeat(1_000_001), "1000000"),
        ("url_encode", "text", &"x".repeat(1_000_001), "1000000"),
        ("base64_encode", "text", &"x".repeat(10_000_001), "10000000"),
    ] {
        let message = client.refused(tool, json!({argument: given}), INVALID).await;
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn arithmetic_comes_out_as_on_a_calculator() {
    let (_app, client) = start().await;
    let nested = |depth| format!("{}1{}", "(".repeat(depth), ")".repeat(depth));
    for (expression, value) in [
        ("7/2", "3.5"),
        ("2 + 3 * 4", "14"),
        (" (2+3) * -4 ", "-20"),
        ("10 - 4 - 3", "3"),
        ("64/4/2", "8"),
        ("-(1 - -.5)", "-1.5"),
        ("0.1 + 0.2", "0.3"),
        ("1/3", "0.333333333333333"),
        ("0 * -1", "0"),
        ("9007199254740990 + 1", "9007199254740991"),
        ("1e10 * 1e10", "1e20"),
        (&nested(64), "1"),
        (&format!("{}1", "-".repeat(9_999)), "-1"),
        (&["1"; 5_000].join("+"), "5000"),
    ] {
        assert_eq!(
            client.text("calculate", json!({"expression": expression})).await,
            format!("{expression} = {value}")
        );
    }
    for (expression, cause) in [
        ("1/(1/0)", "divides by zero"),
        ("1e308 * 10", "beyond"),
        ("2 + 3)", "from \")\""),
        ("2 3", "from \"3\""),
        ("1,5 * 2", "from \",5 * 2\""),
        ("2 ** 3", "from \"* 3\""),
        ("inf", "from \"inf\""),
        ("(2 + 3", "ends too soon"),
        ("", "ends too soon"),
        (&nested(65), "64 deep"),
        (&nested(100_000), "10000 characters"),
    ] {
        let message = client.refused("calculate", json!({"expression": expression}), INVALID).await;
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn only_listed_variables_are_read_and_never_a_credential() {
    let app = App::new().await.with_env("STAGE", "test").with_env("GITHUB_PERSONAL_ACCESS_TOKEN", "ghp_example");
    let client = Sdk::start(&app, "utility").await;
    assert!(client.refused("env_var", json!({"name": "STAGE"}), "FORBIDDEN").await.contains("MCP_ENV_ALLOWLIST"));

    let app = app.with_env("MCP_ENV_ALLOWLIST", "STAGE, UNSET, MCP_API_KEY, GITHUB_PERSONAL_ACCESS_TOKEN");
    let client = Sdk::start(&app, "utility").await;
    assert_eq!(client.text("env_var", json!({"name": "STAGE"})).await, "STAGE = test");
    client.refused("env_var", json!({"name": "UNSET"}), "NOT_FOUND").await;
    for name in ["HOME", "stage", "MCP_API_KEY", "GITHUB_PERSONAL_ACCESS_TOKEN"] {
        client.refused("env_var", json!({"name": name}), "FORBIDDEN").await;
    }
}

#[tokio::test]
async fn the_machine_and_its_clock_are_described() {
    let app = App::new().await.with_env("MCP_TIMEZONE", "Asia/Tokyo");
    let client = Sdk::start(&app, "utility").await;
    let layout = r"^OS: {7}\S.*\nJava: {5}none .*\nCPUs: {5}[1-9]\d*\nMemory: {3}[1-9]\d* MB used / [1-9]\d* MB total$";
    let system = client.text("system_info", json!({})).await;
    assert!(regex::Regex::new(layout).unwrap().is_match(&system), "{system}");
    let id = client.text("uuid", json!({})).await;
    assert_eq!(id.parse::<uuid::Uuid>().unwrap().get_version_num(), 4);
    assert_ne!(client.text("uuid", json!({})).await, id);

    assert_eq!(client.text("list_timezones", json!({"filter": "new york"})).await, "America/New_York");
    let all = client.text("list_timezones", json!({"filter": ""})).await;
    assert!(all.lines().is_sorted() && all.lines().count() > 500);

    for (given, name, minutes) in [
        ("", "Asia/Tokyo", 540),
        ("asia/kolkata", "Asia/Kolkata", 330),
        ("UTC", "UTC", 0),
        ("UTC-3:30", "UTC-3:30", -210),
    ] {
        let before = Utc::now().timestamp();
        let text = client.text("current_time", json!({"timezone": given})).await;
        let local = NaiveDateTime::parse_from_str(&text, &format!("%Y-%m-%d %H:%M:%S ({name})")).unwrap();
        let utc = (local - TimeDelta::minutes(minutes)).and_utc().timestamp();
        assert!((before..=Utc::now().timestamp()).contains(&utc), "{text}");
    }
    assert!(client.refused("current_time", json!({"timezone": "Paris"}), INVALID).await.contains("Europe/Paris"));
    client.refused("current_time", json!({"timezone": "+05:30pm"}), INVALID).await;
}
