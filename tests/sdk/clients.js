// The two SDKs behind one interface. Each starts `server` itself, and opens in the given `mode`.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

export async function typescript(server, mode) {
  const client = new Client({ name: "scenario", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(new StdioClientTransport(server));
  return {
    version: client.getNegotiatedProtocolVersion(),
    list: () => client.listTools(),
    async call(name, parameters) {
      const progress = [];
      const onprogress = ({ message }) => progress.push(message);
      return { result: await client.callTool({ name, arguments: parameters }, { onprogress }), progress };
    },
    close: () => client.close(),
  };
}

export async function python(server, mode) {
  const words = [join(import.meta.dirname, "bridge.py"), JSON.stringify(server), mode];
  const bridge = spawn(process.env.PYTHON ?? "python3", words, { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(bridge, "close");
  const replies = createInterface(bridge.stdout)[Symbol.asyncIterator]();
  const ask = async (request) => {
    bridge.stdin.write(`${JSON.stringify(request)}\n`);
    const { value } = await replies.next();
    assert.ok(value, "the Python client has gone; PYTHON must have tests/sdk/requirements.txt");
    return JSON.parse(value);
  };
  return {
    version: (await ask({ method: "version" })).result,
    list: async () => (await ask({ method: "list" })).result,
    call: (name, parameters) => ask({ method: "call", name, arguments: parameters }),
    async close() {
      bridge.stdin.end();
      assert.deepEqual(await ended, [0, null]);
    },
  };
}
