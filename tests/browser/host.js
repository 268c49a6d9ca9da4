// The board in a sandboxed iframe, behind the official host bridge.

import { build } from "esbuild";

const HOST = `
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";
window.showBoard = async (html, theme) => {
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.sandbox = "allow-scripts";
  frame.style = "width: 100%; border: 0; display: block";
  const host = { name: "host", version: "1" };
  window.bridge = new AppBridge(null, host, { serverTools: {}, openLinks: {} }, { hostContext: { theme } });
  bridge.oncalltool = (params) => window.callTool(params);
  bridge.onsizechange = ({ height }) => (frame.style.height = height + "px");
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = html;
};`;

/** Gives the board's frame, and the tool calls that it makes. */
export async function showBoard(world, page, theme = "light") {
  const [request, calls] = [await world.mcp(), []];
  const tool = (await request("tools/list", {})).tools.find(({ name }) => name === "agent_task_board");
  const { contents } = await request("resources/read", { uri: tool._meta.ui.resourceUri });
  const bundle = await build({
    stdin: { contents: HOST, resolveDir: import.meta.dirname },
    bundle: true,
    write: false,
  });
  await page.exposeFunction("callTool", (params) => calls.push(params) && request("tools/call", params));
  await page.setContent('<body style="margin: 0">');
  await page.addScriptTag({ content: bundle.outputFiles[0].text });
  await page.evaluate(([html, theme]) => window.showBoard(html, theme), [contents[0].text, theme]);
  return { board: page.frameLocator("iframe"), calls };
}
