//! The `agent_*` tools.

pub mod board;
mod changes;
mod judging;
mod permissions;
mod read;
mod run;
pub mod wait;
mod worktrees;

use super::tool::{Nature, ToolSpec};

pub const INSTRUCTIONS: &str = "\
Delegate work to a coding agent that runs on this machine. Give it a prompt that stands alone, and the project's directory as cwd.
- Short work: agent_run_task waits for the result. If it returns with running=true, the task goes on: call agent_watch with its next_since_line until running is false.
- Long or parallel work: agent_start_task returns at once; then agent_watch. To supervise, watch with until=\"change\", read the new lines, and call agent_cancel_task if the agent drifts.
- agent_run_followup continues the same conversation, also after a failure or a cancel. Sent to a running task, it steers the agent.
- Status \"waiting\" means that the agent is blocked on a request. Show it to the user, then call agent_answer_permission.
- Tasks that edit one repository at the same time should each have isolate=true; agent_merge brings each one's work home.
- A result names its changed_files. agent_task_diff shows the changes, and agent_undo takes them back.
- An agent's word is no evidence: give verify, such as the test command, and the task is done only if that passes.
- For anything risky, agent_plan_task first: it only reads, and a follow-up carries the plan out.
Tasks outlive this connection. A result with denials is not a clean success: tell the user what was denied.";

pub fn tools() -> Vec<ToolSpec> {
    use Nature::{Delegates, Reads, Rewinds, Stops};
    vec![
        ToolSpec::new(
            "agent_run_task",
            Delegates,
            "Hand a task to a coding agent and wait for its result. If it takes longer than the watch window, this returns running=true and the task goes on: follow it with agent_watch.",
            run::run_task,
        ),
        ToolSpec::new(
            "agent_plan_task",
            Delegates,
            "As agent_run_task, but the agent can only read, and answers with a plan. A follow-up carries the plan out.",
            run::plan_task,
        ),
        ToolSpec::new(
            "agent_start_task",
            Delegates,
            "Hand a task to a coding agent and return at once with its task_id. Follow it with agent_watch.",
            run::start_task,
        ),
        ToolSpec::new(
            "agent_run_followup",
            Delegates,
            "Send the next message in a task's conversation, and wait as agent_run_task does.",
            run::run_followup,
        ),
        ToolSpec::new(
            "agent_send_followup",
            Delegates,
            "Send the next message in a task's conversation, and return at once. If the task is running, the message is steered into its turn or queued; delivery says which.",
            run::send_followup,
        ),
        ToolSpec::new(
            "agent_watch",
            Reads,
            "Wait for a task to end, need an answer or print something new; or for any of several to end or need an answer. It returns within the watch window: while running is true, call it again with next_since_line.",
            read::watch,
        ),
        ToolSpec::new("agent_task_status", Reads, "A task's status, result and cost, now.", read::status),
        ToolSpec::new(
            "agent_get_output",
            Reads,
            "Read a task's transcript by line. With neither since_line nor max_lines, its last 400 lines.",
            read::output,
        ),
        ToolSpec::new(
            "agent_cancel_task",
            Stops,
            "Stop a task's turn and every process that it started. Edits already made stay.",
            run::cancel,
        ),
        ToolSpec::new(
            "agent_task_diff",
            Reads,
            "What a task changed, committed or not, without the user's own edits: a line for each file, and the patch if asked.",
            changes::diff,
        ),
        ToolSpec::new(
            "agent_undo",
            Rewinds,
            "Take back the files that a task's last turn changed; call again for the turn before. Later edits are kept. If they overlap, nothing changes and the files are named.",
            changes::undo,
        ),
        ToolSpec::new(
            "agent_merge",
            Stops,
            "Bring an isolated task's work, committed or not, into the checkout that it came from. Local edits are kept. A conflict changes nothing, and names the files.",
            worktrees::merge,
        ),
        ToolSpec::new(
            "agent_remove_worktree",
            Stops,
            "Remove an isolated task's worktree and branch. Refused if that would drop unmerged work, unless forced.",
            worktrees::remove,
        ),
        ToolSpec::new(
            "agent_review",
            Delegates,
            "Have a fresh agent, which can only read, review uncommitted work, or what is staged, a branch or a task. The result has its verdict, PASS or FAIL.",
            judging::review,
        ),
        ToolSpec::new(
            "agent_race",
            Delegates,
            "Give one prompt to several agents, each in its own git worktree, and rank those that pass. Nothing is merged. While running is true, call it again with race_id.",
            judging::race,
        ),
        ToolSpec::new(
            "agent_list_tasks",
            Reads,
            "List tasks from every client, newest first.",
            read::list_tasks,
        ),
        ToolSpec::new(
            "agent_task_board",
            Reads,
            "Show the user a live board of the tasks, where they can answer and cancel. It also lists them.",
            board::board,
        )
        .with_view(board::URI),
        ToolSpec::new(
            "agent_list_agents",
            Reads,
            "List the agents, and whether each is installed.",
            read::list_agents,
        ),
        ToolSpec::new(
            "agent_diagnose",
            Reads,
            "Find out why an agent does not run: its path, version and login, and variables that are missing. Call it when a task fails for no clear reason.",
            read::diagnose,
        ),
        ToolSpec::new(
            "agent_answer_permission",
            Delegates,
            "Allow or deny what a waiting task asks for, or answer its question. The decision is the user's.",
            permissions::answer,
        ),
        ToolSpec::new(
            "agent_list_permissions",
            Reads,
            "List open requests and standing grants.",
            permissions::list,
        ),
        ToolSpec::new(
            "agent_revoke_permission",
            Stops,
            "Take standing grants back, in every repository.",
            permissions::revoke,
        ),
    ]
}
