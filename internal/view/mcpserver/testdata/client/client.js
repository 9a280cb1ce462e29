// Calls skillnode's tools with the official TypeScript client, and prints what came back.
//
//   node client.js http URL            (a token, if any, is in SKILLNODE_TOKEN)
//   node client.js stdio COMMAND ARG…
//
// Standard input is a JSON array of {name, arguments}.
import { json } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [kind, target, ...args] = process.argv.slice(2);
const token = process.env.SKILLNODE_TOKEN;
const headers = token ? { Authorization: `Bearer ${token}` } : {};
const transport = kind === "http"
  ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
  : new StdioClientTransport({ command: target, args, env: process.env });

const client = new Client({ name: "skillnode-test", version: "1.0.0" });
client.onerror = (error) => {
  if (error.name === "AbortError") return; // close() cancels the client's own requests
  console.error(error);
  process.exitCode = 1;
};
await client.connect(transport);

// Having listed the tools, the client holds each result to its output schema.
const { tools } = await client.listTools();
const results = [];
for (const call of await json(process.stdin)) results.push(await client.callTool(call));
await client.close();
console.log(JSON.stringify({ tools, results }));
