// A use of every tool. `call(tool, parameters, expected)` gives the result's fields, once they are checked.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

function git(world, cwd, ...words) {
  const identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"];
  return execFileSync("git", [...identity, ...words], {
    cwd,
    env: world.env,
    encoding: "utf8",
    stdio: "pipe",
  });
}

/** The project becomes a clone of a bare remote, and a second agent joins the mock. */
export async function prepare(world) {
  world.agent("scribe", "echo scribe >race.txt; echo more >>race.txt; echo Written.");
  git(world, world.root, "init", "--bare", "-b", "main", "remote.git");
  git(world, world.project, "init", "-b", "main");
  git(world, world.project, "remote", "add", "origin", join(world.root, "remote.git"));
  writeFileSync(join(world.project, "code.txt"), "one\n");
  await world.run("collab", "init");
  git(world, world.project, "add", ".");
  git(world, world.project, "commit", "-m", "Start");
  git(world, world.project, "push", "origin", "main");
}

const mock = (prompt, more) => ({ agent: "mock", prompt, ...more });

async function conversation(call, world) {
  await call("agent_list_agents", {}, { default_agent: "claude" });
  await call("agent_diagnose", {}, { spawn_works: true });
  const { task_id } = await call("agent_plan_task", mock("say A plan."), {
    result: "A plan.",
    access: "read",
  });
  const follow = (prompt) => ({ task_id, prompt });
  await call("agent_run_followup", follow("write note.txt hello"), { changed_files: ["note.txt"] });
  await call("agent_task_diff", { task_id, patch: true }, { lines_added: 1, patch: /\+hello/ });
  const review = { agent: "mock", request: "say VERDICT: PASS" };
  await call("agent_review", review, { verdict: "PASS" });
  await call("agent_undo", { task_id }, { removed: ["note.txt"] });
  assert.ok(!existsSync(join(world.project, "note.txt")));

  const { next_since_line } = await call("agent_send_followup", follow("count 1; sleep 600"), {
    running: true,
  });
  await call("agent_watch", { task_id, until: "change", since_line: next_since_line }, { text: /\w/ });
  await call("agent_cancel_task", { task_id }, { status: "canceled" });
  await call("agent_watch", { task_ids: [task_id, "task-2"] }, { running: false });
  await call("agent_task_status", { task_id }, { turns: 3 });
  await call("agent_get_output", { task_id }, { text: /> say A plan/ });
  for (const tool of ["agent_list_tasks", "agent_task_board"]) {
    assert.equal((await call(tool, {})).tasks.length, 2);
  }
}

async function permissions(call) {
  const { task_id } = await call("agent_start_task", mock("run git status"), { running: true });
  await call("agent_watch", { task_id }, { status: "waiting", request: /git status/ });
  assert.equal((await call("agent_list_permissions", {})).waiting[0].task_id, task_id);
  const { granted } = await call("agent_answer_permission", { task_id, allow: true, remember: true });
  await call("agent_watch", { task_id }, { status: "done", text: /^Ran/ });
  await call("agent_list_permissions", {}, { granted: [granted] });
  await call("agent_revoke_permission", { tool: granted.tool }, { granted: [] });
}

async function worktrees(call, world) {
  const { task_id } = await call("agent_run_task", mock("write apart.txt done", { isolate: true }));
  await call("agent_merge", { task_id }, { merged_files: ["apart.txt"] });
  assert.equal(readFileSync(join(world.project, "apart.txt"), "utf8"), "done\n");
  await call("agent_remove_worktree", { task_id }, { worktree_removed: true });

  const race = await call("agent_race", { agents: ["scribe", "mock"], prompt: "write race.txt mock" });
  assert.deepEqual([race.winner, race.tasks[0].agent], [race.tasks[0].task_id, "mock"]);
}

async function terminals(call) {
  const command = `trap 'exit 7' TERM; while printf 'name? '; read -r name; do echo "hello $name"; done`;
  const { sessionId } = await call("spawn", { command, waitFor: "name\\?" }, { matched: true });
  await call("send_input", { sessionId, text: "Ada" }, { alive: true });
  await call("wait_for", { sessionId, pattern: "hello \\w+", timeoutMs: 20_000.5 }, { match: "hello Ada" });
  await call("send_keys", { sessionId, keys: ["B", "o", "enter"], waitFor: "hello Bo" }, { keysSent: 3 });
  await call("resize", { sessionId, cols: 60, rows: 10 }, { size: "60x10" });
  await call("get_screen", { sessionId, search: "hello a" }, { searchResults: /hello Ada/ });
  await call("get_screen", { sessionId, fromLine: 1 }, { screen: /^hello Ada/ });
  await call("get_screen", { sessionId, image: true }, { screen: /hello Bo/ });
  await call("wait_for_exit", { sessionId, timeoutMs: 1 }, { timedOut: true });
  await call("list_sessions", {}, { count: 1 });
  await call("close", { sessionId }, { closed: true, exitCode: 7 });
}

async function collab(call, world) {
  git(world, world.root, "clone", "remote.git", "reviewer");
  const side = (repoPath) => (tool, parameters, expected) =>
    call(`collab_${tool}`, { repoPath, ...parameters }, expected);
  const [worker, reviewer] = [world.project, join(world.root, "reviewer")].map(side);

  await worker("status", {}, { state: "closed" });
  await worker("open_phase", { phase: "p", goal: "Say two." }, { branch: "collab/p" });
  await worker("claim_work", {}, { state: "claude_working" });
  writeFileSync(join(world.project, "code.txt"), "two\n");
  writeFileSync(join(world.project, ".agent/CLAUDE_REPORT.md"), "It says two.");
  await worker("submit_report", { extraPaths: ["code.txt"] }, { state: "waiting_for_codex" });
  await reviewer("fetch", { phase: "p" }, { branchMatches: true });
  await reviewer("claim_review", { expectedBranch: "collab/p" }, { state: "codex_reviewing" });
  await reviewer("read_report", {}, { content: "It says two.", valid: true });
  await reviewer("write_verdict", { verdict: "PASS", accepted: "It does." }, { writtenVerdict: "PASS" });
  await reviewer("push_verdict", {}, { state: "codex_passed" });
  await worker("sync_status", {}, { verdict: "PASS" });
  await worker("read_verdict", {}, { accepted: "It does." });
  await worker("close", { reason: "Passed." }, { state: "closed" });
  assert.equal(git(world, join(world.root, "remote.git"), "show", "collab/p:code.txt"), "two\n");
}

export const PARTS = [conversation, permissions, worktrees, terminals, collab];
