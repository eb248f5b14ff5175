package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/host/setup"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/server/datadir"
)

const (
	// claimWait is how long a server that has started gets to take an undo. One that does not is another target.
	claimWait = 3 * time.Second
	// longestRun is how long servers are kept for an undo that neither ends nor needs a person.
	longestRun = 10 * time.Minute
)

func undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo RUN_ID", Short: "Undo a write", Args: arguments(1, 1),
		Long: "Ask to undo a write. An undo is a write too, and needs approval unless a rule allows it.\n" +
			"A person at a terminal is shown it and can approve it here, as can an approver's key with --yes. An agent can only ask.\n" +
			"If the record has changed since the write, or there is any other warning, it asks even with --yes.\n\n" +
			"If no host has the wrapped server open, it is started from the entry that writ init has wrapped, with the write's directory\n" +
			"and roots. The entry must run the same program, as the same agent and account. A project's file that git tracks counts\n" +
			"only while it is as writ init left it. Without such an entry, the undo waits for a host to open the server.",
	}
	r := newReview(cmd)
	cmd.RunE = withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if err := r.signIn(c); err != nil {
			return err
		}
		runID, err := succeededWrite.runID(cmd.Context(), r.client, args[0])
		if err != nil {
			return err
		}
		write, err := r.client.Get(cmd.Context(), runID, 0)
		if err != nil {
			return err
		}
		if err := checkUndoable(write); err != nil {
			return err
		}
		a, err := r.client.Undo(cmd.Context(), write.Undo, waitFor(write.Undo.EffectType))
		if err != nil {
			return err
		}
		// A script only asks, unless it says --yes. Its input is its own.
		r.caller.MayApprove = r.caller.MayApprove && (r.yes || isTerminal(os.Stdin))
		a, declined, err := r.finishUndo(a, r.yes && apiKey() != "")
		if declined {
			err = errNotApproved
		}
		tellLeft(r.user, a)
		return cmp.Or(reportWrite(cmd, a, nil), err)
	})
	return withJSON(cmd)
}

// waitFor returns how long to wait for the outcome of an action. That of a host's files cannot come before this command restores them.
func waitFor(effectType string) time.Duration {
	if effectType == action.HostUndo {
		return 0
	}
	return outcomeWait
}

func checkUndoable(a *wire.Action) error {
	switch {
	case a.Undone:
		return fmt.Errorf("it has been undone already, by %s", a.CompensationRunID)
	case a.State != action.Succeeded && a.Undo == nil:
		return fmt.Errorf("only a write that succeeded can be undone; this one is %s", a.State)
	case a.PrunedAt != 0:
		return errors.New("retention has removed what its undo would need")
	case a.Undo == nil && a.Simulation.Preview.CanUndo:
		return errors.New("its result lacks what the undo needs")
	case a.Undo == nil:
		return errors.New("its operation has no undo")
	}
	return nil
}

// signIn makes a person at a terminal the one who asks. Anyone else asks with the client that is given.
func (r *review) signIn(c *client.Client) error {
	if apiKey() == "" && isTerminal(os.Stdin) {
		person, err := connect(r.cmd.Context(), identity.Approver)
		if err == nil {
			err = r.actAs(person)
		}
		if err == nil {
			return nil
		}
		r.user.Tell("Asking as your agent, which cannot approve: " + err.Error())
	}
	return r.actAs(c)
}

func (r *review) actAs(c *client.Client) (err error) {
	r.client = c
	r.caller, err = c.Caller(r.cmd.Context())
	return err
}

// finishUndo takes an undo as far as this caller can, and returns its newest state even with an error.
// agreed answers the first question, unless the undo has a warning.
func (r *review) finishUndo(a *wire.Action, agreed bool) (_ *wire.Action, declined bool, _ error) {
	for ; ; agreed = false {
		if a.Runner != nil {
			next, err := r.run(a)
			if a = next; err != nil {
				return a, false, err
			}
		}
		if a.State != action.AwaitingApproval || !r.caller.MayApprove || !a.Asks(r.caller.Principal) {
			return a, false, nil
		}
		if !r.asks(a, agreed, nil) {
			return a, true, nil
		}
		next, err := r.approve(a, nil)
		if err != nil {
			return a, false, err
		}
		a = next
	}
}

// run starts the wrapped servers that an undo may be waiting for, one after another, until one of them takes it.
func (r *review) run(a *wire.Action) (_ *wire.Action, err error) {
	ctx, stop := signal.NotifyContext(r.cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, longestRun)
	defer cancel()
	if a.Runner.Snapshots {
		return r.restore(ctx, a)
	}
	if a.Runner.Checking { // a host has it open
		if a, err = r.follow(ctx, a, nil); err != nil {
			return a, err
		}
	}
	if a.Runner == nil || a.Runner.Workspace {
		return a, nil
	}
	write, err := r.client.Get(ctx, a.Compensates, 0)
	if err != nil {
		return a, err
	}
	s, servers, err := r.findServers(ctx, a.Runner)
	if err != nil {
		r.user.Tell("No server can be started: " + err.Error())
	}
	for _, server := range servers {
		if err := checkProposer(ctx, server, write); err != nil {
			r.user.Tell(server.Label + " is not started: " + err.Error())
			continue
		}
		r.user.Tell("Starting " + server.Label)
		exited := make(chan error, 1)
		stop, err := s.Start(ctx, server, func(err error) { exited <- err })
		if ctx.Err() != nil && err != nil {
			return a, errStopped
		} else if err != nil {
			r.user.Tell("It did not start: " + err.Error())
			continue
		}
		defer stop() // it may only be slow, so it stays while the next is tried
		if a, err = r.follow(ctx, a, exited); err != nil || a.Runner == nil {
			return a, err
		}
		r.user.Tell("It has not taken the undo.")
	}
	return a, nil
}

func (r *review) findServers(ctx context.Context, want *wire.Runner) (*setup.Setup, []setup.Server, error) {
	s, err := setup.Begin(setup.Options{Timeout: r.timeout}, r.user)
	if err != nil {
		return nil, nil, err
	}
	var withheld []string
	if r.caller.MayApprove && apiKey() != "" {
		withheld = []string{"WRIT_API_KEY", "WRIT_URL"} // a server never gets an approver's key
	}
	servers, err := s.Servers(ctx, want, withheld...)
	return s, servers, err
}

var errStopped = errors.New("stopped before the undo had ended")

// checkProposer finds out whether a server's wrapper would be the principal who made a write. No other is given the undo,
// and no other's word on a directory is a reason to start a program there.
func checkProposer(ctx context.Context, server setup.Server, write *wire.Action) error {
	dir := cmp.Or(datadir.Dir(server.Getenv("WRIT_DATA")), datadir.Default())
	c, err := access{server.Getenv("WRIT_URL"), server.Getenv("WRIT_API_KEY"), dir}.connect(ctx, identity.Agent)
	if err != nil {
		return err
	}
	agent, err := c.Caller(ctx)
	if err != nil {
		return err
	}
	if agent.Principal != write.Proposer {
		return fmt.Errorf("it acts as %s, and the write was %s's", agent.Principal, write.Proposer)
	}
	if _, err := c.Get(ctx, write.RunID, 0); err != nil {
		return fmt.Errorf("its gateway does not have the write: %w", err)
	}
	return nil
}

// follow waits until an undo has ended or needs a person, no runner is at work on it, or the server has exited.
func (r *review) follow(ctx context.Context, a *wire.Action, exited <-chan error) (*wire.Action, error) {
	for busy := time.Now(); !a.State.Settled() && !a.State.NeedsPerson() && time.Since(busy) < claimWait; {
		next, err := r.client.Get(ctx, a.RunID, time.Second)
		switch {
		case ctx.Err() != nil:
			return a, errStopped
		case err != nil:
			return a, err
		case next.WaitsForWrite != "" && a.WaitsForWrite == "":
			r.user.Tell(whatNext(next))
		case next.State == action.Unknown && a.State != action.Unknown:
			r.user.Tell("The undo's outcome is unknown; it is being looked up.")
		}
		if a = next; a.Runner == nil || a.Runner.Checking || a.WaitsForWrite != "" {
			busy = time.Now()
		}
		if len(exited) > 0 {
			r.user.Tell("It has stopped: " + (<-exited).Error())
			break
		}
	}
	return a, nil
}

// describeWait says what an undo that may run is waiting for.
func describeWait(a *wire.Action) string {
	runner := a.Runner
	if runner.Checking {
		return "A runner is checking the record, and will then send the undo."
	}
	what := fmt.Sprintf("a host to run %s through writ wrap (%s)", runner.Server, runner.Where)
	if runner.Workspace {
		what = fmt.Sprintf("a host to run Writ's local tools (%s)", runner.Where)
	}
	if runner.Snapshots {
		what = fmt.Sprintf("writ approve %s on the machine that has the snapshots of %s", a.RunID, runner.Where)
	}
	if a.Account != "" {
		what += ", as account " + a.Account + ". If its credentials have changed since, see writ servers"
	}
	return fmt.Sprintf("No runner is connected: the undo waits until %s for %s. To withdraw it: writ reject %s", a.ExpiresAt, what, a.RunID)
}
