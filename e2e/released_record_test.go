//go:build linux

package e2e

import (
	"crypto/ed25519"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-webauthn/webauthn/protocol/webauthncbor"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/console/consoletest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

// To add a format version, copy writ.yaml and skills into a new directory of testdata, and have that release fill it.
// That takes ssh-keygen and pg_dump. A format that has been released is never recorded again.
//
//	go build -C CHECKOUT_OF_THE_RELEASE -o BINARIES/ ./cmd/...
//	go test ./e2e -run TestReleasedData/v2 -record-with BINARIES
var recordWith = flag.String("record-with", "", "the `directory` of a release's binaries, which fill each testdata/vN that has no data yet")

// recordRelease has a release store every kind of record, kills it in the middle of some writes, and keeps what is left.
func recordRelease(t *testing.T, format, store string) {
	s := newReleaseSite(t, &release{
		Keys: map[string]string{}, Runs: map[string]string{}, Writes: map[string]int{}, Files: map[string]string{},
		Answers: map[string]string{}, Searches: map[string][]string{},
	}, *recordWith, format)
	if store == "postgres" {
		s.database = Postgres(t)
	}
	s.target.set(true, true)
	for _, key := range []string{"agent --role agent --owner approver --group support", "admin --role admin", "revoked --role agent",
		"approver --role approver --group reviewers", "second-approver --role approver --group reviewers"} {
		s.Keys[strings.Fields(key)[0]] = s.ask("writ keys create " + key)
	}
	s.ask("writ keys revoke revoked")
	s.recordPruned()
	s.ask("writ keys rotate")
	s.serve(s.config)
	s.recordPins()
	s.recordActions()
	s.recordSigned()
	requests := s.recordMissions()
	s.as("admin").Do("PUT", "/v1/actions/kill-switches/model/stopped", `{"enabled":true,"reason":"a test"}`).Want(200)

	// The restart empties SQLite's write-ahead log, so that what the kill leaves of it is small.
	s.stop()
	s.serve(s.config)
	for _, door := range slices.Concat(keyedDoors, callDoors) {
		item := door + "-running"
		var d doorway
		if slices.Contains(keyedDoors, door) {
			s.as("agent").Do("POST", "/v1/actions", itemEnvelope(item, "")).Want(202)
		} else {
			d = s.enter(door)
			d.start(item, "")
		}
		s.note(item, action.Running)
		Eventually(t, item+" has arrived", func() bool { return s.target.counts()[item] == 1 })
		if d.runner != nil {
			d.runner.kill() // it would run the undos that are approved next
		}
	}
	for _, door := range runnerDoors {
		s.approve(s.Runs["undo "+door+"-undoing"])
	}
	s.recordAnswers(requests)
	s.keep(filepath.Join(format, store))
}

func (s *releaseSite) stop() {
	Check(s.t, s.gateway.Process.Signal(os.Interrupt))
	<-s.gateway.ended
}

// note finds an item's action, and waits until it is in a state.
func (s *releaseSite) note(item string, state action.State) {
	s.t.Helper()
	Eventually(s.t, item+" is recorded", func() bool { return len(s.search("q=%22"+item+"%22")) > 0 })
	s.Runs[item] = s.search("q=%22" + item + "%22")[0]
	s.as("agent").Reach(s.Runs[item], state)
}

// write makes an item's write through its door, and leaves it in a state.
func (s *releaseSite) write(item string, state action.State) {
	s.t.Helper()
	if door := doorOf(item); slices.Contains(callDoors, door) || door == "local" {
		d := s.enter(door)
		defer d.leave()
		if id := d.start(item, ""); state == action.Succeeded {
			d.Take("id", id)
		}
		if strings.HasSuffix(item, "-undelivered") {
			s.target.late <- struct{}{} // the host has been told that it is still running
		}
	} else {
		s.as("agent").Do("POST", "/v1/actions", itemEnvelope(item, ""))
	}
	s.note(item, state)
}

// recordPruned dates a write back, since retention is an hour at least.
func (s *releaseSite) recordPruned() {
	s.serve(s.config)
	s.write("keyed-pruned", action.Succeeded)
	a := s.as("agent").Get(s.Runs["keyed-pruned"])
	s.stop()
	for _, field := range []string{"createdAt", "updatedAt"} {
		statement, _, _ := s.moveTime("actions", field, a.Text("action."+field), -2*time.Hour)
		s.execute(filepath.Join(s.data, "writ.db"), statement)
	}
	config := strings.Replace(string(bytesOf(s.t, s.config)), "skills: skills", "retention: 1h", 1)
	s.serve(putFile(s.t, filepath.Join(s.t.TempDir(), "writ.yaml"), []byte(config)))
	Eventually(s.t, "it is pruned", func() bool { return s.as("agent").Get(s.Runs["keyed-pruned"]).Text("action.prunedAt") != "" })
	s.stop()
}

func (s *releaseSite) recordPins() {
	for n, description := range []string{"as it was pinned", "as it is now"} {
		s.target.describe(description)
		for _, door := range pinDoors {
			d := s.enter(door)
			Equal(s.t, "whether "+door+" lists the tool", strings.Contains(d.Tools(), "drifting"), n == 0)
			Contains(s.t, d.Call("get", `{"name":"nothing"}`), "absent")
			d.leave()
		}
	}
	s.ask(`admin POST /mcp/connect {"name":"connected","url":"http://` + targetAddress + `/mcp","headers":{"Authorization":"Bearer ` + targetToken + `"}}`)
}

func (s *releaseSite) recordActions() {
	for _, kind := range []string{"held", "approved", "done", "undoing"} {
		putFile(s.t, filepath.Join(targetWorkspace, "local-"+kind), []byte("before\n"))
	}
	for _, door := range slices.Concat(keyedDoors, callDoors, []string{"local"}) {
		s.write(door+"-held", action.AwaitingApproval)
		s.write(door+"-done", action.Succeeded)
		s.write(door+"-undoing", action.Succeeded)
		s.Runs["undo "+door+"-undoing"] = s.askUndo(door + "-undoing").RunID
		if !slices.Contains(keyedDoors, door) {
			s.write(door+"-approved", action.AwaitingApproval)
			s.approve(s.Runs[door+"-approved"])
			s.note(door+"-approved", action.Admitted)
		}
		if door != "local" {
			s.write(door+"-unknown", action.Unknown)
			s.write(door+"-escalated", action.Escalated)
		}
		if slices.Contains(callDoors, door) {
			s.write(door+"-undelivered", action.Succeeded)
		}
	}
	for _, door := range grantDoors {
		item := door + "-granted"
		s.write(item, action.AwaitingApproval)
		binding := s.as("approver").Get(s.Runs[item]).Action(action.AwaitingApproval).Binding()
		binding.Grant = &receipt.GrantTerms{Seconds: 30 * 24 * 3600, Uses: 5, Same: []string{"name"}}
		s.as("approver").Do("POST", "/v1/actions/"+s.Runs[item]+"/approve", binding).Want(200)
		s.write(item, action.Succeeded)
	}
	s.write("connected-done", action.Succeeded)
	s.write("keyed-capped", action.Succeeded)
	s.write("keyed-denied", action.Failed)
	s.write("keyed-rejected", action.AwaitingApproval)
	s.ask("approver POST /v1/actions/" + s.Runs["keyed-rejected"] + `/reject {"reason":"not wanted"}`)
	s.write("keyed-resolved", action.Escalated)
	s.ask("approver POST /v1/actions/" + s.Runs["keyed-resolved"] + `/resolve {"outcome":"SUCCEEDED","reason":"it is there","result":{"seen":true}}`)
	s.write("keyed-undone", action.Succeeded)
	undo := s.askUndo("keyed-undone").RunID
	s.approve(undo)
	s.as("agent").Reach(undo, action.Succeeded)
}

// recordSigned leaves one write that an SSH key and a passkey have signed, and one that still lacks the passkey.
func (s *releaseSite) recordSigned() {
	sshKey := filepath.Join(s.t.TempDir(), "key")
	output(s.t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", sshKey))
	output(s.t, s.writ("keys", "add-ssh", "approver", sshKey+".pub"))

	public, private, err := ed25519.GenerateKey(nil)
	Check(s.t, err)
	s.Passkey = private.Seed()
	secret := regexp.MustCompile(`#(\S+)`).FindStringSubmatch(output(s.t, s.client("admin", "enrol", "second-approver")))[1]
	browser := consoletest.Visit(s.gateway.url)
	answer, err := browser.Post("enrol/challenge", "secret", secret)
	Check(s.t, err)
	client, authenticator := s.passkeyData("webauthn.create", Field(answer.Body, "challenge"), 0x40)
	cose, err := webauthncbor.Marshal(map[int]any{1: 1, 3: -8, -1: 6, -2: []byte(public)})
	Check(s.t, err)
	attested := slices.Concat([]byte(authenticator), make([]byte, 16), []byte{0, byte(len(passkeyID))}, []byte(passkeyID), cose)
	object, err := webauthncbor.Marshal(map[string]any{"fmt": "none", "attStmt": map[string]any{}, "authData": attested})
	Check(s.t, err)
	answer, err = browser.Post("enrol/passkey", "secret", secret, "credential", fmt.Sprintf(
		`{"id":%[1]q,"rawId":%[1]q,"type":"public-key","response":{"clientDataJSON":%q,"attestationObject":%q}}`, passkeyID, client, receipt.Base64URL(object)))
	Check(s.t, err)
	Equal(s.t, "the status of "+answer.Body, answer.Status, 200)

	for _, item := range []string{"keyed-signed", "keyed-half-signed"} {
		s.write(item, action.AwaitingApproval)
		output(s.t, s.client("approver", "approve", s.Runs[item], "--ssh-key", sshKey, "--yes"))
	}
	s.approveWithPasskey(s.Runs["keyed-signed"])
}

const (
	releasedIntent    = `{"intent":"put intended"}`
	releasedIntentKey = "a-released-intent"
)

// recordMissions returns the requests that read what it has stored.
func (s *releaseSite) recordMissions() (requests []string) {
	const budget = `{"maximumSteps":8,"maximumToolCalls":8,"maximumElapsedMs":86400000,"maximumParallelism":2}`
	step := func(id, needs, name string) string {
		return fmt.Sprintf(`{"id":%q,"needs":[%s],"action":{"effectType":"connector.http.call","destination":"api://items","tool":"put","args":{"name":%q}}}`, id, needs, name)
	}
	agent := s.as("agent")
	agent.Do("POST", "/v8/intents", releasedIntent, "Idempotency-Key", releasedIntentKey).Want(202)
	for want, goal := range map[string]string{
		"succeeded put=completed": `{"skill":"item.put","inputs":{"name":"mission-skilled"}}`,
		"failed put=failed":       Steps("stop", step("put", "", "mission-denied")),
	} {
		m := agent.Start(goal, budget)
		m.Reach(want)
		requests = append(requests, "agent GET "+m.Path, "agent GET "+m.Path+"/events", "agent GET /v8/traces/"+m.RunID)
	}
	m := agent.Start(Steps("stop", step("first", "", "mission-first"), WaitStep("pause", "go", "first"),
		step("last", `"pause"`, "${steps.first.result.name}-again")), budget)
	m.Reach("waiting first=completed pause=waiting last=pending")
	s.Mission = m.RunID

	s.ask(`agent POST /v8/memory/entries {"entries":[
		{"compartment":"notes","class":"semantic","content":"Refunds take five days","embedding":[1,0,0.5]},
		{"compartment":"notes","class":"procedural","purpose":"support","content":"Café refunds need a receipt 退款","embedding":[0,1,0.5]}]}`)
	s.ask(`admin POST /v8/memory/entries {"shared":true,"entries":[{"compartment":"notes","class":"semantic","content":"A refund is never paid in cash"}]}`)
	const query = `agent POST /v8/memory/query {"purpose":"support","classes":["semantic","procedural","episodic"],`
	for _, rest := range []string{`"notes","queryText":"refund"`, `"notes","queryText":"cafe 退"`, `"notes","queryText":"x","queryEmbedding":[0.1,1,0]`, `"missions","queryText":"mission"`} {
		requests = append(requests, query+`"compartment":`+rest+"}")
		Contains(s.t, s.ask(requests[len(requests)-1]), "entryId")
	}
	return append(requests, "agent GET "+m.Path, "agent GET /v8/context-twin/goals", "agent GET /v8/skills/item.put")
}

func (s *releaseSite) recordAnswers(requests []string) {
	requests = append(requests, "agent GET /v1/grants", "agent GET /v1/servers", "agent GET /v1/caller", "approver GET /v1/caller",
		"admin GET /v1/actions/kill-switches", "agent GET /.well-known/jwks.json", "writ keys list --json")
	for _, runID := range s.search("") {
		requests = append(requests, "agent GET /v1/actions/"+runID)
		if s.as("agent").Do("GET", "/v1/actions/"+runID+"/evidence", nil).Status == 200 {
			requests = append(requests, "agent GET /v1/actions/"+runID+"/evidence")
		}
	}
	for _, request := range requests {
		s.Answers[request] = s.ask(request)
	}
	for _, query := range []string{"", "q=wrapped", "q=items+undelivered", "q=keyed-pruned", "q=review", "q=" + s.Runs["hosted-done"], "state=FAILED,SUCCEEDED"} {
		s.Searches[query] = s.search(query)
		Equal(s.t, "whether "+query+" finds anything", len(s.Searches[query]) > 0, true)
	}
	Eventually(s.t, "a checkpoint covers the last approval", func() bool {
		s.Log = s.ask("writ log export") + "\n"
		return strings.LastIndex(s.Log, s.Runs["undo local-undoing"]) > strings.LastIndex(s.Log, s.Runs["wrappedurl-running"])
	})
}

// notForAnyServer matches the lines of a dump that need psql or a newer server, or that make the schema.
var notForAnyServer = regexp.MustCompile(`(?m)^(\\|--|SET transaction_timeout|CREATE SCHEMA ).*\n`)

func (s *releaseSite) keep(dir string) {
	if s.database == "" {
		backup := filepath.Join(s.t.TempDir(), "backup")
		output(s.t, s.writ("backup", backup))
		putZipped(s.t, filepath.Join(dir, "backup"), bytesOf(s.t, backup))
	}
	s.gateway.kill()
	if s.database != "" {
		server, _, _ := strings.Cut(s.database, "?") // libpq knows no search_path
		dump := output(s.t, exec.Command("pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=100", "--schema", s.schema(), server))
		putZipped(s.t, filepath.Join(dir, "dump.sql"), []byte(strings.ReplaceAll(notForAnyServer.ReplaceAllString(dump+"\n", ""), s.schema(), dumpSchema)))
	}
	for name, content := range filesIn(s.t, s.data) {
		putZipped(s.t, filepath.Join(dir, "data", name), []byte(content))
	}
	s.MadeAt, s.Writes, s.Files = time.Now().UTC(), s.target.counts(), filesIn(s.t, targetWorkspace)
	expected, err := json.MarshalIndent(s.release, "", " ")
	Check(s.t, err)
	putZipped(s.t, filepath.Join(dir, "expected.json"), expected)
}

func filesIn(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	Check(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		files[entry.Name()] = string(bytesOf(t, filepath.Join(dir, entry.Name())))
	}
	return files
}
