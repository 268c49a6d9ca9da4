// The official SDKs call every tool, and each result has the fields that the manual gives it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { binary, World } from "../browser/world.js";
import { python, typescript } from "./clients.js";
import { faultsOf, TOOLS } from "./manual.js";
import { PARTS, prepare } from "./scenario.js";

const DEADLINE = 180_000;
/** `legacy` opens with `initialize`, and `auto` with `server/discover`. */
const VERSIONS = { legacy: /^2025-/, auto: /^2026-/ };

function checkSchema({ name, inputSchema }) {
  const { parameters, required } = TOOLS.get(name);
  assert.deepEqual(new Set(Object.keys(inputSchema.properties)), new Set(parameters), name);
  assert.deepEqual(new Set(inputSchema.required), new Set(required), name);
}

/** Checks both views of a result, and gives its fields. */
function fieldsOf(tool, { content: [{ text }, picture], structuredContent, isError }, expected) {
  assert.ok(!isError, `${tool}: ${text}`);
  if (picture) assert.equal(Buffer.from(picture.data, "base64").toString("latin1", 1, 4), "PNG");
  const fields = picture ? JSON.parse(text) : structuredContent;
  if (fields.next) assert.ok(text.includes(fields.next), `${tool}: ${text}`);
  else assert.deepEqual(JSON.parse(text), fields);
  for (const [name, value] of Object.entries(expected)) {
    const compare = value instanceof RegExp ? assert.match : assert.deepEqual;
    compare(fields[name], value, `${tool}: ${name} is not ${value} in ${JSON.stringify(fields)}`);
  }
  return fields;
}

async function useEveryTool(client, world) {
  const { tools } = await client.list();
  const uncalled = new Set(tools.map(({ name }) => name));
  assert.deepEqual(uncalled, new Set(TOOLS.keys()));
  tools.forEach(checkSchema);

  const [faults, progress] = [[], []];
  const call = async (tool, parameters, expected = {}) => {
    const reply = await client.call(tool, parameters);
    const fields = fieldsOf(tool, reply.result, expected);
    uncalled.delete(tool);
    faults.push(...faultsOf(tool, fields));
    progress.push(...reply.progress);
    return fields;
  };
  for (const part of PARTS) await part(call, world);
  assert.deepEqual({ uncalled: [...uncalled], faults }, { uncalled: [], faults: [] });
  assert.match(progress.join("\n"), /Reading the request/);

  const { result: refusal } = await client.call("agent_task_status", { task_id: "no-such-task" });
  assert.deepEqual([refusal.isError, Object.keys(refusal.structuredContent)], [true, ["error", "next"]]);
}

for (const connect of [typescript, python]) {
  for (const [mode, version] of Object.entries(VERSIONS)) {
    test(`the ${connect.name} SDK calls every tool, in its ${mode} mode`, {
      timeout: DEADLINE,
    }, async (t) => {
      const world = new World();
      t.after(() => world.end());
      await prepare(world);
      const args = ["mcp", "--tools", "agents,terminals,collab"];
      const client = await connect({ command: binary, args, cwd: world.project, env: world.env }, mode);
      try {
        assert.match(client.version, version);
        await useEveryTool(client, world);
      } finally {
        await client.close();
      }
    });
  }
}
