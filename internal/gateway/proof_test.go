package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func evidenceOf(g *Gateway, runID string) (e receipt.Evidence) {
	g.Agent.Do("GET", "/v1/actions/"+runID+"/evidence", nil).Want(200).Decode(&e)
	return e
}

func TestEveryReceiptHasAProofAsTheLogGrows(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	var runIDs []string
	for n := range 12 {
		runIDs = append(runIDs, g.Agent.Propose(Order(fmt.Sprint("order-000", n), 5)).Action(action.Succeeded).RunID)
		for _, runID := range runIDs {
			e := evidenceOf(g, runID)
			_, err := e.Inclusion.Verify(e.JWS, g.Keys())
			Check(t, err)
		}
	}
	first, second := evidenceOf(g, runIDs[0]), evidenceOf(g, runIDs[1])
	first.Inclusion, second.Inclusion.Hashes[0][0] = evidenceOf(g, runIDs[1]).Inclusion, ^second.Inclusion.Hashes[0][0]
	_, err := first.Verify(g.Keys())
	Fails(t, err, "not for this receipt")
	_, err = second.Verify(g.Keys())
	Fails(t, err, "is not in the log")
}

func TestAnEditedEntryGivesNoEvidence(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	runID := g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded).RunID
	proof := evidenceOf(g, runID).Inclusion
	setEntry := func(entry string) {
		_, err := g.OpenDatabase().Exec(`UPDATE log SET entry = $1 WHERE idx = $2`, []byte(entry), proof.Index)
		Check(t, err)
	}
	setEntry(strings.Replace(string(proof.Entry), `"at":"2`, `"at":"1`, 1))
	g.Agent.Do("GET", "/v1/actions/"+runID+"/evidence", nil).Refused(503, "EVIDENCE_INVALID", "is not in the log")
	setEntry(string(proof.Entry))
}

// Whoever can write the database can drop the log's end, with its checkpoint, and the gateway signs what remains.
func TestARewrittenLogFailsAgainstASavedCheckpoint(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	proof := evidenceOf(g, g.Agent.Propose(Order("order-0001", 5)).Action(action.Succeeded).RunID).Inclusion
	saved, err := receipt.OpenCheckpoint(proof.Checkpoint, g.Keys())
	Check(t, err)
	verify := func() error {
		_, err := receipt.VerifyLog(strings.NewReader(g.VerifyLog()), g.Keys(), saved)
		return err
	}
	Check(t, verify())

	g.Stop()
	_, err = g.OpenDatabase().Exec(fmt.Sprintf(`DELETE FROM checkpoint; DELETE FROM log WHERE idx >= %d`, proof.Index-2))
	Check(t, err)
	g.Start()
	Fails(t, verify(), "has been cut")
	g.Agent.Propose(Order("order-0002", 5)).Action(action.Succeeded)
	Fails(t, verify(), "has been rewritten")
}
