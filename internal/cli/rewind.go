package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/rewind"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/terminal"
)

func rewindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rewind SESSION", Short: "Undo a session's writes, newest first", Args: arguments(1, 1),
		Long: "Show what a session has changed, ask once, and undo it: files, MCP tools and connectors.\n" +
			"SESSION is an id from writ sessions, the start of one, or last. What has changed since is left alone.\n" +
			"If it is stopped, run it again. Its undos are a session too, which can be rewound.",
	}
	r := newReview(cmd)
	cmd.Flag("yes").Usage = "do not ask; it still takes a terminal, or an approver's key"
	to := cmd.Flags().String("to", "", "keep the write with this `RUN_ID`, and all before it")
	dryRun := cmd.Flags().Bool("dry-run", false, "show the plan, and change nothing")
	withDiffs := cmd.Flags().Bool("diff", false, "first show what each of the host's calls has changed in files; it takes a terminal")
	also := cmd.Flags().StringArray("also", nil, "also put back the files that match this `pattern`, which changed during a call that did not name them; '**' is all")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, role := cmd.Context(), identity.Approver
		if *dryRun && (!isLocal() || !isTerminal(os.Stdin)) {
			role = identity.Agent
		}
		c, err := connect(ctx, role)
		if err == nil {
			err = r.actAs(c)
		}
		if err != nil {
			return err
		}
		if !*dryRun && !r.caller.MayApprove {
			return errors.New("a rewind takes an approver, and WRIT_API_KEY is not one's")
		}
		plan, err := r.planRewind(ctx, args[0], *to, *also, *dryRun)
		if err != nil {
			return err
		}
		if *withDiffs {
			if err := printChanges(cmd.ErrOrStderr(), plan); err != nil {
				return err
			}
		}
		if err := show(cmd, plan, func(out io.Writer) { printPlan(out, plan) }); err != nil {
			return err
		}
		switch {
		case plan.Work() == 0:
			r.user.Tell("There is nothing to undo.")
		case *dryRun:
			r.user.Tell("This was a dry run: nothing was changed.")
		case !r.yes && !confirm(cmd, "\nUndo "+count(plan.Work(), "write")+"?"):
			return errors.New("nothing was undone")
		default:
			return r.runRewind(ctx, plan)
		}
		return nil
	}
	return withJSON(cmd)
}

func (r *review) planRewind(ctx context.Context, name, to string, also []string, dryRun bool) (*rewind.Plan, error) {
	session, err := findSession(ctx, r.client, name)
	if err != nil {
		return nil, err
	}
	if to, err = sessionWriteID(ctx, r.client, session, to); err != nil {
		return nil, err
	}
	writes, err := rewind.Pages(r.client.Session).Writes(ctx, session.Key, to)
	if err == nil && !dryRun {
		var changed bool
		if changed, err = r.settleOpen(ctx, session, writes); changed {
			writes, err = rewind.Pages(r.client.Session).Writes(ctx, session.Key, to)
		}
	}
	if err != nil {
		return nil, err
	}
	return rewind.Make(ctx, thisMachine(), session, writes, also)
}

func (r *review) runRewind(ctx context.Context, plan *rewind.Plan) error {
	outcome, err := plan.Run(ctx, thisMachine(), rewinder{r})
	for _, left := range outcome.Left {
		r.user.Tell(left)
	}
	hasFiles := slices.ContainsFunc(plan.Steps, func(s rewind.Step) bool { return s.Outlook != nil && s.HasWork() })
	if r.user.Tell("Undid " + count(outcome.Undone, "write") + "."); outcome.Undone > 0 && hasFiles {
		r.user.Tell("To bring the files back: writ rewind " + plan.SessionID())
	}
	switch {
	case err != nil:
		return fmt.Errorf("%w; run the rewind again to go on", err)
	case plan.Stop != "":
		return errors.New("it stopped there: " + plan.Stop)
	case outcome.Left != nil:
		return fmt.Errorf("%s could not be undone", count(len(outcome.Left), "write"))
	}
	return nil
}

// A rewinder is the [rewind.Person] at a terminal.
type rewinder struct{ *review }

func (r rewinder) Read(ctx context.Context, runID string) (*wire.Action, error) {
	a, err := r.client.Get(ctx, runID, 0)
	if err == nil && (a.State == action.Admitted || a.State == action.Running) {
		return r.client.Get(ctx, runID, outcomeWait)
	}
	return a, err
}

func (r rewinder) AskUndo(ctx context.Context, session string, undo *wire.Undo) (*wire.Action, error) {
	return r.client.UndoIn(ctx, session, undo, waitFor(undo.EffectType))
}

func (r rewinder) Approve(_ context.Context, undo *wire.Action) (*wire.Action, error) {
	if !undo.Asks(r.caller.Principal) {
		return nil, errors.New(whatNext(undo))
	}
	return r.approve(undo, nil)
}

func (r rewinder) Run(_ context.Context, undo *wire.Action) (*wire.Action, error) {
	return r.run(undo)
}

func (r rewinder) Reject(ctx context.Context, runID, reason string) (*wire.Action, error) {
	return r.client.Reject(ctx, runID, reason)
}

// printChanges shows files' earlier content, which is kept from agents.
func printChanges(out io.Writer, plan *rewind.Plan) error {
	const mostBytes = 64 << 10
	if !isTerminal(os.Stdin) {
		return errors.New("--diff takes a person, at a terminal")
	}
	for _, step := range plan.Steps {
		if step.Outlook == nil {
			continue
		}
		diff, err := thisMachine().Snapshots().Workspace(step.Workspace.Dir).Diff(step.RunID, mostBytes)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n%s\n", terminal.Line(step.RunID+"  "+step.Summary), diff)
	}
	return nil
}

// mostFilesShown keeps one step from pushing the others off the screen. --json lists all.
const mostFilesShown = 12

func printPlan(out io.Writer, plan *rewind.Plan) {
	say := func(format string, args ...any) { fmt.Fprintln(out, terminal.Line(fmt.Sprintf(format, args...))) }
	files := func(list []action.FileChange, verb func(action.FileChange) string) {
		for _, file := range list[:min(len(list), mostFilesShown)] {
			say("    %s", verb(file))
		}
		if len(list) > mostFilesShown {
			say("    and %d more", len(list)-mostFilesShown)
		}
	}
	s, hasOthers := plan.Session, false
	say("Session %s of %s, in %s", s.ID, cmp.Or(s.Host, s.Principal), cmp.Or(s.Workspace, "no workspace"))
	for _, step := range plan.Steps {
		verb := "keep"
		if step.HasWork() {
			verb = "undo"
		}
		say("%s  %s  %s", verb, step.RunID, clip.Text(strings.TrimSuffix(step.Summary, " (in "+s.Workspace+")"), 100))
		if step.Stays != "" {
			say("    cannot be undone: %s", step.Stays)
		}
		for _, lasting := range step.Lasting {
			say("    cannot be undone: %s", lasting)
		}
		if o := step.Outlook; o != nil {
			files(o.Files, func(f action.FileChange) string { return rewind.PutsBack(f.Change) + " " + f.Path })
			files(o.Left, func(f action.FileChange) string { return "leave " + f.Path + ": " + f.Change })
			files(o.Others, func(f action.FileChange) string {
				return "leave " + f.Path + ": " + f.Change + " meanwhile, but not named by the call"
			})
			hasOthers = hasOthers || len(o.Others) > 0
		}
	}
	if hasOthers {
		say("Files that a call did not name may be somebody else's work. To put them back too: --also PATH, or --also '**'")
	}
	if plan.Commits {
		say("Commits stay in place: only the files go back.")
	}
	if plan.Stop != "" {
		say("It stops there, and leaves the older writes: %s", plan.Stop)
	}
}
