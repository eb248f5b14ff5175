package console

import (
	"slices"
	"strings"

	"writ.example/writ/internal/action"
)

// A choice is one option of a form.
type choice struct {
	Value, Words string
	Chosen       bool
}

func (c *Console) history(r *request) error {
	var data struct {
		listing
		Text, State     string
		States, Periods []choice
		Chart           chart
	}
	data.Text = strings.ToValidUTF8(r.FormValue("q"), "")
	q := action.Query{Text: data.Text}
	for _, state := range action.States {
		chosen := r.FormValue("state") == string(state)
		if data.States = append(data.States, choice{string(state), stateBadges[state].Words, chosen}); chosen {
			q.States, data.State = []action.State{state}, string(state)
		}
	}
	shown := periods[max(0, slices.IndexFunc(periods, func(p period) bool { return p.name == r.FormValue("period") }))]
	for _, p := range periods {
		data.Periods = append(data.Periods, choice{p.name, p.words, p == shown})
	}
	from := shown.start(action.Now())
	tallies, err := c.Gateway.Tally(r.Context(), r.caller, from)
	if err != nil {
		return err
	}
	data.Chart = drawChart(shown, from, tallies)
	if data.listing, err = c.list(r, q); err != nil {
		return err
	}
	return c.show(r, page{Template: "history", Title: "History", Section: "History", Data: data})
}
