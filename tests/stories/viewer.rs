//! The viewer's guards, and the board as a host without MCP Apps sees it. `tests/browser` has the pages.

use serde_json::json;

use crate::support::*;

#[test]
fn the_token_is_traded_for_a_cookie_and_nothing_is_served_without_one() {
    let world = World::new();
    let task = world.start(["mock", "say a secret; sleep 600"]);
    let viewer = Viewer::start(&world, &[]);
    let cancel = json!({"id": task.id(), "action": "cancel"}).to_string();

    let trade = viewer.ask(&format!("GET /?t={}", viewer.token), &[], "");

    assert_has(&trade, "HttpOnly; SameSite=Strict");
    let cookie =
        format!("Cookie: {}", trade.split("set-cookie: ").nth(1).unwrap().split(';').next().unwrap());
    assert_has(viewer.ask("GET /", &[&cookie], ""), "content-security-policy: default-src 'none'");
    for request in ["GET /", "GET /?t=wrong", "GET /api/tasks", "GET /live/overview", "POST /api/act"] {
        assert_has(viewer.ask(request, &[], &cancel), "401 Unauthorized");
        for other in [
            "Host: localhost.example.com",
            "Origin: http://example.com",
            "Origin: http://127.0.0.1:1",
            "Origin: null",
        ] {
            assert_has(viewer.ask(request, &[&cookie, other], &cancel), "403 Forbidden");
        }
    }
    assert_has(viewer.ask(&format!("GET /api/log?id={}&since=0", task.id()), &[&cookie], ""), "a secret");
    assert_eq!(task.status(), "running");
    assert_has(viewer.ask("POST /api/act", &[&cookie], &cancel), "200 OK");
    assert_eq!(task.status(), "canceled");
}

#[test]
fn without_a_token_it_only_reads_and_only_the_tasks() {
    let world = World::new();
    let task = world.start(["mock", "sleep 600"]);
    std::fs::write(world.home().join("private.log"), "|private\n").unwrap();
    let viewer = Viewer::start(&world, &["--no-token"]);

    assert_has(viewer.ask("GET /api/tasks", &[], ""), task.id());
    assert_has(viewer.ask("GET /api/tasks", &["Host: example.com"], ""), "403 Forbidden");
    assert_has(
        viewer.ask("POST /api/act", &[], &json!({"id": task.id(), "action": "cancel"}).to_string()),
        "only reads",
    );
    assert_has(viewer.ask("GET /api/log?id=../../private&raw=1", &[], ""), "400 Bad Request");
    assert_has(viewer.ask("GET /../private.log", &[], ""), "404 Not Found");
}

#[test]
fn allowed_cwds_holds_for_its_actions_and_diffs() {
    let mut world = World::new();
    let id = world.start(["mock", "say hello"]).id().to_owned();
    world.task(&id).wait();
    world.set_env("SUPERVISE_ALLOWED_CWDS", world.directory("elsewhere"));
    let viewer = Viewer::start(&world, &[]);

    for (request, action) in [("POST /api/act", "send"), ("POST /api/act", "undo"), ("GET /api/diff", "")] {
        let body = json!({"id": id, "action": action, "text": "say more"}).to_string();
        assert_has(viewer.ask(&format!("{request}?id={id}&t={}", viewer.token), &[], &body), "allowed_cwds");
    }
}

#[test]
fn a_port_in_use_and_an_open_address_are_refused_with_the_remedy() {
    let world = World::new();
    let viewer = Viewer::start(&world, &[]);

    world
        .supervise(["ui", "--port", viewer.address.rsplit(':').next().unwrap()])
        .exits(1)
        .notes("is in use")
        .notes("--port");
    world.supervise(["ui", "--host", "0.0.0.0"]).exits(2).notes("--allow-remote");
    world
        .supervise(["ui", "--host", "0.0.0.0", "--allow-remote", "--no-token"])
        .exits(2)
        .notes("cannot be used with");
}

#[test]
fn the_board_is_a_listing_to_a_host_without_apps() {
    let world = World::new();
    let task = world.start(["mock", "sleep 600"]);
    let mut mcp = world.command(["mcp", "--tools", "agents"]).mcp();

    let board = mcp.call("agent_task_board", json!({}));

    assert_has(&board.text, &format!("{} is running", task.id()));
    assert_eq!(board["tasks"][0]["task_id"], task.id());
    let kinds = mcp.greeting["capabilities"]["extensions"]["io.modelcontextprotocol/ui"]["mimeTypes"].clone();
    let page = mcp.result_of("resources/read", json!({"uri": "ui://supervise/task-board.html"}));
    assert_eq!(kinds, json!([page["contents"][0]["mimeType"]]));
}

#[test]
fn a_model_that_guesses_at_the_view_gets_the_listing_after_either_opening() {
    let world = World::new();
    let task = world.start(["mock", "sleep 600"]);

    for opening in [Opening::Discover, Opening::Initialize] {
        let mut mcp = world.command(["mcp"]).mcp_unopened();
        mcp.open(opening);

        assert!(mcp.greeting["capabilities"]["extensions"]["io.modelcontextprotocol/ui"].is_object());
        for view in ["{", "all", "{}", &json!({"task_id": task.id()}).to_string()] {
            assert_eq!(mcp.call("agent_task_board", json!({"view": view}))["tasks"][0]["task_id"], task.id());
        }
    }
}

#[test]
fn daemon_status_prints_the_tree() {
    let world = World::new();
    let task = world.start(["mock", "sleep 600"]);

    let status = world.supervise(["daemon", "status"]).succeeds();

    status.shows("├── registry").shows("0 restart(s)").shows(&format!("│   └── {}", task.id()));
}
