//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// TestReleasedData opens what each released format version stored, as testdata/vN has it, with today's binary.
// Its parts take turns, since they share the target's address.
func TestReleasedData(t *testing.T) {
	t.Parallel()
	formats, err := filepath.Glob(filepath.Join("testdata", "v[0-9]*"))
	Check(t, err)
	Equal(t, "whether there is a format", len(formats) > 0, true)
	for _, format := range formats {
		t.Run(filepath.Base(format), func(t *testing.T) {
			for _, store := range []string{"sqlite", "postgres"} {
				if _, err := os.Stat(filepath.Join(format, store)); err != nil && *recordWith != "" {
					t.Run("record "+store, func(t *testing.T) { recordRelease(t, format, store) })
				}
				t.Run(store, func(t *testing.T) { openRelease(t, format, store, false).check(false) })
			}
			t.Run("backup", func(t *testing.T) { openRelease(t, format, "sqlite", true).check(true) })
			t.Run("two accounts", func(t *testing.T) { openRelease(t, format, "sqlite", false).checkAccounts() })
		})
	}
}

func openRelease(t *testing.T, format, store string, restored bool) *releaseSite {
	dir, r := filepath.Join(format, store), &release{}
	Check(t, json.Unmarshal(unzipped(t, filepath.Join(dir, "expected.json")), r))
	s := newReleaseSite(t, r, bin, format)
	for name, content := range s.Files {
		putFile(t, filepath.Join(targetWorkspace, name), []byte(content))
	}
	if restored {
		backup := putFile(t, filepath.Join(t.TempDir(), "backup"), unzipped(t, filepath.Join(dir, "backup")))
		s.makeRecent(backup)
		output(t, s.writ("restore", backup))
	} else {
		for name := range filesIn(t, filepath.Join(dir, "data")) {
			name = strings.TrimSuffix(name, ".gz")
			putFile(t, filepath.Join(s.data, name), unzipped(t, filepath.Join(dir, "data", name)))
		}
		if store == "postgres" {
			s.database = Postgres(t)
			s.execute("", strings.ReplaceAll(string(unzipped(t, filepath.Join(dir, "dump.sql"))), dumpSchema, s.schema()))
		}
		s.makeRecent(filepath.Join(s.data, "writ.db"))
	}
	s.serve(s.config)
	return s
}

// makeRecent moves the times that no setting can put far off, before the binary sees them: a grant lasts 30 days
// at most, a mission one day, and a result waits ten minutes for its host. The answers that show them move too.
func (s *releaseSite) makeRecent(file string) {
	age := time.Since(s.MadeAt).Truncate(time.Second)
	statements := []string{fmt.Sprint("UPDATE grants SET live_until = live_until + ", age.Milliseconds())}
	move := func(table, field, at string) {
		statement, before, after := s.moveTime(table, field, at, age)
		statements = append(statements, statement)
		for request, answer := range s.Answers {
			s.Answers[request] = strings.ReplaceAll(answer, before, after)
		}
	}
	for n := range grantDoors {
		move("grants", "expiresAt", Field(s.Answers["agent GET /v1/grants"], fmt.Sprintf("grants.%d.expiresAt", n)))
	}
	for _, door := range callDoors {
		move("actions", "updatedAt", Field(s.Answers["agent GET /v1/actions/"+s.Runs[door+"-undelivered"]], "action.updatedAt"))
	}
	started, _, _ := s.moveTime("missions", "createdAt", Field(s.Answers["agent GET /v8/context-twin/goals"], "0.createdAt"), age)
	s.execute(file, append(statements, started+" WHERE ended_at IS NULL")...)
}

func (s *releaseSite) check(restored bool) {
	s.checkAnswers(restored)
	s.checkLog()
	if restored {
		s.as("agent").Propose(itemEnvelope("keyed-new", "")).Refused(403, "KILL_SWITCH_ACTIVE")
		s.as("admin").Do("DELETE", "/v1/actions/kill-switches/tenant/local", nil).Want(204)
	}
	doors := map[string]doorway{}
	for _, door := range append([]string{"local"}, callDoors...) {
		doors[door] = s.enter(door)
	}
	s.checkRepeats(doors, restored)
	s.checkGuards(doors)
	s.checkUndos(restored)
	if restored {
		Equal(s.t, "the grants after a restore", Field(s.ask("agent GET /v1/grants"), "grants"), "[]")
		s.mission().Reach("cancelled first=completed pause=cancelled last=skipped")
	} else {
		s.checkWaiting(doors)
		s.checkGrants(doors)
	}
	s.checkLookups()
	s.checkWrites("in the end")
	s.checkLog()
}

func (s *releaseSite) mission() *Mission {
	return &Mission{Caller: s.as("agent"), RunID: s.Mission, Path: "/v8/missions/" + s.Mission}
}

func (s *releaseSite) checkAnswers(restored bool) {
	// A restore revokes the grants, cancels the mission, and sets a kill switch, which quarantines the skill.
	changedByRestore := []string{"agent GET /v1/grants", "admin GET /v1/actions/kill-switches", "agent GET " + s.mission().Path,
		"agent GET /v8/context-twin/goals", "agent GET /v8/skills/item.put"}
	for request, answer := range s.Answers {
		// Checkpoints move on as the log grows, and a grant's kind is a digest that a migration may compute anew.
		free := []string{".inclusion.checkpoint", ".inclusion.hashes", ".grants.kind"}
		switch state := Field(answer, "action.state"); {
		case restored && slices.Contains(changedByRestore, request), restored && strings.Contains(request, `"compartment":"missions"`):
			continue
		case restored && strings.Contains(request, "/memory/"):
			free = []string{".entries.score"} // the summary of the cancelled mission changes the mean length of an entry
		case state == "RUNNING", restored && (state == "AWAITING_APPROVAL" || state == "ADMITTED"):
			free = []string{".action.state", ".action.updatedAt", ".action.needs", ".action.grantable", ".action.waitsForRunner"} // its outcome becomes unknown
		case state == "COMPLETION_UNKNOWN":
			free = []string{".action.updatedAt"} // it is being looked up
		}
		// An agent is no longer shown the tools of every wrapped server.
		asked := strings.Replace(request, "agent GET /v1/servers", "approver GET /v1/servers", 1)
		for _, change := range changes("", decodeAnswer(answer), decodeAnswer(s.ask(asked)), free) {
			s.t.Errorf("%s: %s", request, change)
		}
		if path, isEvidence := strings.CutSuffix(request, "/evidence"); isEvidence {
			Equal(s.t, "the action of a receipt", s.as("agent").Receipt(filepath.Base(path)).RunID, filepath.Base(path))
		}
	}
	for query, want := range s.Searches {
		got := s.search(query)
		if restored && strings.HasPrefix(query, "state=") { // lookups settle more of them
			got = slices.DeleteFunc(got, func(runID string) bool { return !slices.Contains(want, runID) })
		}
		if !slices.Equal(got, want) {
			s.t.Errorf("/v1/actions?%s lists %v, want %v", query, got, want)
		}
	}
}

// decodeAnswer keeps numbers as they are written. An event stream becomes a list of its lines.
func decodeAnswer(text string) (value any) {
	if json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it is valid
		return value
	}
	var lines []any
	for line := range strings.Lines(text) {
		if data, isData := strings.CutPrefix(line, "data: "); isData && json.Valid([]byte(data)) {
			lines = append(lines, decodeAnswer(data))
		} else {
			lines = append(lines, line)
		}
	}
	return lines
}

// changes lists what an answer has lost or changed. An object may gain members, and the free paths may hold anything.
func changes(path string, was, is any, free []string) (found []string) {
	if slices.Contains(free, path) {
		return nil
	}
	switch was := was.(type) {
	case map[string]any:
		if is, ok := is.(map[string]any); ok {
			for name, member := range was {
				now, has := is[name]
				if !has {
					now = "(gone)"
				}
				found = append(found, changes(path+"."+name, member, now, free)...)
			}
			return found
		}
	case []any:
		if is, ok := is.([]any); ok && len(is) == len(was) {
			for n := range was {
				found = append(found, changes(path, was[n], is[n], free)...)
			}
			return found
		}
	default:
		if was == is {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %.500s, and is %.500s", path, fmt.Sprint(was), fmt.Sprint(is))}
}

func (s *releaseSite) checkLog() {
	log, dir := s.ask("writ log export")+"\n", s.t.TempDir()
	_, released, _ := strings.Cut(s.Log, "\n") // the first line is the checkpoint
	_, entries, _ := strings.Cut(log, "\n")
	Equal(s.t, "whether the log starts with the released entries", strings.HasPrefix(entries, released), true)
	file := func(name, text string) string { return putFile(s.t, filepath.Join(dir, name), []byte(text)) }
	output(s.t, s.writ("verify", file("log", log), "--keys", file("keys", s.ask("writ keys public")), "--since", file("released", s.Log)))
}

// checkWrites compares the target and the workspace with Writes and Files, to which each check adds what it has caused.
func (s *releaseSite) checkWrites(when string) {
	s.t.Helper()
	counts := s.target.counts()
	for item, count := range counts {
		if count != s.Writes[item] {
			s.t.Errorf("%s, %q has reached the target %d times, want %d", when, item, count, s.Writes[item])
		}
	}
	Equal(s.t, "the number of items "+when, len(counts), len(s.Writes))
	if files := filesIn(s.t, targetWorkspace); !maps.Equal(files, s.Files) {
		s.t.Errorf("%s, the workspace holds %q, want %q", when, files, s.Files)
	}
}

// checkRepeats makes old calls again. Policy allows most of them, so one that is taken for a new write reaches the target.
func (s *releaseSite) checkRepeats(doors map[string]doorway, restored bool) {
	var answers []func()
	for _, door := range callDoors {
		for _, kind := range []string{"-unknown", "-escalated", "-running", "-undelivered", "-held"} {
			id := doors[door].start(door+kind, "")
			answers = append(answers, func() { doors[door].Take("id", id) })
		}
	}
	for item, runID := range s.Runs {
		if slices.Contains(keyedDoors, doorOf(item)) {
			Equal(s.t, "the replay of "+item, s.as("agent").Do("POST", "/v1/actions", itemEnvelope(item, "")).Text("action.runId"), runID)
		}
	}
	other := strings.Replace(itemEnvelope("keyed-pruned", ""), `"note":""`, `"note":"other"`, 1)
	s.as("agent").Propose(other).Refused(409, "IDEMPOTENCY_KEY_CONFLICT")
	intent := s.as("agent").Do("POST", "/v8/intents", releasedIntent, "Idempotency-Key", releasedIntentKey).Want(202)
	Contains(s.t, s.Answers["agent GET /v8/context-twin/goals"], `"`+intent.Text("submissionId")+`"`)
	for _, await := range answers {
		await()
	}

	// The undos that were approved run as soon as their servers do.
	if !restored {
		for _, door := range runnerDoors {
			s.undone(door+"-undoing", s.Runs["undo "+door+"-undoing"])
		}
	}
	s.checkWrites("after the repeats")
}

func (s *releaseSite) checkGuards(doors map[string]doorway) {
	for _, door := range pinDoors {
		Equal(s.t, "the tools of "+door, doors[door].Tools(), "put send remove get")
		Contains(s.t, doors[door].Call("drifting", `{"name":"`+door+`-withheld"}`), "TOOL_WITHHELD")
	}
	agent := s.as("agent")
	agent.Propose(itemEnvelope("keyed-capped", "second")).Action(action.Succeeded)
	agent.Propose(itemEnvelope("keyed-capped", "third")).Refused(403, "ACTION_POLICY_DENIED")
	agent.Propose(strings.Replace(itemEnvelope("keyed-stopped", ""), `"model":"m"`, `"model":"stopped"`, 1)).Refused(403, "KILL_SWITCH_ACTIVE")
	s.as("revoked").Do("GET", "/v1/caller", nil).Want(401)
	// The target takes it only with the credential that was stored when the server was connected.
	agent.Propose(itemEnvelope("connected-new", "")).Action(action.Succeeded)
	s.Writes["keyed-capped"]++
	s.Writes["connected-new"]++
}

// undone waits for the undo of an item's write.
func (s *releaseSite) undone(item, undo string) {
	s.t.Helper()
	s.as("agent").Reach(undo, action.Succeeded)
	Equal(s.t, "whether "+item+" is undone", s.as("agent").Get(s.Runs[item]).Text("action.undone"), "true")
	if doorOf(item) == "local" {
		s.Files[item] = "before\n"
	} else {
		s.Writes["undo "+item]++
	}
}

func (s *releaseSite) checkUndos(restored bool) {
	for _, door := range slices.Concat(keyedDoors, callDoors, []string{"local"}) {
		undo := s.askUndo(door + "-done").RunID
		s.approve(undo)
		s.undone(door+"-done", undo)
		if held := s.Runs["undo "+door+"-undoing"]; !restored && !slices.Contains(runnerDoors, door) {
			s.approve(held)
			s.undone(door+"-undoing", held)
		}
	}
	s.checkWrites("after the undos")
}

// checkWaiting lets all that waited go on. Each write must run as its old action.
func (s *releaseSite) checkWaiting(doors map[string]doorway) {
	s.approveWithPasskey(s.Runs["keyed-half-signed"])
	items := []string{"keyed-half-signed"}
	for _, door := range slices.Concat(keyedDoors, callDoors, []string{"local"}) {
		s.approve(s.Runs[door+"-held"])
		items = append(items, door+"-held")
		if d, isCall := doors[door]; isCall {
			items = append(items, door+"-approved")
			d.Take("id", d.start(door+"-approved", ""))
			d.Take("id", d.start(door+"-held", ""))
		}
	}
	for _, item := range items {
		s.as("agent").Reach(s.Runs[item], action.Succeeded)
		Equal(s.t, "the first approver of "+item, s.as("agent").Receipt(s.Runs[item]).Approvals[0].Approver, "approver")
		if doorOf(item) == "local" {
			s.Files[item] = "after\n"
		} else {
			s.Writes[item]++
		}
	}
	s.mission().Signal("go", "{}").Want(200)
	s.mission().Reach("succeeded first=completed pause=completed last=completed")
	s.Writes["mission-first-again"]++
	s.checkWrites("after the approvals")
	Eventually(s.t, "an old notice is delivered", func() bool { return strings.Contains(s.target.notices.String(), s.Runs["keyed-rejected"]) })
}

func (s *releaseSite) checkGrants(doors map[string]doorway) {
	for _, door := range grantDoors {
		item := door + "-granted"
		if d, isCall := doors[door]; isCall {
			d.Take("id", d.start(item, "again"))
		} else {
			s.as("agent").Propose(itemEnvelope(item, "again"))
		}
		newest := s.search("")[0]
		Equal(s.t, "whether the call of "+item+" is a new action", newest != s.Runs[item], true)
		s.as("agent").Do("GET", "/v1/actions/"+newest+"?wait=30s", nil).Action(action.Succeeded)
		Equal(s.t, "the source of its grant", s.as("agent").Get(newest).Text("action.approvals.0.grant.runId"), s.Runs[item])
		s.Writes[item]++
	}
}

// checkAccounts sees that an approval which names no account is spent on neither of two, until a person has said whose it is.
func (s *releaseSite) checkAccounts() {
	const item = "wrappedurl-approved"
	first := s.enter("wrappedurl")
	first.Take("id", first.start("wrappedurl-held", "new"))
	account := s.as("agent").Get(s.search("")[0]).Text("action.account")
	second := s.enter("wrappedurl", "--header", "X-Account: second")
	Contains(s.t, second.Take("id", second.start(item, "")), "AWAITING_APPROVAL")
	Equal(s.t, "the writes", s.target.counts()[item], 0)

	output(s.t, s.client("approver", "servers", "link", account, "unrecorded"))
	Contains(s.t, second.Take("id", second.start(item, "")), "AWAITING_APPROVAL")
	first.Take("id", first.start(item, ""))
	s.as("agent").Reach(s.Runs[item], action.Succeeded)
}

// checkLookups has the target tell at last, and a person resolve what it cannot.
func (s *releaseSite) checkLookups() {
	s.target.set(false, false)
	for _, door := range slices.Concat(keyedDoors, callDoors) {
		// A lookup that is under way may get there first, so the answer to this does not matter.
		s.as("agent").Do("POST", "/v1/actions/"+s.Runs[door+"-unknown"]+"/reconcile", nil)
		// These lookups have no marker, and were not made before the send.
		Contains(s.t, s.as("agent").Reach(s.Runs[door+"-unknown"], action.Escalated).Error.Message, "its target shows it")
		s.ask("approver POST /v1/actions/" + s.Runs[door+"-escalated"] + `/resolve {"outcome":"SUCCEEDED","reason":"it is there"}`)
		Equal(s.t, "the receipt of "+door+"-escalated", s.as("agent").Receipt(s.Runs[door+"-escalated"]).State, "SUCCEEDED")
	}
}
