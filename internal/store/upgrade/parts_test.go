package upgrade

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"
)

// Whole databases of a release are opened in e2e. This is a history that those lack.
func TestOnlyTheNewestOfIdenticalCallsIsStillOwedItsOutcome(t *testing.T) {
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "writ.db"))
	must(db, err)
	defer db.Close()
	tx, err := db.Begin()
	must(tx, err)
	must(tx.Exec(`CREATE TABLE grants (id, record); CREATE TABLE actions (seq, progress, fingerprint, runner); CREATE TABLE action_args (seq, args);
		CREATE TABLE action_kinds (id, record); CREATE TABLE action_proposals (seq, kind, proposal)`))
	for seq, old := range []struct {
		call, state, effect string
		delivered           bool
	}{
		{"nightly", "SUCCEEDED", "allow", false},
		{"nightly", "SUCCEEDED", "allow", false},
		{"made again", "SUCCEEDED", "allow", false},
		{"made again", "SUCCEEDED", "allow", true},
		{"denied", "FAILED", "deny", false},
		{"in doubt", "ESCALATED", "allow", false},
		{"in doubt", "SUCCEEDED", "allow", true},
	} {
		record := fmt.Appendf(nil, `{"state":%q,"decision":{"effect":%q},"call":{"fingerprint":%q,"delivered":%t}}`, old.state, old.effect, old.call, old.delivered)
		must(tx.Exec(`INSERT INTO actions (seq, progress) VALUES ($1, $2)`, seq, record))
		must(tx.Exec(`INSERT INTO action_args VALUES ($1, '{}')`, seq))
	}
	must(nil, splitActions(t.Context(), tx))
	var owed string
	must(nil, tx.QueryRow(`SELECT group_concat(seq ORDER BY seq) FROM actions WHERE fingerprint IS NOT NULL`).Scan(&owed))
	must(nil, tx.Rollback())
	if owed != "1,5" {
		t.Errorf("identical calls still go to the actions %s, want 1,5", owed)
	}
}
