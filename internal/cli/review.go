package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/terminal"
	"writ.example/writ/receipt"
)

// outcomeWait is how long a command waits to tell how the write that it set going ended.
const outcomeWait = 30 * time.Second

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "approve [RUN_ID]", Short: "Approve an action, or list those that wait", Args: arguments(0, 1),
		Long: "Approve an action or an undo, and report how it ended. The exit status is 1 if the write fails.\n" +
			"It shows the action and asks first, unless --yes or --json is given with a key.\n" +
			"It always asks about an undo that has a warning. For an undo it starts the wrapped server, as writ undo does.\n" +
			"Without RUN_ID it lists the actions that wait: for approval, or once approved, to run. writ reject withdraws an approval.",
	}
	r := newReview(cmd)
	grantTerms := grantFlags(cmd)
	watching := cmd.Flags().BoolP("watch", "w", false, "show each action that waits as it comes, and take one key for the answer")
	list := func(cmd *cobra.Command, c *client.Client, _ []string) error {
		return listMatches(cmd, c, inStates(action.AwaitingApproval, action.Admitted), defaultListed)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case *watching && len(args) > 0:
			return errors.New("--watch shows every action that waits, and takes no RUN_ID")
		case *watching:
		case len(args) == 0 && !isLocal() && isTerminal(os.Stdin):
			return withRole(identity.Approver, list)(cmd, args)
		case len(args) == 0:
			return withReader(list)(cmd, args)
		}
		// Only an approver is shown another's action, and all of its arguments.
		if r.client, err = connect(cmd.Context(), identity.Approver); err != nil {
			return err
		}
		if *watching {
			return r.watch(cmd.Context())
		}
		runID, err := heldAction.runID(cmd.Context(), r.client, args[0])
		if err != nil {
			return err
		}
		a, err := r.client.Get(cmd.Context(), runID, 0)
		if err != nil {
			return err
		}
		grant, err := grantTerms(a)
		if err != nil {
			return err
		}
		asJSON, _ := cmd.Flags().GetBool("json")
		r.quiet = r.yes || asJSON
		if a.State == action.AwaitingApproval && !r.asks(a, needsNoAsking(r.quiet), grant) {
			return errNotApproved
		}
		if a.Runner == nil { // an undo that has its approvals only lacks its server
			if a, err = r.approve(a, grant); err != nil {
				return err
			}
		}
		if a.Compensates != "" && a.State.Waits() {
			if err = r.actAs(r.client); err == nil {
				a, _, err = r.finishUndo(a, false)
			}
		}
		return cmp.Or(reportWrite(cmd, a, nil), err)
	}
	return withJSON(cmd)
}

const noReason = "no reason was given"

var errNotApproved = errors.New("not approved; it is still waiting")

// A review is one run of a command that can approve.
type review struct {
	cmd     *cobra.Command
	user    *questioner
	yes     bool
	sshKey  string
	timeout time.Duration
	// quiet says that an action is shown only with a question.
	quiet bool

	client *client.Client
	caller wire.Caller
}

func newReview(cmd *cobra.Command) *review {
	r := &review{cmd: cmd, user: &questioner{cmd: cmd}}
	cmd.Flags().BoolVarP(&r.yes, "yes", "y", false, "with an approver's key, do not ask")
	cmd.Flags().StringVar(&r.sshKey, "ssh-key", os.Getenv("WRIT_SSH_KEY"), "sign with this `file`: a private key, or the public key of one that ssh-agent holds; also WRIT_SSH_KEY")
	cmd.Flags().DurationVar(&r.timeout, "timeout", listTimeout, "how long a server that is started for an undo may take to list its tools")
	return r
}

// asks shows an action and any grant, and reports whether to approve them.
// What was agreed beforehand cannot cover an undo with a warning, such as that its record has changed or cannot be checked.
func (r *review) asks(a *wire.Action, agreed bool, grant *receipt.GrantTerms) bool {
	question := "\nApprove?"
	switch {
	case a.RecordChanged:
		agreed, question = false, "\nThe record has changed since the write. Approve the undo all the same?"
	case a.Compensates != "" && len(a.Simulation.Preview.Warnings) > 0:
		agreed = false
	case grant != nil:
		question = "\nApprove this call and give the grant?"
	}
	if !agreed || !r.quiet {
		describeAction(r.cmd.ErrOrStderr(), a)
	}
	if grant != nil {
		describeGrant(r.cmd.ErrOrStderr(), a, grant)
	}
	return agreed || confirm(r.cmd, question)
}

// approve approves an action as it was read, and waits for its outcome.
func (r *review) approve(a *wire.Action, grant *receipt.GrantTerms) (*wire.Action, error) {
	return r.approveWithin(a, grant, waitFor(a.Envelope.EffectType))
}

func (r *review) approveWithin(a *wire.Action, grant *receipt.GrantTerms, wait time.Duration) (_ *wire.Action, err error) {
	binding := a.Binding()
	binding.Grant = grant
	if r.sshKey != "" && a.State == action.AwaitingApproval {
		if err := checkDigest(r.cmd.Context(), r.client, a); err != nil {
			return nil, err
		}
		if binding.Signature, err = signApproval(r.cmd, r.sshKey, a, grant); err != nil {
			return nil, err
		}
	}
	return r.client.Approve(r.cmd.Context(), a.RunID, binding, wait)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// consents asks before a command that the user has spelt out.
func consents(cmd *cobra.Command, yes bool, question string) bool {
	return needsNoAsking(yes) || confirm(cmd, question)
}

// needsNoAsking reports whether the user has a key of their own, and has said yes or is a script with no input at all.
func needsNoAsking(yes bool) bool {
	info, err := os.Stdin.Stat()
	return apiKey() != "" && (yes || err == nil && info.Mode()&os.ModeCharDevice != 0 && !isTerminal(os.Stdin))
}

func confirm(cmd *cobra.Command, question string) bool {
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	answer, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // no answer is a no
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr())
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

func rejectCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reject RUN_ID --reason TEXT", Aliases: []string{"withdraw"},
		Short: "Reject an action that has not started, and withdraw any approval of it", Args: arguments(1, 1)}
	reason := cmd.Flags().String("reason", noReason, "why; the agent is told")
	cmd.RunE = withRole(identity.Approver, func(cmd *cobra.Command, c *client.Client, args []string) error {
		runID, err := unstartedAction.runID(cmd.Context(), c, args[0])
		if err != nil {
			return err
		}
		a, err := c.Reject(cmd.Context(), runID, *reason)
		return report(cmd, a, err)
	})
	return withJSON(cmd)
}

func resolveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resolve RUN_ID --outcome succeeded|failed --reason TEXT", Args: arguments(1, 1),
		Short: "Say what became of a write whose outcome is unknown, or correct a wrong one",
	}
	outcome := cmd.Flags().String("outcome", "", "what you found at the target: succeeded or failed")
	reason := cmd.Flags().String("reason", "", "how you know")
	result := cmd.Flags().String("result", "", "the target's record of the write, as `JSON`; an undo may need its id")
	cmd.RunE = withRole(identity.Approver, func(cmd *cobra.Command, c *client.Client, args []string) error {
		resolution := action.Resolution{Outcome: action.State(strings.ToUpper(*outcome)), Reason: *reason}
		if *result != "" {
			resolution.Result = []byte(*result)
			if err := rawjson.Check(resolution.Result); err != nil {
				return invalid.Under(err, "--result")
			}
		}
		runID, err := doubtfulAction.runID(cmd.Context(), c, args[0])
		if err != nil {
			return err
		}
		a, err := c.Resolve(cmd.Context(), runID, resolution)
		return report(cmd, a, err)
	})
	return withJSON(cmd)
}

// report prints where an action stands after a command.
func report(cmd *cobra.Command, a *wire.Action, err error) error {
	if err != nil {
		return err
	}
	return show(cmd, wire.Reply{Action: a}, func(out io.Writer) {
		fmt.Fprintln(out, terminal.Line(a.RunID+" "+string(a.State)))
		if next := whatNext(a); next != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), terminal.Line(next))
		}
	})
}

func whatNext(a *wire.Action) string {
	switch {
	case a.State == action.AwaitingApproval && a.ProposerCounts:
		return fmt.Sprintf("Approvals: %s. It needs %s: writ approve %s", describeApprovals(a), a.Needs, a.RunID)
	case a.State == action.AwaitingApproval:
		return fmt.Sprintf("Approvals: %s. It needs %s, and not from %s: writ approve %s", describeApprovals(a), a.Needs, a.Proposer, a.RunID)
	case a.WaitsForWrite != "":
		return "The undo waits for " + a.WaitsForWrite + ", a write to the same place that has not ended."
	case a.Runner != nil:
		return describeWait(a)
	case a.WaitsForRunner && a.NobodyWaiting:
		return "No call is waiting for it. It runs when the agent makes the same call again, until " + a.ExpiresAt.String() + ". To withdraw the approval: writ reject " + a.RunID
	}
	return ""
}

// reportWrite is report for a command that fails if the write does, or may have.
func reportWrite(cmd *cobra.Command, a *wire.Action, err error) error {
	if err := report(cmd, a, err); err != nil {
		return err
	}
	if a.Error != nil {
		return a.Error
	}
	return nil
}
