# Served at /openapi.json. openapi_test.go holds the routes, their scopes and their answers to it.
openapi: "3.1.0"
info:
  title: Writ
  version: "1"
  description: The REST routes of a Writ gateway. The credential fixes the tenant and the principal. Answers may gain fields. A `traceparent` header continues a trace. The MCP endpoints speak JSON-RPC, and list their own tools.
servers:
  - {url: /}
tags:
  - {name: actions, description: "Propose, approve, follow and undo writes."}
  - {name: runners, description: "Govern a tool that the caller has itself, and list sessions."}
  - {name: oversight, description: "Kill switches, grants and the log."}
  - {name: missions, description: Work of several steps.}
  - {name: capabilities, description: "What can be done, and how it has gone."}
  - {name: memory, description: What agents remember.}
  - {name: servers, description: MCP servers that the gateway hosts.}
  - {name: relay, description: For Writ's own commands. These routes may change.}
  - {name: identity, description: Tokens and public keys.}
  - {name: operations, description: Health and metrics.}
paths:
  /v1/actions:
    post:
      operationId: proposeAction
      tags: [actions]
      summary: Propose a write
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      parameters: [{$ref: "#/components/parameters/wait"}, {$ref: "#/components/parameters/until"}, {$ref: "#/components/parameters/Prefer"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Envelope"}}}}
      responses:
        "200":
          description: "A replay: the action that this key and envelope made before."
          content: {application/json: {schema: {$ref: "#/components/schemas/ActionReply"}}}
        "202": {description: The new action., content: {application/json: {schema: {$ref: "#/components/schemas/ActionReply"}}}}
        "403":
          description: Policy has denied it, or a kill switch or a lack of scope has refused it.
          content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listActions
      tags: [actions]
      summary: List or search actions, newest first
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      parameters:
        - {name: state, in: query, schema: {type: array, items: {$ref: "#/components/schemas/State"}}, explode: false}
        - {name: q, in: query, description: "Words that must all occur in the names, the runId or the first MiB of the arguments.", schema: {type: string, maxLength: 500}}
        - name: outcome
          in: query
          explode: false
          schema:
            type: array
            items: {type: string, enum: [succeeded, undone, failed, denied, rejected, stopped, expired, needs-approval, approved, running, outcome-unknown, needs-resolving]}
        - {name: since, in: query, description: "A day, an RFC 3339 time, or how long ago, such as `7d`.", schema: {type: string}}
        - {name: until, in: query, description: "As `since`. A day is included, and a time is not.", schema: {type: string}}
        - {name: agent, in: query, schema: {type: string}}
        - {name: approver, in: query, description: "Who has approved, rejected or resolved it.", schema: {type: string}}
        - {name: session, in: query, description: A session's id or key., schema: {type: string}}
        - {name: destination, in: query, schema: {type: string}}
        - {name: tool, in: query, schema: {type: string}}
        - {name: rule, in: query, schema: {type: string}}
        - {name: switch, in: query, description: "`SCOPE:VALUE` of the kill switch that has stopped it.", schema: {type: string}}
        - {name: id, in: query, description: The start of a runId., schema: {type: string}}
        - {name: count, in: query, description: Also count the matches., schema: {type: boolean, default: false}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
        - {name: cursor, in: query, description: "The `nextCursor` of the page before.", schema: {type: string}}
        - {$ref: "#/components/parameters/Prefer"}
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/ActionList"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/simulate:
    post:
      operationId: simulateAction
      tags: [actions]
      summary: Say what would become of a proposal
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Envelope"}}}}
      responses:
        "200":
          description: The decision, also if it is a denial.
          content:
            application/json: {schema: {type: object, required: [simulation], properties: {simulation: {$ref: "#/components/schemas/Simulation"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{runId}:
    get:
      operationId: getAction
      tags: [actions]
      summary: Read an action
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      parameters:
        - {$ref: "#/components/parameters/runId"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/Prefer"}
        - {name: exact, in: query, description: "For an approver: leave out the masks.", schema: {type: boolean, default: false}}
      responses:
        "200": {description: The action., content: {application/json: {schema: {$ref: "#/components/schemas/ActionReply"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{runId}/approve:
    post:
      operationId: approveAction
      tags: [actions]
      summary: Approve an action
      security: [{bearer: ["actions:approve"]}, {apiKey: ["actions:approve"]}]
      parameters:
        - {$ref: "#/components/parameters/runId"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/Prefer"}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Binding"}}}}
      responses:
        "200": {description: The action., content: {application/json: {schema: {$ref: "#/components/schemas/ActionReply"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{runId}/reject:
    post:
      operationId: rejectAction
      tags: [actions]
      summary: Reject an action
      security: [{bearer: ["actions:approve"]}, {apiKey: ["actions:approve"]}]
      parameters: [{$ref: "#/components/parameters/runId"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [reason]
              additionalProperties: false
              properties:
                reason: {type: string, minLength: 1, maxLength: 2000}
      responses:
        "200": {description: The action., content: {application/json: {schema: {$ref: "#/components/schemas/ActionReply"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{runId}/resolve:
    post:
      operationId: resolveAction
      tags: [actions]
      summary: Settle an action whose outcome is unknown, or correct one that rests on somebody's word
      security: [{bearer: ["actions:approve"]}, {apiKey: ["actions:approve"]}]
      parameters: [{$ref: "#/components/parameters/runId"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Resolution"}}}}
      responses:
        "200": {description: The action., content: {application/json: {schema: {$ref: "#/components/schemas/ActionReply"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{runId}/reconcile:
    post:
      operationId: reconcileAction
      tags: [actions]
      summary: Look an action up now
      security: [{bearer: ["actions:reconcile"]}, {apiKey: ["actions:reconcile"]}]
      parameters:
        - {$ref: "#/components/parameters/runId"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/Prefer"}
      responses:
        "202": {description: The lookup is scheduled., content: {application/json: {schema: {$ref: "#/components/schemas/Reconciliation"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{runId}/compensations:
    post:
      operationId: requestCompensation
      tags: [actions]
      summary: Ask for an undo
      security: [{bearer: ["actions:compensation"]}, {apiKey: ["actions:compensation"]}]
      parameters:
        - {$ref: "#/components/parameters/runId"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/Prefer"}
        - {name: Idempotency-Key, in: header, description: "A new one starts another undo, once one has failed.", schema: {type: string, minLength: 1, maxLength: 256}}
        - {name: session, in: query, description: The id of a session to list the undo under., schema: {type: string, maxLength: 128}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CompensationRequest"}}}}
      responses:
        "202":
          description: The undo, which is an action of its own.
          content: {application/json: {schema: {$ref: "#/components/schemas/CompensationReply"}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{runId}/compensations/{authorizationId}/approve:
    post:
      operationId: approveCompensation
      tags: [actions]
      summary: Approve an undo
      security: [{bearer: ["actions:approve"]}, {apiKey: ["actions:approve"]}]
      parameters:
        - {$ref: "#/components/parameters/runId"}
        - {name: authorizationId, in: path, required: true, schema: {type: string}}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/Prefer"}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [actionDigest, policySnapshotId]
              additionalProperties: false
              properties:
                actionDigest: {$ref: "#/components/schemas/Digest"}
                policySnapshotId: {type: string, minLength: 1, maxLength: 256}
                signature: {type: string}
      responses:
        "202": {description: The undo., content: {application/json: {schema: {$ref: "#/components/schemas/CompensationReply"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/{runId}/evidence:
    get:
      operationId: getEvidence
      tags: [actions]
      summary: Fetch an action's signed receipt
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      parameters:
        - {$ref: "#/components/parameters/runId"}
        - {$ref: "#/components/parameters/wait"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/Prefer"}
      responses:
        "200": {description: The evidence., content: {application/json: {schema: {$ref: "#/components/schemas/Evidence"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/reads:
    post:
      operationId: makeRead
      tags: [actions]
      summary: Make one of a connector's reads
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tool, destination, effectType, args]
              properties:
                tool: {type: string}
                destination: {type: string}
                effectType: {type: string}
                args: {type: object}
                source: {type: string, default: api}
                package: {type: string, default: unknown}
                model: {type: string, default: unknown}
      responses:
        "200":
          description: What was read, masked.
          content: {application/json: {schema: {type: object, required: [result], properties: {result: {description: Any JSON value.}}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/catalog:
    get:
      operationId: getCatalog
      tags: [actions]
      summary: List what can be proposed
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      parameters: [{name: servers, in: query, description: Whether hosted servers' tools are listed., schema: {type: boolean, default: true}}]
      responses:
        "200":
          description: The operations.
          content:
            application/json:
              schema: {type: object, required: [operations], properties: {operations: {type: array, items: {$ref: "#/components/schemas/Operation"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/kill-switches:
    get:
      operationId: listKillSwitches
      tags: [oversight]
      summary: List kill switches
      security: [{bearer: ["actions:kill"]}, {apiKey: ["actions:kill"]}, {bearer: ["actions:approve"]}, {apiKey: ["actions:approve"]}]
      responses:
        "200":
          description: The switches.
          content:
            application/json:
              schema:
                type: object
                required: [killSwitches]
                properties:
                  killSwitches: {type: array, items: {$ref: "#/components/schemas/KillSwitch"}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/actions/kill-switches/{scope}/{value}:
    put:
      operationId: setKillSwitch
      tags: [oversight]
      summary: Set a kill switch
      security: [{bearer: ["actions:kill"]}, {apiKey: ["actions:kill"]}]
      parameters:
        - {name: scope, in: path, required: true, schema: {$ref: "#/components/schemas/KillScope"}}
        - {name: value, in: path, required: true, schema: {type: string}}
        - {name: known, in: query, description: "Refuse, with 409 `KILL_SWITCH_MATCHES_NOTHING`, a value that is no known name.", schema: {type: boolean, default: false}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [enabled]
              additionalProperties: false
              properties:
                enabled: {type: boolean}
                reason: {type: string, maxLength: 2000}
      responses:
        "200":
          description: The switch.
          content:
            application/json: {schema: {type: object, required: [killSwitch], properties: {killSwitch: {$ref: "#/components/schemas/KillSwitch"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: removeKillSwitch
      tags: [oversight]
      summary: Remove a kill switch
      security: [{bearer: ["actions:kill"]}, {apiKey: ["actions:kill"]}]
      parameters:
        - {name: scope, in: path, required: true, schema: {$ref: "#/components/schemas/KillScope"}}
        - {name: value, in: path, required: true, schema: {type: string}}
      responses:
        "204": {description: Done.}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/grants:
    get:
      operationId: listGrants
      tags: [oversight]
      summary: List the grants in force
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      responses:
        "200":
          description: The grants.
          content:
            application/json:
              schema: {type: object, required: [grants], properties: {grants: {type: array, items: {$ref: "#/components/schemas/Grant"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/grants/{grantId}:
    delete:
      operationId: revokeGrant
      tags: [oversight]
      summary: Revoke a grant
      description: Takes an approver's or an admin's credential.
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      parameters: [{name: grantId, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The grant.
          content: {application/json: {schema: {type: object, required: [grant], properties: {grant: {$ref: "#/components/schemas/Grant"}}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/calls:
    post:
      operationId: useTool
      tags: [runners]
      summary: Ask about a call of the caller's own tool, and claim it if it may run
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      parameters: [{$ref: "#/components/parameters/wait"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ToolUse"}}}}
      responses:
        "200": {description: The ruling., content: {application/json: {schema: {$ref: "#/components/schemas/Ruling"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/calls/{runId}/report:
    post:
      operationId: reportToolUse
      tags: [runners]
      summary: Report what came of the call
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      parameters: [{$ref: "#/components/parameters/runId"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
      responses:
        "200": {description: It is recorded., content: {application/json: {schema: {type: object}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/sessions:
    get:
      operationId: listSessions
      tags: [runners]
      summary: List the sessions that have proposed a write, the last active first
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      parameters:
        - {name: id, in: query, description: The start of an id or a key., schema: {type: string, maxLength: 128}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
      responses:
        "200":
          description: An agent gets its own.
          content: {application/json: {schema: {type: object, required: [sessions], properties: {sessions: {type: array, items: {$ref: "#/components/schemas/Session"}}}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/sessions/{key}:
    get:
      operationId: getSession
      tags: [runners]
      summary: Read a session's writes, newest first
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      parameters:
        - {name: key, in: path, required: true, schema: {type: string}}
        - {name: before, in: query, description: The `next` of an earlier page., schema: {type: integer}}
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/log:
    get:
      operationId: readLog
      tags: [oversight]
      summary: Read the tenant's entries in the log, oldest first
      security: [{bearer: ["log:read"]}, {apiKey: ["log:read"]}]
      parameters:
        - {name: after, in: query, description: The `next` of an earlier page., schema: {type: integer, minimum: -1, default: -1}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}}
        - {name: wait, in: query, description: "Holds the answer until there is an entry, for a duration such as `30s`, up to `5m`.", schema: {type: string}}
      responses:
        "200":
          description: A page. It may be empty, and still move the cursor.
          content:
            application/json:
              schema:
                type: object
                required: [entries, next, proof]
                properties:
                  entries:
                    type: array
                    items: {type: object, required: [index, hash, entry], properties: {index: {type: integer}, hash: {type: string}, entry: {type: object}}}
                  next: {type: integer}
                  proof:
                    type: object
                    required: [checkpoint, hashes, jws]
                    properties: {checkpoint: {type: string}, hashes: {type: array, items: {type: string}}, jws: {type: string}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/servers:
    get:
      operationId: listServers
      tags: [relay]
      summary: List hosted servers, and tool definitions that wait for a person
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      responses:
        "200":
          description: Both lists, and the accounts with which servers have been wrapped.
          content:
            application/json:
              schema:
                type: object
                required: [hosted, changes, accounts]
                properties:
                  hosted: {type: array, items: {$ref: "#/components/schemas/HostedServer"}}
                  changes: {type: array, items: {$ref: "#/components/schemas/ToolChange"}}
                  accounts: {type: array, items: {$ref: "#/components/schemas/Account"}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/servers/accept:
    post:
      operationId: acceptTool
      tags: [relay]
      summary: Accept a tool's changed definition
      security: [{bearer: ["actions:approve"]}, {apiKey: ["actions:approve"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [serverId, tool, digest]
              additionalProperties: false
              properties:
                serverId: {type: string}
                tool: {type: string}
                digest: {type: string}
      responses:
        "204": {description: Done.}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/servers/decline:
    post:
      operationId: declineTool
      tags: [relay]
      summary: Leave a tool's changed definition withheld
      security: [{bearer: ["actions:approve"]}, {apiKey: ["actions:approve"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [serverId, tool, digest]
              additionalProperties: false
              properties:
                serverId: {type: string}
                tool: {type: string}
                digest: {type: string}
      responses:
        "204": {description: Done.}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/servers/link:
    post:
      operationId: linkAccount
      tags: [relay]
      summary: Say that a wrapped server's changed credentials are for the same account
      security: [{bearer: ["actions:approve"]}, {apiKey: ["actions:approve"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [account, sameAs]
              additionalProperties: false
              properties:
                account: {type: string}
                sameAs: {type: string}
      responses:
        "204": {description: Done.}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/tools:
    post:
      operationId: pinTools
      tags: [relay]
      summary: Check a server's tools against their pins
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [server, profile, tools]
              additionalProperties: false
              properties:
                server: {$ref: "#/components/schemas/Server"}
                profile: {$ref: "#/components/schemas/Digest"}
                tools: {type: array, maxItems: 10000, items: {type: object}}
                account: {type: string, description: "The target's, since a server may list other tools to another."}
                unpinned: {type: boolean, description: "The tools are Writ's own, so only policy is asked."}
      responses:
        "200":
          description: The verdict on each tool, in order.
          content:
            application/json:
              schema:
                type: object
                required: [verdicts]
                properties:
                  verdicts:
                    type: array
                    items:
                      type: object
                      required: [digest]
                      properties:
                        digest: {type: string}
                        withheld: {type: boolean}
                        ruledOut: {type: boolean}
                        readOnly: {type: boolean}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/mask:
    get:
      operationId: getMask
      tags: [relay]
      summary: Read what a relay must mask
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      responses:
        "200": {description: The rules., content: {application/json: {schema: {$ref: "#/components/schemas/Mask"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/reads:
    post:
      operationId: decideReads
      tags: [relay]
      summary: Ask which local files the caller may read
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [paths]
              additionalProperties: false
              properties:
                host: {type: string}
                paths: {type: array, maxItems: 1000, items: {type: string}}
      responses:
        "200":
          description: What policy says to a read of each file, in order.
          content: {application/json: {schema: {type: object, required: [effects], properties: {effects: {type: array, items: {type: string}}}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/calls:
    post:
      operationId: decideCall
      tags: [relay]
      summary: Decide a tool call, and claim it if it may run
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Call"}}}}
      responses:
        "200": {description: The ruling., content: {application/json: {schema: {$ref: "#/components/schemas/Ruling"}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/calls/{runId}/await:
    post:
      operationId: awaitCall
      tags: [relay]
      summary: Wait until it is worth asking again
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      parameters: [{$ref: "#/components/parameters/runId"}, {$ref: "#/components/parameters/wait"}, {name: call, in: query, schema: {type: string}}]
      responses:
        "200":
          description: Whether the call must show, by a delivery, that it is still open.
          content: {application/json: {schema: {type: object, required: [pinged], properties: {pinged: {type: boolean}}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/calls/{runId}/report:
    post:
      operationId: reportCall
      tags: [relay]
      summary: Report what came of a claim
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      parameters: [{$ref: "#/components/parameters/runId"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
      responses:
        "200":
          description: An errand, if there is one.
          content: {application/json: {schema: {type: object, properties: {errand: {$ref: "#/components/schemas/Errand"}}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/deliveries:
    post:
      operationId: recordDelivery
      tags: [relay]
      summary: Say what a call has been told
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Delivery"}}}}
      responses:
        "204": {description: Done.}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/refusals:
    post:
      operationId: recordRefusal
      tags: [relay]
      summary: Log a call of a tool that is withheld or unknown
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tool, code]
              additionalProperties: false
              properties: {destination: {type: string}, tool: {type: string}, code: {type: string, enum: [TOOL_WITHHELD, TOOL_UNKNOWN]}}
      responses:
        "204": {description: Done.}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/joins:
    post:
      operationId: joinSession
      tags: [relay]
      summary: List the action of an MCP call under the session of the host that has made it
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [session, host, tool, args]
              additionalProperties: false
              properties: {session: {type: string}, host: {type: string}, tool: {type: string}, args: {type: object}, took: {type: integer}}
      responses:
        "204": {description: "It is listed there, if there is one."}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/restores/{runId}:
    post:
      operationId: claimRestore
      tags: [relay]
      summary: Claim the undo of a host's files
      security: [{bearer: ["actions:compensation"]}, {apiKey: ["actions:compensation"]}]
      parameters: [{$ref: "#/components/parameters/runId"}]
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [claim], additionalProperties: false, properties: {claim: {type: string}}}}}}
      responses:
        "200":
          description: The errand, if it may start.
          content: {application/json: {schema: {type: object, properties: {errand: {$ref: "#/components/schemas/Errand"}}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/restores/{runId}/report:
    post:
      operationId: reportRestore
      tags: [relay]
      summary: Report what came of it
      security: [{bearer: ["actions:compensation"]}, {apiKey: ["actions:compensation"]}]
      parameters: [{$ref: "#/components/parameters/runId"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
      responses:
        "204": {description: It is recorded.}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/relay/poll:
    post:
      operationId: pollErrand
      tags: [relay]
      summary: Wait for a lookup or an undo to run
      security: [{bearer: ["actions:propose"]}, {apiKey: ["actions:propose"]}]
      parameters: [{$ref: "#/components/parameters/wait"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [target, claim]
              additionalProperties: false
              properties:
                target: {$ref: "#/components/schemas/Target"}
                claim: {type: string, minLength: 16, maxLength: 128}
      responses:
        "200":
          description: An errand, if there is one.
          content: {application/json: {schema: {type: object, properties: {errand: {$ref: "#/components/schemas/Errand"}}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /mcp/discover:
    post:
      operationId: discoverServer
      tags: [servers]
      summary: Describe an MCP server, without hosting it
      security: [{bearer: ["mcp:admin"]}, {apiKey: ["mcp:admin"]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ServerRequest"}}}}
      responses:
        "200":
          description: What it offers.
          content:
            application/json:
              schema:
                type: object
                required: [status, label, server, tools, toolCount, resources, prompts, durationMs, instruction]
                properties:
                  status: {const: discovered}
                  label: {type: string}
                  server:
                    type: object
                    required: [name, version, transport, url]
                    properties:
                      name: {type: string}
                      version: {type: string}
                      transport: {type: string}
                      url: {type: string}
                  tools: {type: array, items: {$ref: "#/components/schemas/ToolSummary"}}
                  toolCount: {type: integer}
                  resources: {type: array, items: {type: object, required: [uri, name], properties: {uri: {type: string}, name: {type: string}}}}
                  prompts: {type: array, items: {$ref: "#/components/schemas/ToolSummary"}}
                  durationMs: {type: integer}
                  instruction: {type: string}
        "400": {$ref: "#/components/responses/BadServerRequest"}
        "502": {$ref: "#/components/responses/ServerUnreachable"}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /mcp/connect:
    post:
      operationId: connectServer
      tags: [servers]
      summary: Host an MCP server
      security: [{bearer: ["mcp:admin"]}, {apiKey: ["mcp:admin"]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ServerRequest"}}}}
      responses:
        "200": {description: "It is hosted at `path`.", content: {application/json: {schema: {$ref: "#/components/schemas/ConnectedServer"}}}}
        "400": {$ref: "#/components/responses/BadServerRequest"}
        "502": {$ref: "#/components/responses/ServerUnreachable"}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /mcp/client/connect:
    post:
      operationId: connectClient
      tags: [servers]
      summary: The same as /mcp/connect
      security: [{bearer: ["mcp:admin"]}, {apiKey: ["mcp:admin"]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ServerRequest"}}}}
      responses:
        "200": {description: "It is hosted at `path`.", content: {application/json: {schema: {$ref: "#/components/schemas/ConnectedServer"}}}}
        "400": {$ref: "#/components/responses/BadServerRequest"}
        "502": {$ref: "#/components/responses/ServerUnreachable"}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /mcp/connect/{name}:
    delete:
      operationId: disconnectServer
      tags: [servers]
      summary: Stop hosting a connected server
      security: [{bearer: ["mcp:admin"]}, {apiKey: ["mcp:admin"]}]
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      responses:
        "204": {description: Done.}
        "400": {$ref: "#/components/responses/BadServerRequest"}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /mcp/status:
    get:
      operationId: getMCPStatus
      tags: [servers]
      summary: Describe /mcp and the hosted servers
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      responses:
        "200":
          description: The status.
          content:
            application/json:
              schema:
                type: object
                required: [name, version, capabilities, enterpriseWrites, status, initialized, timestamp, tools, toolCount, resourceCount, promptCount, servers, withheldTools]
                properties:
                  name: {type: string}
                  version: {type: string}
                  capabilities: {type: object}
                  enterpriseWrites: {type: boolean}
                  status: {type: string}
                  initialized: {type: boolean}
                  timestamp: {$ref: "#/components/schemas/Time"}
                  tools: {type: array, items: {$ref: "#/components/schemas/ToolSummary"}}
                  toolCount: {type: integer}
                  resourceCount: {type: integer}
                  promptCount: {type: integer}
                  servers: {type: array, items: {$ref: "#/components/schemas/HostedServer"}}
                  withheldTools: {type: integer}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /.well-known/mcp:
    get:
      operationId: describeMCP
      tags: [servers]
      summary: Describe /mcp
      security: []
      responses:
        "200": {description: The description., content: {application/json: {schema: {$ref: "#/components/schemas/MCPDescription"}}}}
  /mcp/.well-known/mcp:
    get:
      operationId: describeMCPUnderItsPath
      tags: [servers]
      summary: Describe /mcp
      security: []
      responses:
        "200": {description: The description., content: {application/json: {schema: {$ref: "#/components/schemas/MCPDescription"}}}}
  /v8/intents:
    post:
      operationId: submitIntent
      tags: [missions]
      summary: Record an intent as a goal
      security: [{bearer: ["missions:write"]}, {apiKey: ["missions:write"]}]
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [intent]
              additionalProperties: false
              properties:
                intent: {type: string, minLength: 1, maxLength: 4000}
      responses:
        "202":
          description: It is recorded. Nothing has started.
          content:
            application/json:
              schema:
                type: object
                required: [requestId, submissionId, disposition, message]
                properties:
                  requestId: {type: string, format: uuid}
                  submissionId: {type: string, format: uuid}
                  disposition: {const: pending_compilation}
                  message: {type: string}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/missions:
    post:
      operationId: createMission
      tags: [missions]
      summary: Start a mission
      security: [{bearer: ["missions:write"]}, {apiKey: ["missions:write"]}]
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [goalSpec, resourceBudget]
              additionalProperties: false
              properties:
                goalSpec: {type: object, description: "One of `{skill, inputs}`, `{task}` and `{steps, onFailure}`."}
                resourceBudget:
                  type: object
                  required: [maximumSteps, maximumToolCalls, maximumElapsedMs, maximumParallelism]
                  additionalProperties: false
                  properties:
                    maximumSteps: {type: integer, minimum: 1, maximum: 128}
                    maximumToolCalls: {type: integer, minimum: 0, maximum: 4096}
                    maximumElapsedMs: {type: integer, minimum: 1000, maximum: 86400000}
                    maximumParallelism: {type: integer, minimum: 1, maximum: 64}
      responses:
        "202": {description: The mission., content: {application/json: {schema: {$ref: "#/components/schemas/Mission"}}}}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/missions/{runId}:
    get:
      operationId: getMission
      tags: [missions]
      summary: Read a mission
      security: [{bearer: ["missions:read"]}, {apiKey: ["missions:read"]}]
      parameters: [{$ref: "#/components/parameters/runId"}]
      responses:
        "200": {description: The mission., content: {application/json: {schema: {$ref: "#/components/schemas/Mission"}}}}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/missions/{runId}/signals:
    post:
      operationId: signalMission
      tags: [missions]
      summary: Send a signal
      security: [{bearer: ["missions:write"]}, {apiKey: ["missions:write"]}]
      parameters: [{$ref: "#/components/parameters/runId"}, {$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [signal, payload]
              additionalProperties: false
              properties:
                signal: {type: string, minLength: 1, maxLength: 256}
                payload: {}
      responses:
        "200": {description: The mission., content: {application/json: {schema: {$ref: "#/components/schemas/Mission"}}}}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/missions/{runId}/cancel:
    post:
      operationId: cancelMission
      tags: [missions]
      summary: Cancel a mission
      security: [{bearer: ["missions:write"]}, {apiKey: ["missions:write"]}]
      parameters: [{$ref: "#/components/parameters/runId"}, {$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [reason], additionalProperties: false, properties: {reason: {type: string, minLength: 1, maxLength: 500}}}
      responses:
        "200": {description: The mission., content: {application/json: {schema: {$ref: "#/components/schemas/Mission"}}}}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/missions/{runId}/events:
    get:
      operationId: streamMissionEvents
      tags: [missions]
      summary: Follow a mission's events
      security: [{bearer: ["missions:read"]}, {apiKey: ["missions:read"]}]
      parameters:
        - {$ref: "#/components/parameters/runId"}
        - {name: Last-Event-ID, in: header, description: Resumes after this event., schema: {type: string}}
      responses:
        "200": {description: "Server-sent events, up to the last.", content: {text/event-stream: {schema: {type: string}}}}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/traces/{traceId}:
    get:
      operationId: getTrace
      tags: [missions]
      summary: Read what a mission or a step did
      security: [{bearer: ["traces:read"]}, {apiKey: ["traces:read"]}]
      parameters: [{name: traceId, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The trace.
          content:
            application/json:
              schema:
                type: object
                required: [traceId, missionRunId, stepId, startedAt, steps]
                properties:
                  traceId: {type: string, format: uuid}
                  missionRunId: {type: string, format: uuid}
                  stepId: {type: string}
                  startedAt: {$ref: "#/components/schemas/Time"}
                  completedAt: {$ref: "#/components/schemas/Time"}
                  elapsedMs: {type: integer}
                  steps:
                    type: array
                    items:
                      type: object
                      required: [operationId, kind, input, output, startedAt, elapsedMs]
                      properties:
                        operationId: {type: string}
                        kind: {type: string, enum: [observation, tool-call, sub-step, branch]}
                        input:
                          type: object
                          required: [event]
                          properties:
                            event: {type: string}
                            actor: {type: string}
                            stepId: {type: string}
                            actionRunId: {type: string}
                            args: {type: object}
                            logIndex: {type: integer}
                        output: {type: object}
                        startedAt: {$ref: "#/components/schemas/Time"}
                        elapsedMs: {type: integer}
                        toolCallId: {type: string}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/context-twin/goals:
    get:
      operationId: listGoals
      tags: [missions]
      summary: List intents and missions as goals
      security: [{bearer: ["context:read"]}, {apiKey: ["context:read"]}]
      responses:
        "200":
          description: The goals, newest first.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [goalId, title, description, status, priority, compartment, outcome, createdAt, updatedAt]
                  properties:
                    goalId: {type: string}
                    title: {type: string}
                    description: {type: string}
                    status: {type: string, enum: [active, paused, archived]}
                    priority: {type: string, enum: [critical, high, medium, low]}
                    compartment: {type: string}
                    outcome: {type: string}
                    reason: {type: string}
                    goalSpec:
                      type: object
                      description: What would run it.
                      required: [skill, version, inputs]
                      properties:
                        skill: {type: string}
                        version: {type: string}
                        inputs: {type: object}
                    runId: {type: string, format: uuid}
                    createdAt: {$ref: "#/components/schemas/Time"}
                    updatedAt: {$ref: "#/components/schemas/Time"}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/capabilities/search:
    post:
      operationId: searchCapabilities
      tags: [capabilities]
      summary: Search operations and skills
      security: [{bearer: ["capabilities:read"]}, {apiKey: ["capabilities:read"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [actionFamily, purpose, targetType]
              additionalProperties: false
              properties:
                actionFamily: {type: string, minLength: 1, maxLength: 128}
                purpose: {type: string, minLength: 1, maxLength: 256}
                targetType: {type: string, minLength: 1, maxLength: 128}
      responses:
        "200":
          description: The matches, best first.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [capabilityId, kind, version, contractHash, healthState, score, description]
                  properties:
                    capabilityId: {type: string}
                    kind: {type: string}
                    version: {type: string}
                    contractHash: {$ref: "#/components/schemas/Digest"}
                    healthState: {$ref: "#/components/schemas/Health"}
                    score: {type: integer}
                    description: {type: string}
                    effectType: {type: string}
                    destination: {type: string}
                    tool: {type: string}
                    inputSchema: {type: object}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/skills/{skillId}:
    get:
      operationId: getSkill
      tags: [capabilities]
      summary: Read a skill
      security: [{bearer: ["skills:read"]}, {apiKey: ["skills:read"]}]
      parameters: [{name: skillId, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The skill.
          content:
            application/json:
              schema:
                type: object
                required: [skillId, name, description, version, contractHash, kind, healthState, requiredScopes, inputSchema, evidenceState, triggers, stepCount, toolCallCount]
                properties:
                  skillId: {type: string}
                  name: {type: string}
                  description: {type: string}
                  version: {type: string}
                  contractHash: {$ref: "#/components/schemas/Digest"}
                  kind: {const: skill}
                  healthState: {$ref: "#/components/schemas/Health"}
                  requiredScopes: {type: array, items: {type: string}}
                  inputSchema: {type: object}
                  evidenceState:
                    type: object
                    required: [evidenceScore, verificationPassed, runs]
                    properties:
                      evidenceScore: {type: number, minimum: 0, maximum: 1}
                      verificationPassed: {type: boolean}
                      lastVerifiedAt: {$ref: "#/components/schemas/Time"}
                      runs: {type: integer}
                  triggers: {type: array, items: {type: string}}
                  stepCount: {type: integer}
                  toolCallCount: {type: integer}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/world-model/certificates:
    get:
      operationId: listWorldModelCertificates
      tags: [capabilities]
      summary: List signed statistics of each model's writes
      security: [{bearer: ["world:read"]}, {apiKey: ["world:read"]}]
      responses:
        "200":
          description: The certificates.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [certificateId, tenantId, principal, model, domain, head, horizon, issuedAt, expiresAt, healthState, statistics, signature, jws]
                  properties:
                    certificateId: {type: string}
                    tenantId: {type: string}
                    principal: {type: string}
                    model: {type: string}
                    domain: {type: string}
                    head: {type: string}
                    horizon: {$ref: "#/components/schemas/Time"}
                    issuedAt: {$ref: "#/components/schemas/Time"}
                    expiresAt: {$ref: "#/components/schemas/Time"}
                    healthState: {$ref: "#/components/schemas/Health"}
                    statistics:
                      type: object
                      required: [proposed, denied, rejected, succeeded, failed, escalated, undone, unverified]
                      properties:
                        proposed: {type: integer}
                        denied: {type: integer}
                        rejected: {type: integer}
                        succeeded: {type: integer}
                        failed: {type: integer}
                        escalated: {type: integer}
                        undone: {type: integer}
                        unverified: {type: integer}
                    signature: {type: string}
                    jws: {type: string}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/coverage:
    get:
      operationId: getReferenceCoverage
      tags: [capabilities]
      summary: Say which routes and capabilities are available
      security: [{bearer: ["coverage:read"]}, {apiKey: ["coverage:read"]}]
      responses:
        "200":
          description: The coverage.
          content:
            application/json:
              schema:
                type: object
                required: [gatewayVersion, contractVersion, generatedAt, overallEvidenceScore, endpoints, capabilityKinds, capabilities]
                properties:
                  gatewayVersion: {type: string}
                  contractVersion: {type: string}
                  generatedAt: {$ref: "#/components/schemas/Time"}
                  overallEvidenceScore: {type: number, minimum: 0, maximum: 1}
                  endpoints:
                    type: array
                    items:
                      type: object
                      required: [operationId, method, path, scope, available, evidenceScore, requests]
                      properties:
                        operationId: {type: string}
                        method: {type: string}
                        path: {type: string}
                        scope: {type: string}
                        available: {type: boolean}
                        evidenceScore: {type: number, minimum: 0, maximum: 1}
                        requests: {type: integer}
                  capabilityKinds:
                    type: object
                    additionalProperties:
                      type: object
                      required: [count, healthyCount]
                      properties:
                        count: {type: integer}
                        healthyCount: {type: integer}
                  capabilities:
                    type: array
                    items:
                      type: object
                      required: [capabilityId, kind, available, hasRule, canLookUp, canUndo, hasVerifiedReceipts, evidenceScore]
                      properties:
                        capabilityId: {type: string}
                        kind: {type: string}
                        available: {type: boolean}
                        hasRule: {type: boolean}
                        canLookUp: {type: boolean}
                        canUndo: {type: boolean}
                        hasVerifiedReceipts: {type: boolean}
                        evidenceScore: {type: number, minimum: 0, maximum: 1}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/memory/query:
    post:
      operationId: queryMemory
      tags: [memory]
      summary: Search a compartment of memory
      security: [{bearer: ["memory:read"]}, {apiKey: ["memory:read"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [compartment, purpose, classes, queryText]
              additionalProperties: false
              properties:
                compartment: {type: string, minLength: 1, maxLength: 128}
                purpose: {type: string, minLength: 1, maxLength: 256}
                classes: {type: array, items: {type: string, minLength: 1, maxLength: 128}, minItems: 1, maxItems: 64, uniqueItems: true}
                queryText: {type: string, minLength: 1, maxLength: 32768}
                queryEmbedding: {type: array, items: {type: number}, minItems: 1, maxItems: 4096}
                limit: {type: integer, minimum: 1, maximum: 50, default: 10}
                maxContextBytes: {type: integer, minimum: 64, maximum: 1048576}
                maxContextTokens: {type: integer, minimum: 16, maximum: 262144}
      responses:
        "200":
          description: The entries, best first.
          content:
            application/json:
              schema:
                type: object
                required: [entries, totalContextBytes, truncated]
                properties:
                  entries:
                    type: array
                    items:
                      type: object
                      required: [entryId, class, content, score, createdAt, author]
                      properties:
                        entryId: {type: string}
                        class: {type: string}
                        content: {type: string}
                        score: {type: number}
                        createdAt: {$ref: "#/components/schemas/Time"}
                        author: {type: string}
                  totalContextBytes: {type: integer}
                  truncated: {type: boolean}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/memory/entries:
    post:
      operationId: addMemory
      tags: [memory]
      summary: Store entries
      description: An admin's key is let in too.
      security: [{bearer: ["missions:write"]}, {apiKey: ["missions:write"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [entries]
              additionalProperties: false
              properties:
                entries:
                  type: array
                  items:
                    type: object
                    required: [compartment, class, content]
                    additionalProperties: false
                    properties:
                      compartment: {type: string}
                      class: {type: string}
                      purpose: {type: string}
                      content: {type: string}
                      embedding: {type: array, items: {type: number}, minItems: 1, maxItems: 4096}
                shared: {type: boolean, description: "The whole tenant's, which takes an admin."}
      responses:
        "200":
          description: Their ids, in order, and how many are new.
          content:
            application/json:
              schema: {type: object, required: [entryIds, added], properties: {entryIds: {type: array, items: {type: string}}, added: {type: integer}}}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /v8/memory/forget:
    post:
      operationId: forgetMemory
      tags: [memory]
      summary: Remove entries, or a compartment
      description: An admin's key is let in too.
      security: [{bearer: ["missions:write"]}, {apiKey: ["missions:write"]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                entryIds: {type: array, items: {type: string}}
                compartment: {type: string}
                shared: {type: boolean, description: "The whole tenant's, which takes an admin."}
      responses:
        "200":
          description: How many were removed.
          content: {application/json: {schema: {type: object, required: [forgotten], properties: {forgotten: {type: integer}}}}}
        "429": {$ref: "#/components/responses/ProblemTryLater"}
        "503": {$ref: "#/components/responses/ProblemTryLater"}
        default: {$ref: "#/components/responses/Problem"}
  /oauth/token:
    post:
      operationId: exchangeToken
      tags: [identity]
      summary: Exchange an API key for a 60-second token (RFC 8693)
      security: []
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [grant_type, subject_token]
              properties:
                grant_type: {const: "urn:ietf:params:oauth:grant-type:token-exchange"}
                subject_token: {type: string, description: "An API key, or an agent's access token from the sign-on provider."}
                subject_token_type: {type: string}
                scope: {type: string, description: "Scopes, with spaces between. The default is all of the key's."}
      responses:
        "200":
          description: The token.
          content:
            application/json:
              schema:
                type: object
                required: [access_token, issued_token_type, token_type, expires_in, scope]
                properties:
                  access_token: {type: string}
                  issued_token_type: {type: string}
                  token_type: {const: Bearer}
                  expires_in: {type: integer}
                  scope: {type: string}
        "400":
          description: A refusal.
          content:
            application/json:
              schema: {type: object, required: [error, error_description], properties: {error: {type: string}, error_description: {type: string}}}
        "503": {$ref: "#/components/responses/TryLater"}
  /v1/caller:
    get:
      operationId: getCaller
      tags: [identity]
      summary: Whom the gateway takes the credential for
      security: [{bearer: ["actions:read"]}, {apiKey: ["actions:read"]}]
      responses:
        "200":
          description: The caller.
          content:
            application/json:
              schema:
                type: object
                required: [tenantId, principal, keyId]
                properties:
                  tenantId: {type: string}
                  principal: {type: string}
                  keyId: {type: string}
                  mayApprove: {type: boolean, description: "The credential is an approver's."}
                  owner: {type: string}
                  groups: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}
  /.well-known/oauth-protected-resource:
    get:
      operationId: getResourceMetadata
      tags: [identity]
      summary: Where to sign in for the gateway (RFC 9728), if a provider is set
      security: []
      responses:
        "200": {$ref: "#/components/responses/ResourceMetadata"}
        "404": {$ref: "#/components/responses/Refusal"}
  /.well-known/oauth-protected-resource/{endpoint}:
    get:
      operationId: getEndpointMetadata
      tags: [identity]
      summary: Where to sign in for one MCP endpoint (RFC 9728), if a provider is set
      security: []
      parameters:
        - {name: endpoint, in: path, required: true, description: "The endpoint's path, such as `mcp` or `mcp/servers/files`.", schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/ResourceMetadata"}
        "404": {$ref: "#/components/responses/Refusal"}
  /.well-known/jwks.json:
    get:
      operationId: getKeys
      tags: [identity]
      summary: The public keys of receipts and tokens
      security: []
      responses:
        "200":
          description: A JWK set.
          content: {application/json: {schema: {type: object, required: [keys], properties: {keys: {type: array, items: {type: object}}}}}}
  /healthz:
    get:
      operationId: getHealth
      tags: [operations]
      summary: Whether the process serves
      security: []
      responses:
        "200": {description: It does., content: {application/json: {schema: {type: object, required: [status], properties: {status: {const: ok}}}}}}
  /readyz:
    get:
      operationId: getReadiness
      tags: [operations]
      summary: Whether the database takes writes
      security: []
      responses:
        "200": {description: It does., content: {application/json: {schema: {type: object, required: [status], properties: {status: {const: ready}}}}}}
        "503":
          description: It does not, or has not answered within a second.
          content: {application/json: {schema: {type: object, required: [status], properties: {status: {const: unavailable}}}}}
  /metrics:
    get:
      operationId: getMetrics
      tags: [operations]
      summary: Prometheus metrics
      description: Takes the token under `metrics` in writ.yaml as a bearer token, or the key of an admin of the tenant `local`.
      security: [{bearer: []}, {apiKey: []}]
      responses:
        "200": {description: The metrics., content: {text/plain: {schema: {type: string}}}}
        "429": {$ref: "#/components/responses/TryLater"}
        "503": {$ref: "#/components/responses/TryLater"}
        default: {$ref: "#/components/responses/Refusal"}
  /openapi.json:
    get:
      operationId: getDescription
      tags: [operations]
      summary: This description
      security: []
      responses:
        "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object}}}}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: "An API key, a token from /oauth/token, or an access token from the sign-on provider."}
    apiKey: {type: apiKey, in: header, name: X-API-Key}
  parameters:
    runId: {name: runId, in: path, required: true, schema: {type: string}}
    wait:
      name: wait
      in: query
      description: Holds the answer until the action has settled or needs a person, for a duration such as `30s`, up to `5m`.
      schema: {type: string}
    until: {name: until, in: query, description: Goes on waiting through approval., schema: {type: string, enum: [settled]}}
    Prefer:
      name: Prefer
      in: header
      description: "`wait=30` is `?wait=30s`. `return=minimal` leaves out arguments or a result over 256 KiB."
      schema: {type: string}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      required: true
      description: The same key and body again is a replay.
      schema: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._:-]{15,127}$"}
  responses:
    ResourceMetadata:
      description: The provider, and the scopes to ask it for.
      content:
        application/json:
          schema:
            type: object
            required: [resource, authorization_servers]
            properties:
              resource: {type: string}
              resource_name: {type: string}
              authorization_servers: {type: array, items: {type: string}}
              scopes_supported: {type: array, items: {type: string}}
              bearer_methods_supported: {type: array, items: {type: string}}
              writ_agents_client_id: {type: string, description: "The client as which `writ init --gateway` signs in."}
              writ_terminal_client_id: {type: string, description: "The client as which `writ approve` signs in."}
    Refusal: {description: A refusal., content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}}
    TryLater:
      description: A limit is reached, or something is unavailable.
      content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}
      headers: {Retry-After: {description: Seconds to wait. It is set whenever the same request may succeed after a pause., schema: {type: integer}}}
    Problem: {description: A refusal., content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}}
    ProblemTryLater:
      description: A limit is reached, or something is unavailable.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
      headers: {Retry-After: {description: Seconds to wait. It is set whenever the same request may succeed after a pause., schema: {type: integer}}}
    BadServerRequest:
      description: The request is faulty.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {oneOf: [{type: string}, {$ref: "#/components/schemas/Error"}]}}}
    ServerUnreachable:
      description: The server did not answer.
      content:
        application/json:
          schema:
            type: object
            required: [status, label, error, durationMs, hint]
            properties:
              status: {const: failed}
              label: {type: string}
              error: {type: string}
              durationMs: {type: integer}
              hint: {type: string}
  schemas:
    Time: {type: string, format: date-time}
    Digest: {type: string, description: "SHA-256, in hex.", pattern: "^[0-9a-f]{64}$"}
    State: {type: string, enum: [AWAITING_APPROVAL, ADMITTED, RUNNING, COMPLETION_UNKNOWN, SUCCEEDED, FAILED, ESCALATED]}
    Effect: {type: string, enum: [allow, require_approval, deny]}
    Basis: {type: string, enum: [gateway, reply, runner, lookup, person], description: Whose word an outcome is.}
    Error:
      type: object
      required: [code, message]
      properties:
        code: {type: string, description: "A stable name, such as `ACTION_NOT_FOUND`."}
        message: {type: string}
        details: {description: "For `INVALID_REQUEST`, a list of `{path, message}`."}
    Refusal:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Error"}
        action: {$ref: "#/components/schemas/Action", description: "The action, if policy has denied it."}
        idempotentReplay: {type: boolean}
    Envelope:
      type: object
      description: A proposed write. `source`, `package` and `model` are the caller's own claims.
      required: [source, package, model, tool, destination, effectType, args, idempotencyKey]
      additionalProperties: false
      properties:
        source: {type: string, minLength: 1, maxLength: 128}
        package: {type: string, minLength: 1, maxLength: 128}
        model: {type: string, minLength: 1, maxLength: 128}
        tool: {type: string, minLength: 1, maxLength: 128}
        destination: {type: string, minLength: 1, maxLength: 512}
        effectType: {type: string, minLength: 1, maxLength: 128}
        args: {type: object, description: "As the operation's `argsSchema` in the catalog describes them."}
        idempotencyKey: {type: string, pattern: "^[A-Za-z0-9._:-]{8,256}$"}
    Decision:
      type: object
      required: [effect, decisionId, reason, policySnapshotId]
      properties:
        effect: {$ref: "#/components/schemas/Effect"}
        decisionId: {type: string, description: "`rule:` and the name of the rule that decided, or the default that applied."}
        reason: {type: string}
        policySnapshotId: {type: string}
        observed: {$ref: "#/components/schemas/Effect", description: "What policy would have done, in observe mode."}
    Preview:
      type: object
      required: [summary, canLookUp, canUndo]
      properties:
        summary: {type: string}
        diff: {type: string, description: A unified diff.}
        warnings: {type: array, items: {type: string}}
        canLookUp: {type: boolean}
        canUndo: {type: boolean}
        private: {type: boolean, description: "The diff holds rows that the proposer may not read, so only approvers and admins get it."}
    Simulation:
      type: object
      description: A decision, with what an approval of it must repeat.
      required: [effect, decisionId, reason, policySnapshotId, simulationId, actionDigest]
      properties:
        effect: {$ref: "#/components/schemas/Effect"}
        decisionId: {type: string, description: "`rule:` and the name of the rule that decided, or the default that applied."}
        reason: {type: string}
        policySnapshotId: {type: string}
        observed: {$ref: "#/components/schemas/Effect", description: "What policy would have done, in observe mode."}
        simulationId: {type: string}
        actionDigest: {$ref: "#/components/schemas/Digest"}
        preview: {$ref: "#/components/schemas/Preview"}
    Action:
      type: object
      required: [runId, stepId, effectId, state, decision, simulation, actionDigest, policySnapshotId, createdAt, updatedAt, tenantId, proposer, envelope, approvals]
      properties:
        runId: {type: string}
        stepId: {type: string}
        effectId: {type: string}
        state: {$ref: "#/components/schemas/State"}
        decision: {$ref: "#/components/schemas/Decision"}
        simulation: {$ref: "#/components/schemas/Simulation"}
        actionDigest: {$ref: "#/components/schemas/Digest"}
        policySnapshotId: {type: string}
        createdAt: {$ref: "#/components/schemas/Time"}
        updatedAt: {$ref: "#/components/schemas/Time"}
        tenantId: {type: string}
        proposer: {type: string}
        owner: {type: string}
        envelope:
          type: object
          description: "`args` is absent if it is omitted or pruned."
          required: [source, package, model, tool, destination, effectType, idempotencyKey]
          properties:
            source: {type: string}
            package: {type: string}
            model: {type: string}
            tool: {type: string}
            destination: {type: string}
            effectType: {type: string}
            args: {type: object}
            idempotencyKey: {type: string}
        approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}, description: "An approver or admin who reads a waiting action gets only those that still count."}
        approvalsRequired: {type: integer}
        signatureRequired: {type: boolean}
        expiresAt: {$ref: "#/components/schemas/Time"}
        needs: {type: string, description: "Whose approvals are lacking, in words."}
        grantable: {type: boolean}
        confirmed: {type: boolean, description: "It was to run only on the yes of the person at its host. That is its runner's word, and no approval."}
        nobodyWaiting: {type: boolean, description: "It is a tool call that has not run, and whose host has given up or been told to come again."}
        session: {type: string, description: The session that a tool call came from.}
        host: {type: string, description: The name that its MCP host gives itself.}
        project: {type: string, description: "The directory in which that host works, by its runner's word."}
        obstacle: {type: string, description: "Why a waiting action could not run now. Only approvers and admins get it, when they read or list."}
        account: {type: string, description: The account that a wrapped server acts as.}
        waitsForRunner: {type: boolean, description: "It may run, and will when its tool call is made again."}
        runner:
          type: object
          description: The wrapped server, or local runtime, that this undo waits for.
          required: [server, where]
          properties:
            server: {type: string}
            where: {type: string}
            workspace: {type: boolean, description: It is the local runtime.}
            program: {type: string, description: The first digits of the digest of its command or URL.}
            dir: {type: string, description: The directory that it had for the write.}
            roots: {type: array, items: {type: string}, description: The roots that it had for the write.}
            snapshots: {type: boolean, description: "It is the machine that has the snapshots of a host's workspace."}
            anyDir: {type: boolean, description: The same program in another directory will do.}
            checking: {type: boolean, description: "A runner has come, and is checking the record."}
        proposerCounts: {type: boolean, description: The person who asked for this undo may approve it.}
        recordChanged: {type: boolean, description: "This undo's record has changed since the write. The diff shows how."}
        waitsForWrite: {type: string, description: "The runId of a slow write to the same place, which must end before this undo can be checked."}
        basis: {$ref: "#/components/schemas/Basis"}
        result: {description: The target's answer.}
        forwardReceiptHash: {$ref: "#/components/schemas/Digest"}
        error: {$ref: "#/components/schemas/Error", description: "Why it failed, or why its outcome is unknown."}
        review: {type: object, required: [reviewer, reason], properties: {reviewer: {type: string}, reason: {type: string}}}
        undo:
          type: object
          description: Less `runId`, the body of a request to undo it.
          required: [runId, originalEffectId, adapterVersion, compensationEffectType, compensationPatch, forwardReceiptHash]
          properties:
            runId: {type: string}
            originalEffectId: {type: string, minLength: 1, maxLength: 256}
            adapterVersion: {type: string, minLength: 1, maxLength: 256}
            compensationEffectType: {type: string, minLength: 1, maxLength: 128}
            compensationPatch: {type: object}
            forwardReceiptHash: {$ref: "#/components/schemas/Digest"}
        compensationRunId: {type: string}
        undone: {type: boolean}
        compensates: {type: string, description: The action that this one undoes.}
        prunedAt: {$ref: "#/components/schemas/Time", description: When retention removed the arguments and the result.}
        omitted: {type: array, items: {type: string}, description: "What `Prefer: return=minimal` has left out."}
    ActionReply: {type: object, required: [action], properties: {action: {$ref: "#/components/schemas/Action"}, idempotentReplay: {type: boolean}}}
    ActionList:
      type: object
      required: [actions, nextCursor]
      properties:
        actions: {type: array, items: {$ref: "#/components/schemas/Action"}}
        nextCursor: {type: [string, "null"], description: Null on the last page. A page of a search may be empty and still have one.}
        count:
          type: object
          description: The matches on this page and all later ones.
          required: [actions, exact]
          properties:
            actions: {type: integer}
            exact: {type: boolean, description: False if there may be more.}
        unsearched: {type: integer, description: "How many actions have arguments that are too long to search whole, or are gone."}
    Approval:
      type: object
      required: [approver, keyId, method, approvedAt]
      properties:
        approver: {type: string}
        keyId: {type: string}
        method: {type: string}
        approvedAt: {$ref: "#/components/schemas/Time"}
        groups: {type: array, items: {type: string}}
        grant:
          type: object
          required: [id, seconds, runId, actionDigest, policySnapshotId]
          properties:
            id: {type: string}
            seconds: {type: integer, minimum: 1, maximum: 2592000}
            uses: {type: integer, minimum: 0, maximum: 1000000}
            version: {type: integer, enum: [2], description: A grant without it leaves free every argument that `same` does not name.}
            vary:
              type: array
              items: {type: string, minLength: 1, maxLength: 256}
              maxItems: 64
              description: The arguments that may have any value, or be left out.
            under:
              type: object
              additionalProperties: {type: string, minLength: 1, maxLength: 4096}
              maxProperties: 64
              description: By an argument's name, the directory that its path or paths must be in.
            same:
              type: array
              items: {type: string, minLength: 1, maxLength: 256}
              maxItems: 64
              description: Only in a grant without a `version`. The arguments that must equal those of the approved call.
            runId: {type: string}
            actionDigest: {$ref: "#/components/schemas/Digest"}
            policySnapshotId: {type: string}
        signerId: {type: string}
        simulationId: {type: string}
        expiresAt: {$ref: "#/components/schemas/Time"}
        signature: {type: string}
        publicKey: {type: string, description: "A passkey's, in base64url."}
        together: {type: array, items: {type: string}, maxItems: 50, description: "The digests of the statements that a passkey's one signature is for."}
    Binding:
      type: object
      description: Repeats the action's `simulation`.
      required: [actionDigest, simulationId, policySnapshotId]
      additionalProperties: false
      properties:
        actionDigest: {$ref: "#/components/schemas/Digest"}
        simulationId: {type: string, minLength: 1, maxLength: 256}
        policySnapshotId: {type: string, minLength: 1, maxLength: 256}
        signature: {type: string}
        grant:
          type: object
          description: Extends the approval to calls with the same arguments and no others, but for those that `vary` and `under` name.
          required: [seconds]
          additionalProperties: false
          properties:
            seconds: {type: integer, minimum: 1, maximum: 2592000}
            uses: {type: integer, minimum: 0, maximum: 1000000}
            vary:
              type: array
              items: {type: string, minLength: 1, maxLength: 256}
              maxItems: 64
              description: The arguments that may have any value, or be left out.
            under:
              type: object
              additionalProperties: {type: string, minLength: 1, maxLength: 4096}
              maxProperties: 64
              description: By an argument's name, the directory that its path or paths must be in.
            same:
              type: array
              items: {type: string, minLength: 1, maxLength: 256}
              maxItems: 64
              description: Stands for a `vary` of the approved call's other arguments. It cannot go with `vary` or a signature.
    Resolution:
      type: object
      required: [outcome, reason]
      additionalProperties: false
      properties:
        outcome: {type: string, enum: [SUCCEEDED, FAILED]}
        reason: {type: string, minLength: 1, maxLength: 2000}
        from: {type: string, description: "The state that the person was shown. If it is set, the action must still be in it."}
        result: {type: object, description: What the target would have answered. An undo may need it.}
    Reconciliation:
      type: object
      required: [scheduled, effectId, state, reconcileAfter, alreadyScheduled, action]
      properties:
        scheduled: {type: boolean}
        effectId: {type: string}
        state: {$ref: "#/components/schemas/State"}
        reconcileAfter: {$ref: "#/components/schemas/Time"}
        alreadyScheduled: {type: boolean}
        action: {$ref: "#/components/schemas/Action"}
    CompensationRequest:
      type: object
      description: The action's `undo`, less `runId`.
      required: [originalEffectId, adapterVersion, compensationEffectType, compensationPatch, forwardReceiptHash]
      additionalProperties: false
      properties:
        originalEffectId: {type: string, minLength: 1, maxLength: 256}
        adapterVersion: {type: string, minLength: 1, maxLength: 256}
        compensationEffectType: {type: string, minLength: 1, maxLength: 128}
        compensationPatch: {type: object}
        forwardReceiptHash: {$ref: "#/components/schemas/Digest"}
    CompensationReply:
      type: object
      description: While approval is awaited it has `authorization` and `state`; after that, `accepted` and `request`.
      required: [replayed, action]
      properties:
        authorization:
          type: object
          required: [id, tenantId, originalRunId, originalEffectId, compensationEffectType, adapterVersion, compensationPatch, forwardReceiptHash, policyDecisionId, policySnapshotId, decision, actionDigest, expiresAt, approvalInteractionId]
          properties:
            id: {type: string}
            tenantId: {type: string}
            originalRunId: {type: string}
            originalEffectId: {type: string}
            compensationEffectType: {type: string}
            adapterVersion: {type: string}
            compensationPatch: {type: object}
            forwardReceiptHash: {$ref: "#/components/schemas/Digest"}
            policyDecisionId: {type: string}
            policySnapshotId: {type: string}
            decision: {$ref: "#/components/schemas/Effect"}
            actionDigest: {$ref: "#/components/schemas/Digest"}
            expiresAt: {$ref: "#/components/schemas/Time"}
            approvalInteractionId: {type: string}
        state: {$ref: "#/components/schemas/State"}
        interaction:
          type: object
          required: [id, runId, stepId, tenantId, status, prompt, createdAt, answeredAt, expiresAt, response]
          properties:
            id: {type: string}
            runId: {type: string}
            stepId: {type: string}
            tenantId: {type: string}
            status: {type: string}
            prompt: {type: string}
            createdAt: {$ref: "#/components/schemas/Time"}
            answeredAt: {$ref: "#/components/schemas/Time"}
            expiresAt: {$ref: "#/components/schemas/Time"}
            response:
              type: object
              required: [approved, approvedBy, authorizationId, originalEffectId, actionDigest, policyDecisionId, policySnapshotId]
              properties:
                approved: {type: boolean}
                approvedBy: {type: string}
                authorizationId: {type: string}
                originalEffectId: {type: string}
                actionDigest: {$ref: "#/components/schemas/Digest"}
                policyDecisionId: {type: string}
                policySnapshotId: {type: string}
        accepted: {type: boolean}
        request:
          type: object
          required: [id, tenantId, originalRunId, originalEffectId, compensationEffectType, adapterVersion, compensationPatch, forwardReceiptHash, compensationRunId, compensationStepId, compensationEffectId, destination, authorizationId, reconcilePolicy, state]
          properties:
            id: {type: string}
            tenantId: {type: string}
            originalRunId: {type: string}
            originalEffectId: {type: string}
            compensationEffectType: {type: string}
            adapterVersion: {type: string}
            compensationPatch: {type: object}
            forwardReceiptHash: {$ref: "#/components/schemas/Digest"}
            compensationRunId: {type: string}
            compensationStepId: {type: string}
            compensationEffectId: {type: string}
            destination: {type: string}
            authorizationId: {type: string}
            reconcilePolicy:
              type: object
              required: [maxAttempts, initialDelayMs, maxDelayMs, deadlineAt]
              properties:
                maxAttempts: {type: integer}
                initialDelayMs: {type: integer}
                maxDelayMs: {type: integer}
                deadlineAt: {$ref: "#/components/schemas/Time"}
            state: {type: string, enum: [AUTHORIZED, CLAIMED, COMPLETION_UNKNOWN, COMPLETED, CONFIRMED_NOT_APPLIED, ESCALATED]}
        replayed: {type: boolean}
        action: {$ref: "#/components/schemas/Action"}
    Receipt:
      type: object
      required: [version, runId, tenantId, actionDigest, effectType, destination, tool, proposer, policySnapshotId, decision, approvals, state, basis, resultDigest, issuedAt]
      properties:
        version: {type: string}
        runId: {type: string}
        tenantId: {type: string}
        actionDigest: {$ref: "#/components/schemas/Digest"}
        effectType: {type: string}
        destination: {type: string}
        tool: {type: string}
        proposer: {type: string}
        owner: {type: string}
        policySnapshotId: {type: string}
        decision:
          type: object
          required: [effect, decisionId, policySnapshotId]
          properties:
            effect: {$ref: "#/components/schemas/Effect"}
            decisionId: {type: string}
            policySnapshotId: {type: string}
            observed: {$ref: "#/components/schemas/Effect"}
        approvals: {type: array, items: {$ref: "#/components/schemas/Approval"}}
        state: {type: string, enum: [SUCCEEDED, FAILED, ESCALATED]}
        basis: {$ref: "#/components/schemas/Basis"}
        caveat: {type: string}
        reviewer: {type: string}
        errorCode: {type: string}
        resultDigest: {$ref: "#/components/schemas/Digest"}
        compensates: {type: string}
        supersedes: {type: string}
        attemptedAt: {$ref: "#/components/schemas/Time"}
        issuedAt: {$ref: "#/components/schemas/Time"}
    Evidence:
      type: object
      required: [jws, receipt, verification]
      properties:
        jws: {type: string, description: "A compact JWS whose payload is `receipt`."}
        receipt: {$ref: "#/components/schemas/Receipt"}
        inclusion:
          type: object
          description: Proof that the receipt is in the log.
          required: [index, entry, hashes, checkpoint]
          properties:
            index: {type: integer}
            entry: {type: string, contentEncoding: base64}
            hashes: {type: array, items: {type: string}}
            checkpoint: {type: string}
        verification: {type: object, required: [ok], properties: {ok: {type: boolean}}}
    KillSwitch:
      type: object
      required: [tenantId, scope, value, enabled, actor, updatedAt]
      properties:
        tenantId: {type: string}
        scope: {$ref: "#/components/schemas/KillScope"}
        value: {type: string}
        enabled: {type: boolean}
        reason: {type: string}
        actor: {type: string}
        updatedAt: {$ref: "#/components/schemas/Time"}
    KillScope: {type: string, enum: [tenant, package, model, tool, destination, effect-type]}
    Grant:
      type: object
      required: [id, tenantId, approval, proposer, tool, destination, kind, sameDigest, used, expiresAt]
      properties:
        target: {$ref: "#/components/schemas/Target"}
        id: {type: string}
        tenantId: {type: string}
        approval: {$ref: "#/components/schemas/Approval"}
        proposer: {type: string}
        tool: {type: string}
        destination: {type: string}
        kind: {type: string}
        sameDigest: {type: string}
        used: {type: integer}
        expiresAt: {$ref: "#/components/schemas/Time"}
        revokedAt: {$ref: "#/components/schemas/Time"}
        revokedBy: {type: string}
        dormant: {type: string, description: Why it covers no call now. It would again if that were changed back.}
    Operation:
      type: object
      required: [effectType, destination, tool, description, argsSchema, canLookUp, canUndo]
      properties:
        effectType: {type: string}
        destination: {type: string}
        tool: {type: string}
        description: {type: string}
        argsSchema: {description: A JSON Schema.}
        readOnly: {type: boolean, description: True for one of a connector's reads.}
        canLookUp: {type: boolean}
        canUndo: {type: boolean}
    Server:
      type: object
      required: [name, id, where]
      properties:
        name: {type: string}
        id: {type: string}
        where: {type: string}
    HostedServer:
      type: object
      required: [name, id, where, status]
      properties:
        name: {type: string}
        id: {type: string}
        where: {type: string}
        status: {enum: [up, idle, failing, unknown], description: How it stands on this node. An idle one is a command that the next call will start.}
        seenAt: {type: string, format: date-time, description: When a request to it last ended.}
        processes: {type: integer, description: How many children of its command run on this node.}
        shared: {type: boolean, description: Whether all callers use the same child.}
        trouble: {type: string, description: What this node has last found wrong with it.}
    Mask:
      type: object
      required: [tag]
      properties:
        tag: {type: string}
        fields: {type: array, items: {type: string}}
        patterns: {type: array, items: {type: string}}
        except: {type: array, items: {type: string}}
    Target:
      type: object
      description: A server, what it points at, and the account that it acts as.
      required: [name, id, where]
      properties:
        name: {type: string}
        id: {type: string}
        where: {type: string}
        workspace: {type: boolean}
        product: {type: string}
        program: {type: string}
        dir: {type: string}
        anchored: {type: boolean}
        roots: {type: string}
        account: {type: string}
        runner: {type: string}
    Account:
      type: object
      required: [id, principal, server, where, firstSeen, sameAs]
      properties:
        id: {type: string}
        principal: {type: string}
        server: {type: string}
        where: {type: string}
        firstSeen: {$ref: "#/components/schemas/Time"}
        sameAs: {type: string}
    Delivery:
      type: object
      required: [runId, session, call]
      additionalProperties: false
      properties:
        runId: {type: string}
        session: {type: string}
        call: {type: string}
        told: {type: string, enum: [return, late, outcome, warning]}
        open: {type: boolean}
        asks: {type: boolean, description: "The call was answered with a question, so its host's dialog outlasts it."}
    ToolChange:
      type: object
      required: [server, tool, digest, withheld, definition, seenAt]
      properties:
        server: {$ref: "#/components/schemas/Server"}
        tool: {type: string}
        digest: {type: string}
        withheld: {type: boolean}
        definition: {type: object}
        seenAt: {$ref: "#/components/schemas/Time"}
        pinned: {type: object}
        declinedBy: {type: string}
    Call:
      type: object
      description: Has `target` for an MCP server's tool, or `destination` for a connector's operation.
      required: [effectType, tool, args, session, host, id, claim]
      additionalProperties: false
      properties:
        target: {$ref: "#/components/schemas/Target"}
        paths: {type: string, enum: [absolute, relative]}
        reads: {type: boolean}
        session: {type: string}
        id: {type: string}
        wait: {type: integer, description: In milliseconds.}
        twin: {type: string}
        previous: {$ref: "#/components/schemas/Delivery"}
        unchecked: {type: boolean}
        destination: {type: string}
        effectType: {type: string}
        tool: {type: string}
        definition: {type: string}
        args: {type: object}
        host: {type: string}
        project: {type: string, maxLength: 4096}
        claim: {type: string, minLength: 16, maxLength: 128}
        runId: {type: string}
        readings: {type: array, items: {$ref: "#/components/schemas/Reading"}}
        answer: {type: string}
        requestState: {type: string}
        dialog: {type: boolean, description: The relay can put a ruling's `question` to the person at its host.}
        reply:
          type: object
          description: What that person has said. It counts only while `question` is still the `id` of the action's question.
          required: [question, "yes"]
          additionalProperties: false
          properties:
            question: {type: string, maxLength: 64}
            "yes": {type: boolean}
        updatesTask: {type: boolean, description: Asks only whether a kill switch stops input to the task of this earlier call.}
    Ruling:
      type: object
      properties:
        read: {$ref: "#/components/schemas/Errand"}
        proceed: {type: boolean}
        runId: {type: string}
        args: {type: object}
        lease: {type: integer, description: In milliseconds.}
        approved: {type: boolean}
        confirm: {type: boolean, description: Make the call only on the yes of the person at the runner.}
        question:
          type: object
          description: Set for a call with `dialog`, while its action waits for a confirmation.
          required: [id, preview]
          properties:
            id: {type: string, description: Changes with the action's plan. Keep it from the model.}
            preview: {$ref: "#/components/schemas/Preview"}
        rehearsal: {type: string}
        mask: {$ref: "#/components/schemas/Mask"}
        repeat: {type: boolean}
        stale: {type: string}
        repeatable: {type: boolean}
        sentAt: {$ref: "#/components/schemas/Time"}
        state: {$ref: "#/components/schemas/State"}
        reason: {type: string}
        expiresAt: {$ref: "#/components/schemas/Time"}
        basis: {$ref: "#/components/schemas/Basis"}
        result: {}
        error: {$ref: "#/components/schemas/Error"}
    ToolUse:
      type: object
      required: [runner, tool, args, id, claim]
      additionalProperties: false
      properties:
        runner: {type: string, maxLength: 128, description: "Rules see it as `function://RUNNER`."}
        tool: {type: string, maxLength: 128}
        args: {type: object}
        id: {type: string, maxLength: 256, description: "It names the call. With the same one, and the same claim, the request can be repeated."}
        claim: {type: string, minLength: 16, maxLength: 128, description: A secret that the runner makes up.}
        runId: {type: string, description: "That of the last ruling, if that left the call waiting."}
        session: {type: string, maxLength: 128}
        model: {type: string, maxLength: 128}
        summary: {type: string, maxLength: 2000}
        readOnly: {type: boolean}
        asks: {type: boolean, description: "The runner asks the person at its side, if the ruling says `confirm`."}
        workspace: {$ref: "#/components/schemas/Workspace"}
        reach: {type: object, description: "For Writ's own hook, and may change."}
    Workspace:
      type: object
      required: [id, dir]
      properties: {id: {type: string}, dir: {type: string}}
    Session:
      type: object
      required: [key, id, principal, host, startedAt, lastAt]
      properties:
        key: {type: string}
        id: {type: string, description: "The host's own, where it gives one."}
        principal: {type: string}
        host: {type: string}
        workspace: {type: string}
        startedAt: {$ref: "#/components/schemas/Time"}
        lastAt: {$ref: "#/components/schemas/Time"}
        writes: {type: array, description: Only in a page., items: {$ref: "#/components/schemas/SessionWrite"}}
        next: {type: integer}
    SessionWrite:
      type: object
      required: [runId, state, at, tool, destination, summary, sent, hasUndo]
      properties:
        runId: {type: string}
        state: {$ref: "#/components/schemas/State"}
        at: {$ref: "#/components/schemas/Time"}
        tool: {type: string}
        destination: {type: string}
        summary: {type: string}
        sent: {type: boolean}
        hasUndo: {type: boolean}
        undone: {type: boolean}
        lastUndo: {type: string}
        undoes: {type: string}
        workspace: {$ref: "#/components/schemas/Workspace"}
        lasting: {type: array, items: {type: string}, description: What it did that no undo takes back.}
        changes:
          type: object
          properties:
            files: {$ref: "#/components/schemas/FileChanges"}
            others: {$ref: "#/components/schemas/FileChanges"}
            left: {$ref: "#/components/schemas/FileChanges"}
            unlisted: {type: integer}
            failed: {type: boolean}
            workspace: {$ref: "#/components/schemas/Workspace"}
            note: {type: string}
    FileChanges:
      type: array
      items: {type: object, required: [path, change], properties: {path: {type: string}, change: {type: string}}}
    Report:
      type: object
      required: [claim, outcome]
      additionalProperties: false
      properties:
        claim: {type: string, minLength: 16, maxLength: 128}
        nextClaim: {type: string}
        outcome: {type: string, enum: [running, result, error, input_required, not_sent, unknown, accepted, read]}
        wasTask: {type: boolean}
        partial: {type: boolean, description: An undo of a host's call has left some files.}
        result: {type: object}
        message: {type: string}
        requestState: {type: string}
        readings: {type: array, items: {$ref: "#/components/schemas/Reading"}}
    Errand:
      type: object
      required: [tool, args, lease]
      properties:
        runId: {type: string}
        tool: {type: string}
        args: {type: object}
        lease: {type: integer}
        position: {type: integer}
        isRead: {type: boolean}
        key: {type: string}
    Reading:
      type: object
      description: The outcome of a read that an errand has asked for, with that errand's `key` and `position`.
      required: [key, outcome]
      additionalProperties: false
      properties:
        key: {type: string}
        position: {type: integer}
        outcome: {type: string}
        result: {type: object}
        message: {type: string}
    ServerRequest:
      type: object
      description: Has a `url` or a `command`.
      additionalProperties: false
      properties:
        name: {type: string}
        label: {type: string}
        url: {type: string}
        headers: {type: object, additionalProperties: {type: string}}
        command: {type: string}
        args: {type: array, items: {type: string}}
        transport: {type: string, description: Ignored.}
    ToolSummary: {type: object, required: [name, description], properties: {name: {type: string}, description: {type: string}}}
    MCPDescription:
      type: object
      required: [name, version, capabilities, enterpriseWrites]
      properties:
        name: {type: string}
        version: {type: string}
        capabilities: {type: object}
        enterpriseWrites: {type: boolean}
    Problem:
      type: object
      description: RFC 9457.
      required: [type, title, status, detail, code, requestId]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        code: {type: string}
        requestId: {type: string, format: uuid}
    Health: {type: string, enum: [healthy, degraded, unavailable, quarantined]}
    Mission:
      type: object
      required: [runId, status, sequence, steps]
      properties:
        runId: {type: string, format: uuid}
        status: {type: string, enum: [running, waiting, succeeded, failed, cancelled]}
        sequence: {type: integer, description: Grows with each event.}
        steps: {type: array, items: {type: object, required: [stepId, status], properties: {stepId: {type: string}, status: {type: string}}}}
    ConnectedServer:
      type: object
      required: [status, name, transport, path, toolCount, instruction]
      properties:
        status: {const: configured}
        name: {type: string}
        transport: {type: string}
        path: {type: string}
        toolCount: {type: integer}
        instruction: {type: string}
