//! Many tasks at once, in a full state directory.

use serde_json::json;

use crate::{
    Sheet, Size,
    shelf::{ANSWER, Shelf},
    support::{Mcp, Reply, Script, Viewer, eventually},
};

pub fn measure(size: Size, sheet: &mut Sheet) {
    sheet.note("**Tasks at once**", size.at_once);
    let shelf = Shelf::fill(size);
    let (world, mut mcp) = (&shelf.world, shelf.world.mcp());
    let check = |replies: Vec<Reply>| assert!(replies.iter().all(|reply| reply["result"] == ANSWER));
    mcp.call("agent_list_tasks", json!({}));
    sheet.time("`agent_run_task`, to the last answer", || all(&mut mcp, "agent_run_task", size), check);

    let (gate, launched) = (world.gate(), shelf.claude.launches().len());
    shelf.claude.rescript(Script::claude().waits_at(&gate).answers(ANSWER));
    let started = all(&mut mcp, "agent_start_task", size);
    eventually("all have started", || shelf.claude.launches().len() == launched + size.at_once);
    sheet.verb("`bg`, while they run", world, &["bg"], |table| {
        assert_eq!(table.stdout.matches(" running ").count(), size.at_once);
    });
    sheet.verb("`daemon status`, while they run", world, &["daemon", "status"], |status| {
        status.shows(&format!(" {} task(s) under way", size.at_once));
    });
    gate.open();
    check(started.iter().map(|task| mcp.call("agent_watch", json!({"task_id": task["task_id"]}))).collect());
    sheet.peak("The daemon's peak", &world.daemon());

    let _viewer = Viewer::start(world, &["--no-token"]);
    sheet.time("`agent_run_task`, beside a viewer", || all(&mut mcp, "agent_run_task", size), check);
}

fn all(mcp: &mut Mcp, tool: &str, size: Size) -> Vec<Reply> {
    let call = |number| json!({"name": tool, "arguments": {"prompt": format!("chore {number}")}});
    let calls: Vec<u64> = (0..size.at_once).map(|number| mcp.request("tools/call", call(number))).collect();
    calls.into_iter().map(|call| mcp.reply(call)).collect()
}
