// Drives a gateway with one of the two TypeScript SDKs, and exits 1 if anything is amiss.
import assert from "node:assert/strict";

const [sdk, url, token, folder] = process.argv.slice(2);
const modern = sdk === "modern";
const { Client } = await import(modern ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = await import(
  modern ? "@modelcontextprotocol/client" : "@modelcontextprotocol/sdk/client/streamableHttp.js"
);

const client = new Client({ name: "test", version: "0" }, modern ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {});
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }));
const call = (name, args) => client.callTool({ name, arguments: args });

// A server that is slow to start is left out of a list, so each is called first.
await call("read", { path: "docs/a.txt" });
assert.match((await call("git_status", { repo_path: folder })).content[0].text, /secret\.key/);
assert.equal((await call("demo_get-sum", { a: 1, b: 2 })).isError, undefined);

const names = (await client.listTools()).tools.map((tool) => tool.name);
assert.deepEqual(names.filter((name) => !name.startsWith("demo_")), ["read", "git_status"]);

// From here on, the SDK holds results against the listed output schemas.
assert.equal((await call("read", { path: "docs/a.txt" })).structuredContent.content, "plain words");
const refused = await call("read", { path: "secret.key" });
assert.equal(refused.isError, true);
assert.match(refused.content[0].text, /^RESOURCE_NOT_AUTHORIZED: /);

const { resources } = await client.listResources();
assert.ok((await client.readResource({ uri: resources[0].uri })).contents[0].text);
await client.close();
