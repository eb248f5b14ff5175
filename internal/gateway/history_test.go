package gateway_test

import (
	"fmt"
	"net/url"
	"slices"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/identity"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestSearch(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	var runIDs []string
	for n, customer := range []string{"Müller", "100%_off", "100 pct off", "Müller"} {
		runIDs = append(runIDs, g.Agent.Propose(Envelope(fmt.Sprint("order-000", n), fmt.Sprintf(`{"customer":%q,"amount":%d}`, customer, 50*n))).Text("action.runId"))
	}
	g.NewCaller("elsewhere", "agent", identity.Agent).Propose(Envelope("order-0009", `{"customer":"Müller","amount":1}`))
	search := func(c *Caller, words, more string) (found []int) {
		for cursor := ""; ; {
			var page wire.List
			c.Do("GET", "/v1/actions?limit=1&q="+url.QueryEscape(words)+more+"&cursor="+cursor, nil).Want(200).Decode(&page)
			for _, a := range page.Actions {
				found = append(found, slices.Index(runIDs, a.RunID))
			}
			if page.NextCursor == nil {
				return found
			}
			cursor = *page.NextCursor
		}
	}
	for words, want := range map[string]string{"MÜLLER": "[3 0]", "%_": "[1]", "off 100 rule:small": "[1]", runIDs[2]: "[2]", "nothing": "[]", " \x00": "[3 2 1 0]"} {
		Equal(t, words, fmt.Sprint(search(g.Agent, words, "")), want)
	}
	Equal(t, "in one state", fmt.Sprint(search(g.Agent, "müller", "&state=succeeded")), "[0]")
	Equal(t, "for another tenant", fmt.Sprint(search(g.NewCaller("third", "agent", identity.Agent), runIDs[0], "")), "[]")

	tallies, err := g.Store.Tallies(t.Context(), identity.DefaultTenant, 0)
	Check(t, err)
	var sum action.Tally
	for _, tally := range tallies {
		sum.Allowed, sum.Held = sum.Allowed+tally.Allowed, sum.Held+tally.Held
	}
	Equal(t, "the tally", sum, action.Tally{Allowed: 2, Held: 2})
}
