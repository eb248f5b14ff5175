package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/store"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func TestFailedUpdateLeavesNothingAndHarmsNoOther(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	refusal := errors.New("refused")
	errs := make([]error, 90)
	var updates sync.WaitGroup
	for n := range errs {
		updates.Go(func() {
			errs[n] = g.Store.Update(func(tx *store.Tx) error {
				a := &action.Action{RunID: fmt.Sprint("run_", n), State: action.Failed, Proposal: action.Proposal{Envelope: action.Envelope{Args: []byte("{}")}}}
				_, err := tx.Log(evidence.About(a, evidence.Decided, ""))
				if err = errors.Join(err, tx.Save(a)); n%3 == 1 {
					return refusal
				} else if n%3 == 2 {
					panic("a bug")
				}
				return err
			})
		})
	}
	updates.Wait()
	log := g.VerifyLog()
	for n, err := range errs {
		a, readErr := g.Store.Action(t.Context(), fmt.Sprint("run_", n))
		Check(t, readErr)
		kept := n%3 == 0
		Equal(t, "no error, stored, logged", fmt.Sprint(err == nil, a != nil, strings.Contains(log, fmt.Sprintf(`"run_%d"`, n))), fmt.Sprint(kept, kept, kept))
	}
}

func TestTwoWritersKeepOneLog(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	other, err := g.Home().OpenStore(t.Context())
	Check(t, err)
	defer other.Close()
	var writers sync.WaitGroup
	for _, s := range []*store.Store{g.Store, other} {
		writers.Go(func() {
			for range 20 {
				if _, _, err := keyring.Of(s).CreateKey("t", "someone", identity.Agent); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	Equal(t, "keys in the log", strings.Count(g.VerifyLog(), "someone"), 40)
}

func TestTamperingIsNoticed(t *testing.T) {
	t.Parallel()
	for damage, want := range map[string]string{
		`UPDATE log SET entry = (SELECT entry FROM log WHERE idx = 1) WHERE idx = 2`:                                         "entry 2 has been altered",
		`DELETE FROM log WHERE idx = 2`:                                                                                      "entry 2 is missing",
		`UPDATE log SET idx = -1 WHERE idx = 1; UPDATE log SET idx = 1 WHERE idx = 2; UPDATE log SET idx = 2 WHERE idx = -1`: "entry 1 is out of order: entry 2 stands",
		`DELETE FROM log WHERE idx = 4`:                                                                                      "has 4 entries, but its checkpoint covers 5",
		`DELETE FROM log WHERE idx = 4; UPDATE checkpoint SET size = 4`:                                                      "has 4 entries, but its checkpoint covers 5",
	} {
		g := New(t, "")
		g.Stop()
		_, err := g.OpenDatabase().Exec(damage)
		Check(t, err)
		s, err := g.Home().OpenStore(t.Context())
		Check(t, err)
		var log bytes.Buffer
		Check(t, errors.Join(s.ExportLog(t.Context(), &log), s.Close()))
		_, err = receipt.VerifyLog(&log, g.Keys())
		Fails(t, err, want)
		if strings.Contains(damage, "idx = 4") {
			Fails(t, g.TryStart(), "does not match its signed checkpoint")
		}
	}
}

func TestWhatCannotBeOpenedSafelyIsRefused(t *testing.T) {
	t.Parallel()
	g := New(t, "")
	g.Stop()
	if key := g.Data.Path("signing-key.pem"); g.Database == "" {
		Check(t, os.Rename(key, key+".away"))
		Fails(t, g.TryStart(), "signing-key.pem is missing")
		Check(t, os.Rename(key+".away", key))
	}

	_, err := g.OpenDatabase().Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`)
	Check(t, err)
	Fails(t, g.TryStart(), "from a newer Writ")
}

func TestBothDatabasesHaveTheSameTables(t *testing.T) {
	t.Parallel()
	columns := func(g *Gateway, query string) string {
		var list string
		Check(t, g.OpenDatabase().QueryRow(query).Scan(&list))
		return strings.Join(slices.Sorted(strings.FieldsSeq(list)), "\n")
	}
	Equal(t, "the columns", columns(NewOn(t, Postgres(t), ""), `SELECT string_agg(table_name || '.' || column_name, ' ') FROM information_schema.columns
			WHERE table_schema = current_schema() AND is_generated = 'NEVER'`),
		columns(NewOn(t, "", ""), `SELECT group_concat(t.name || '.' || c.name, ' ') FROM pragma_table_list t, pragma_table_info(t.name) c
			WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'`))
}

func TestTextThatADatabaseCannotHoldHarmsNoOtherUpdate(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	g.Admin.Do("PUT", "/v1/actions/kill-switches/tool/x", `{"enabled":true,"reason":"a\u0000b"}`).Refused(400, "INVALID_REQUEST", "NUL")
	g.Agent.Get("run_%00%ff").Refused(404, "ACTION_NOT_FOUND")
	g.Agent.Do("POST", "/v1/relay/calls/%00/await", nil).Refused(404, "ACTION_NOT_FOUND")
	g.Agent.Propose(Envelope("order-0001", `{"customer":"a","amount":5,"note":"\u0000"}`)).Action(action.Succeeded)
	Lacks(t, g.Log.String(), "ERROR")
}

func TestAnUnreadableActionFailsOnlyItsOwnUpdates(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	damaged := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded).RunID
	sound := g.Agent.Propose(Order("order-0002", 500)).Action(action.AwaitingApproval).RunID
	g.Replace("actions", "progress", `"basis":"reply"`, `"basis":7`)
	errs, found := make([]error, 300), make([]*action.Action, 300)
	var updates sync.WaitGroup
	for n := range errs {
		runID := []string{damaged, sound, "run_none"}[n%3]
		updates.Go(func() {
			errs[n] = g.Store.UpdateAction(runID, func(tx *store.Tx) (err error) {
				found[n], err = tx.Action(runID)
				return err
			})
		})
	}
	updates.Wait()
	for n, err := range errs {
		if n%3 == 0 {
			Fails(t, err, "read stored action")
			continue
		}
		Check(t, err)
		Equal(t, "found", found[n] != nil, n%3 == 1)
	}
}
