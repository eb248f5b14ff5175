package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence/signing"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// serveAt starts a site's gateway, and points the callers at it.
func serveAt(s *site, callers ...*Caller) *process {
	p := s.start().awaitServing(s.t)
	for _, c := range callers {
		c.URL = func() string { return p.url }
	}
	return p
}

func (s *site) caller(name, role string) *Caller { return &Caller{T: s.t, Key: s.key(name, role)} }

func refusal(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	said, err := cmd.CombinedOutput()
	Fails(t, err, "exit status 1")
	return string(said)
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	for _, stores := range [][2]string{{"sqlite", "sqlite"}, {"postgres", "postgres"}, {"postgres", "sqlite"}} {
		t.Run(stores[0]+" to "+stores[1], func(t *testing.T) {
			t.Parallel()
			s, backup := newSite(t, Rules, "settle: 10ms"), filepath.Join(t.TempDir(), "writ.backup")
			if stores[0] == "postgres" {
				s.env = []string{"WRIT_DATABASE=" + Postgres(t)}
			}
			agent, alice, admin := s.caller("agent", "agent"), s.caller("alice", "approver"), s.caller("root", "admin")
			p := serveAt(s, agent, alice, admin)
			done := agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
			before := agent.Do("GET", "/v1/actions/"+done.RunID+"/evidence", nil).Text("jws")
			ranSince := agent.Propose(Order("order-0002", 500)).Action(action.AwaitingApproval)
			neverRan := agent.Propose(Order("order-0003", 500)).Action(action.AwaitingApproval)
			m := agent.Start(Steps("stop", WaitStep("pause", "go"), OrderStep("b", 5, "pause")), Budget)
			m.Reach("waiting pause=waiting b=pending")
			output(t, s.writ("backup", backup))
			Contains(t, refusal(t, s.writ("backup", backup)), "exists")
			alice.Approve(ranSince).Action(action.Succeeded)
			p.kill()
			Contains(t, refusal(t, s.writ("restore", backup)), map[string]string{"sqlite": "has a database already", "postgres": "not empty"}[stores[0]])

			if s.data, s.env = s.data+"-new", nil; stores[1] == "postgres" {
				s.env = []string{"WRIT_DATABASE=" + Postgres(t)}
			}
			Contains(t, refusal(t, s.writ("restore", s.config)), "not a database")
			if stores[0] != stores[1] {
				s.env = append(s.env, "WRIT_SIGNING_KEY="+backup+".pem")
			}
			said, err := s.writ("restore", backup).CombinedOutput()
			Check(t, err)
			Contains(t, string(said), "Start a gateway on it", "WRIT_URL", "writ kill tenant local --lift")
			serveAt(s, agent, alice, admin)
			Equal(t, "the receipt", agent.Do("GET", "/v1/actions/"+done.RunID+"/evidence", nil).Want(200).Text("jws"), before)
			agent.Reach(ranSince.RunID, action.Succeeded)
			Contains(t, agent.Receipt(ranSince.RunID).Caveat, "restored from a backup")
			agent.Reach(neverRan.RunID, action.Failed)
			m.Reach("cancelled pause=cancelled b=skipped")
			agent.Propose(Order("order-0004", 5)).Refused(403, "KILL_SWITCH_ACTIVE", "restored from a backup")
			admin.Do("DELETE", "/v1/actions/kill-switches/tenant/local", nil).Want(204)
			agent.Propose(Order("order-0004", 5)).Action(action.Succeeded)
			Equal(t, "orders", len(s.orders.Orders()), 3)
			Contains(t, output(t, s.writ("log", "export")), `"database.restored"`)
		})
	}
}

func TestMoveToPostgres(t *testing.T) {
	t.Parallel()
	s, database := newSite(t, Rules), Postgres(t)
	agent, alice := s.caller("agent", "agent"), s.caller("alice", "approver")
	p := serveAt(s, agent, alice)
	done := agent.Propose(Order("order-0001", 5)).Action(action.Succeeded)
	output(t, s.writ("keys", "rotate"))
	waiting := agent.Propose(Order("order-0002", 500)).Action(action.AwaitingApproval)
	m := agent.Start(Steps("stop", WaitStep("pause", "go"), OrderStep("b", 5, "pause")), Budget)
	earlier := filepath.Join(t.TempDir(), "earlier")
	Check(t, os.WriteFile(earlier, []byte(output(t, s.writ("log", "export"))), 0o600))
	Contains(t, refusal(t, s.writ("move", "--database", database)), "writ stop")
	p.kill()
	output(t, s.writ("move", "--database", database))
	Contains(t, refusal(t, s.writ("serve", "--listen", "127.0.0.1:0")), "has been moved")

	s.env = []string{"WRIT_DATABASE=" + database}
	serveAt(s, agent, alice)
	Equal(t, "the receipt's state", agent.Receipt(done.RunID).State, "SUCCEEDED")
	Equal(t, "a replay", agent.Propose(Order("order-0001", 5)).Text("idempotentReplay"), "true")
	alice.Approve(waiting).Action(action.Succeeded)
	m.Signal("go", "{}").Want(200)
	m.Reach("succeeded pause=completed b=completed")
	log, keys := earlier+".now", earlier+".keys"
	Check(t, os.WriteFile(log, []byte(output(t, s.writ("log", "export"))), 0o600))
	Check(t, os.WriteFile(keys, []byte(output(t, s.writ("keys", "public"))), 0o600))
	Contains(t, output(t, s.writ("verify", log, "--keys", keys, "--since", earlier)), "Sound")
}

func TestASigningKeyCanBeKeptOutOfTheDatabase(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t, Rules), t.TempDir()
	s.env = []string{"WRIT_DATABASE=" + Postgres(t)}
	key, other, backup := filepath.Join(dir, "key.pem"), filepath.Join(dir, "other.pem"), filepath.Join(dir, "backup")
	s.start("--signing-key", key).awaitServing(t).kill()
	output(t, s.writ("backup", backup, "--signing-key", key))
	stored, err := os.ReadFile(backup)
	Check(t, err)
	Lacks(t, string(stored), "PRIVATE KEY")

	text, err := signing.Generate()
	Check(t, errors.Join(err, os.WriteFile(other, text, 0o600)))
	Contains(t, refusal(t, s.writ("serve", "--listen", "127.0.0.1:0")), "--signing-key")
	Contains(t, refusal(t, s.writ("serve", "--listen", "127.0.0.1:0", "--signing-key", other)), "not that of this database")
}
