// Uses the real filesystem, memory and everything servers through Writ, with an official client.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { CreateMessageRequestSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { compactVerify, createLocalJWKSet } from "jose";
import { callTool, connect, eventually, v2 } from "./clients.mjs";

const { BIN, DOOR, WORK, GATEWAY, AGENT_KEY, APPROVER_KEY } = process.env;

const script = (name) => resolve("node_modules/@modelcontextprotocol", `server-${name}`, "dist/index.js");
const direct = (name) => ({
  command: "node", args: name === "filesystem" ? [script(name), WORK] : [script(name)],
  env: { MEMORY_FILE_PATH: join(WORK, "memory.jsonl") }, stderr: "ignore",
});
function governed(name) {
  if (DOOR === "hosted") return { url: `${GATEWAY}/mcp/servers/${name}`, key: AGENT_KEY };
  const { command, args, env } = direct(name);
  return { command: join(BIN, "writ"), args: ["wrap", "--name", name, "--", command, ...args], env: { ...env, WRIT_URL: GATEWAY, WRIT_API_KEY: AGENT_KEY } };
}

async function gateway(path, body, key = APPROVER_KEY) {
  const response = await fetch(`${GATEWAY}/v1/actions${path}`, { method: body ? "POST" : "GET", headers: { "X-API-Key": key }, body: JSON.stringify(body) });
  assert.ok(response.ok, `${path}: ${response.status}`);
  return response.json();
}
const actions = async (tool) => (await gateway("")).actions.filter((action) => action.envelope.tool === tool);
const held = (tool) => eventually(`${tool} is held`, async () => (await actions(tool)).find((action) => action.state === "AWAITING_APPROVAL"));
async function approve(tool) {
  const { runId, simulation: { actionDigest, simulationId, policySnapshotId } } = await held(tool);
  await gateway(`/${runId}/approve`, { actionDigest, simulationId, policySnapshotId });
}
async function text(client, name, args, options) {
  const result = await callTool(client, name, args, options);
  assert.ok(!result.isError, JSON.stringify(result));
  return result.content.map((item) => item.text).join("\n");
}

// open also checks that a host sees the very tools that it would see without Writ.
async function open(name, options, prepare) {
  const [plain, client] = await Promise.all([connect(direct(name), options, prepare), connect(governed(name), options, prepare)]);
  const { tools } = await client.listTools();
  assert.deepEqual(tools, (await plain.listTools()).tools);
  await plain.close();
  return [client, tools];
}

{
  const [client] = await open("filesystem");
  const path = join(WORK, "note.txt");
  writeFileSync(join(WORK, "there.txt"), "a read passes");
  assert.equal(await text(client, "read_text_file", { path: join(WORK, "there.txt") }), "a read passes");

  // The host gives up while the write is held. It is approved later, and runs when the host calls again.
  writeFileSync(path, "as it was");
  const write = { path, content: "written once" };
  const giveUp = new AbortController();
  const abandoned = callTool(client, "write_file", write, { signal: giveUp.signal });
  await held("write_file");
  giveUp.abort();
  await assert.rejects(abandoned);
  await client.ping();
  await approve("write_file");
  assert.equal(readFileSync(path, "utf8"), "as it was");

  // It calls twice at once. The client checks both results against the tool's schema, and one is marked in each part.
  const results = await Promise.all([callTool(client, "write_file", write), callTool(client, "write_file", write)]);
  for (const part of ["content", "structuredContent"]) {
    const shown = results.map((result) => JSON.stringify(result[part]));
    assert.equal(shown.filter((words) => words.includes("Successfully wrote")).length, 2);
    assert.equal(shown.filter((words) => words.includes("was not run again")).length, 1);
  }
  assert.equal(readFileSync(path, "utf8"), "written once");
  const [written, ...others] = await actions("write_file");
  assert.deepEqual([written.state, others], ["SUCCEEDED", []]);

  const { runId, ...undo } = written.undo;
  const { action: { runId: undoId } } = await gateway(`/${runId}/compensations`, undo, AGENT_KEY);
  await approve("write_file.undo");
  await eventually("it is undone", async () => (await gateway(`/${runId}`)).action.undone);
  assert.equal(readFileSync(path, "utf8"), "as it was");
  const keys = createLocalJWKSet(await (await fetch(`${GATEWAY}/.well-known/jwks.json`)).json());
  for (const id of [runId, undoId]) {
    const { payload } = await compactVerify((await gateway(`/${id}/evidence`)).jws, keys);
    const receipt = JSON.parse(new TextDecoder().decode(payload));
    assert.deepEqual([receipt.runId, receipt.state, receipt.approvals.length], [id, "SUCCEEDED", 1]);
  }
  await client.close();
}

{
  const [client] = await open("memory");
  const pending = text(client, "create_entities", { entities: [{ name: "Writ", entityType: "project", observations: [] }] });
  await approve("create_entities");
  await pending;
  assert.match(await text(client, "read_graph", {}), /"Writ"/);
  await client.close();
}

{
  const [basic, few] = await open("everything");
  const [client, more] = await open("everything", { capabilities: { sampling: {}, elicitation: {} } }, (host) => {
    host.setRequestHandler(v2 ? "sampling/createMessage" : CreateMessageRequestSchema, () => ({ model: "m", role: "assistant", content: { type: "text", text: "sampled" } }));
    host.setRequestHandler(v2 ? "elicitation/create" : ElicitRequestSchema, () => ({ action: "decline" }));
  });
  assert.ok(more.length > few.length);
  assert.equal((await basic.listTools()).tools.length, few.length);
  assert.match(await text(client, "trigger-sampling-request", { prompt: "hello" }), /sampled/);
  assert.match(await text(client, "trigger-elicitation-request", {}), /decline/);
  assert.ok(!(await text(client, "get-env", {})).includes(AGENT_KEY));
  const { resources } = await client.listResources();
  assert.ok((await client.readResource({ uri: resources[0].uri })).contents.length > 0);
  assert.ok((await client.getPrompt({ name: "simple-prompt" })).messages.length > 0);

  // The operator calls this slow tool a write. The host times out while it runs, and calls again.
  const slow = { duration: 2, steps: 20 };
  let progress = 0;
  await assert.rejects(callTool(client, "trigger-long-running-operation", slow, { timeout: 1200, onprogress: () => progress++ }), /timed out/i);
  assert.ok(progress > 0);
  assert.match(await text(client, "trigger-long-running-operation", slow), /completed[^]*was not run again/);
  assert.equal((await actions("trigger-long-running-operation")).length, 1);
  await Promise.all([basic.close(), client.close()]);
}
