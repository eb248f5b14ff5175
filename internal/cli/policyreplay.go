package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/policy"
	"writ.example/writ/internal/store"
)

// A redecision is a past decision that other rules would change.
type redecision struct {
	RunID       string          `json:"runId"`
	Tenant      string          `json:"tenantId"`
	Tool        string          `json:"tool"`
	Destination string          `json:"destination"`
	Was         action.Decision `json:"was"`
	WouldBe     action.Decision `json:"wouldBe"`
}

func policyReplayCommand(path *string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay [FILE]", Short: "Show which past decisions a configuration's rules would change", Args: arguments(0, 1),
		Long: "Decide each stored action again, as of its own time, and show those that the rules would now decide differently.\n" +
			"Relayed reads and pruned actions are left out. The mode is ignored, and a cap counts as passed only where it was then.",
	}
	since := cmd.Flags().Duration("since", 0, "only the actions of this last `period`, such as 168h (default all)")
	cmd.RunE = withStore(dataFlag(cmd), func(cmd *cobra.Command, s *store.Store, args []string) error {
		c, err := loadConfig(append(args, *path)...)
		if err != nil {
			return err
		}
		replayed, changes := 0, []redecision{}
		for a, err := range s.AllActions(cmd.Context()) {
			if err != nil {
				return err
			}
			if *since > 0 && time.Since(a.CreatedAt.Std()) > *since {
				break
			}
			if a.Decision.ID == action.Unavailable || a.PrunedAt != 0 {
				continue // no rule was asked, or can be
			}
			wouldBe, err := redecide(cmd.Context(), s, c.Policy, a)
			if err != nil {
				return err
			}
			if replayed++; !sameDemand(a.Decision, wouldBe) {
				changes = append(changes, redecision{a.RunID, a.Tenant, a.Envelope.Tool, a.Envelope.Destination, a.Decision, wouldBe})
			}
		}
		return show(cmd, map[string]any{"replayed": replayed, "changes": changes}, func(out io.Writer) {
			var rows [][]string
			for _, change := range changes {
				rows = append(rows, []string{change.RunID, change.Destination, change.Tool, demand(change.Was) + " => " + demand(change.WouldBe), change.WouldBe.Reason})
			}
			printTable(out, rows)
			fmt.Fprintf(out, "%d of %s would change\n", len(changes), count(replayed, "decision"))
		})
	})
	return cmd
}

// redecide asks the rules about an action as of the time that it was proposed.
func redecide(ctx context.Context, s *store.Store, rules *policy.Policy, a *action.Action) (action.Decision, error) {
	facts := policy.Facts{Principal: a.Proposer, Profile: a.Profile, Tenant: a.Tenant, Envelope: a.Envelope, ReadOnly: a.Plan.ReadOnly, Undoable: &a.Plan.Undoable, Reach: a.Call.Reach, Impact: a.Plan.Impact, Now: a.CreatedAt.Std()}
	if a.IsCompensation() {
		write, err := s.Action(ctx, a.Compensates.RunID)
		if err != nil || write == nil {
			return action.Decision{}, cmp.Or(err, fmt.Errorf("the write that %s undoes is missing", a.RunID))
		}
		if write.PrunedAt != 0 {
			return a.Decision, nil
		}
		facts.Envelope.Args = write.Envelope.Args
	}
	// Totals are not replayed: a cap is taken to be passed just if it was then.
	decision, charges := rules.DecideAndCharge(facts)
	for _, charge := range charges {
		if charge.Over.ID == a.Decision.ID {
			decision = decision.Exceeded(charge)
		}
	}
	return decision, nil
}

// sameDemand compares only the effect of a decision that was observed, since no more of it is kept.
func sameDemand(was, wouldBe action.Decision) bool {
	if was.Observed != "" {
		return was.Observed == wouldBe.Effect
	}
	return demand(was) == demand(wouldBe)
}

func demand(d action.Decision) string {
	switch {
	case d.Observed != "":
		return string(d.Observed) + " (observed)"
	case d.Signed:
		return count(d.Approvals, "signed approval")
	case d.Effect == action.RequireApproval:
		return count(d.Approvals, "approval")
	default:
		return string(d.Effect)
	}
}
