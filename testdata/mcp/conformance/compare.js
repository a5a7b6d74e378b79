import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const work = process.argv[2];

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

// Runs use with the conformance server, which keeps sessions only for the legacy revision.
async function withUpstream(revision, use) {
  const probe = createServer();
  const address = `127.0.0.1:${await listen(probe)}`;
  await once(probe.close(), "close");
  const server = spawn("everything-server", ["-http", address, `-stateless=${revision >= "2026"}`], { stdio: "ignore" });
  try {
    for (let tries = 0; !(await fetch(`http://${address}`).catch(() => null)); tries++) {
      if (tries > 200) throw new Error("the conformance server did not start");
      await sleep(50);
    }
    return await use(`http://${address}/mcp`);
  } finally {
    server.kill();
  }
}

// The suite sends no token, so a shim adds one and changes nothing else.
async function withShim(target, token, use) {
  const shim = createServer((incoming, outgoing) => {
    const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${token}`];
    const forwarded = request(target, { method: incoming.method, headers }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
      answer.pipe(outgoing);
    });
    forwarded.on("error", () => outgoing.destroy());
    outgoing.on("close", () => outgoing.writableEnded || forwarded.destroy());
    incoming.pipe(forwarded);
  });
  try {
    return await use(`http://127.0.0.1:${await listen(shim)}/mcp`);
  } finally {
    shim.close();
    shim.closeAllConnections();
  }
}

async function withVicar(revision, upstream, use) {
  const program = `echo "$VICAR_MCP_URL $VICAR_TOKEN"; cat`;
  const vicar = spawn("vicar", ["exec", "--store", join(work, `${revision}.db`), "--agent", "suite", "--", "sh", "-c", program], {
    env: { ...process.env, UPSTREAM_URL: upstream },
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(vicar, "exit");
  const [greeting] = await Promise.race([once(vicar.stdout, "data"), exited]);
  try {
    return await withShim(...String(greeting).trim().split(" "), use);
  } finally {
    vicar.stdin.end();
    await exited;
  }
}

// Gives each scenario's checks, by the scenario's name.
async function runSuite(revision, url, name) {
  const folder = join(work, `${name}-${revision}`);
  await once(spawn("conformance", ["server", "--url", url, "--requirements", revision, "-o", folder], { stdio: "ignore" }), "exit");
  return new Map(readdirSync(folder).map((entry) => [
    entry.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ""),
    JSON.parse(readFileSync(join(folder, entry, "checks.json"))),
  ]));
}

const passes = (checks) => checks?.every((check) => check.status !== "FAILURE");

// A check that is skipped or only warned about through vicar is lost too. Those of event
// streams do not apply where vicar answers with plain JSON, as the protocol lets it.
function lostChecks(direct, through = []) {
  const passed = (checks, id) => checks.filter((check) => check.id === id && check.status === "SUCCESS").length;
  const ids = new Set(direct.map((check) => check.id).filter((id) => !id.startsWith("server-sse-")));
  return [...ids].filter((id) => passed(through, id) < Math.min(1, passed(direct, id)));
}

for (const revision of ["2026-07-28", "2025-11-25"]) {
  const direct = await withUpstream(revision, (url) => runSuite(revision, url, "direct"));
  const through = await withUpstream(revision, (upstream) => withVicar(revision, upstream, (url) => runSuite(revision, url, "vicar")));
  const expected = [...direct].filter(([, checks]) => passes(checks));
  const lost = expected.filter(([name, checks]) => !passes(through.get(name)) || lostChecks(checks, through.get(name)).length > 0);
  console.log(`${revision}: of ${direct.size} scenarios, ${expected.length} pass directly, and ${expected.length - lost.length} of those through vicar`);
  for (const [name, checks] of lost) {
    console.log(`  ${name} loses: ${lostChecks(checks, through.get(name)).join(", ")}`);
    for (const check of through.get(name) ?? []) {
      if (!["SUCCESS", "INFO"].includes(check.status)) console.log(`    ${check.status} ${check.id}: ${check.errorMessage ?? check.description}`);
    }
  }
  if (lost.length > 0 || expected.length === 0) process.exitCode = 1;
}
