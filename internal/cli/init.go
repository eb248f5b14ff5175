package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/cli/remote"
	"writ.example/writ/internal/host/hostconfig"
	"writ.example/writ/internal/host/setup"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/x/terminal"
)

// listTimeout is how long a server gets to list its tools. Hosts give up at about the same.
const listTimeout = time.Minute

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "init", Short: "Put your hosts' MCP servers and their own tools behind Writ", Args: arguments(0, 0),
		Long: "Find the MCP servers of your hosts, try each behind Writ, and ask before changing anything.\n" +
			"Claude Code, Codex and Gemini CLI also get hooks, which govern their shell and edit tools.\n" +
			"Without a terminal, --yes gives the answers. The hosts that it knows are\n" + hostconfig.Known + ".\n\n" +
			"It follows the variables that move a host's files: CLAUDE_CONFIG_DIR, CODEX_HOME, GEMINI_CLI_HOME,\n" +
			"COPILOT_HOME, CLINE_DIR, CLINE_DATA_DIR and CLINE_MCP_SETTINGS_PATH.",
		Example: "  writ init\n  writ init --yes --install=false --writes files=allow\n  writ init --gateway https://writ.example.com",
	}
	var options setup.Options
	flags, user := cmd.Flags(), &questioner{cmd: cmd}
	flags.BoolVar(&options.DryRun, "dry-run", false, "try the servers that need no consent and show the diff; install and change nothing")
	flags.BoolVar(&options.Project, "project", false, "also change files that git tracks")
	flags.BoolVar(&options.Update, "update", false, "move pinned npm packages to the newest versions that their entries first asked for")
	flags.DurationVar(&options.Timeout, "timeout", listTimeout, "how long a server may take to list its tools")
	gateway := flags.String("gateway", "", "first sign in to the gateway at this `URL`, and have all of Writ's clients use it and its rules from now on; --undo keeps that")
	undo := flags.Bool("undo", false, "take out the wrappers, the hooks and the rules that you have not edited")
	flags.BoolVar(&options.Hooks, "hooks", true, "install, or with --undo remove, the hooks that govern hosts' own tools")
	answer := flags.Bool("answer", false, "let the hooks skip a host's own prompt for calls that Writ fully understands and can undo; --yes does not imply it, and =false takes it back")
	flags.BoolVarP(&user.yes, "yes", "y", false, "answer yes to whatever no other flag answers")
	flags.Bool("install", false, "whether to install npm packages in place of npx (default ask)")
	flags.Bool("allow-commands", false, "whether to allow commands such as docker and uvx in their entries (default ask)")
	rehearse := flags.Bool("rehearse", true, "at a terminal, approve one harmless call before any file is changed, the first time")
	writes := flags.StringArray("writes", nil, "what to do with writes: `[SERVER=]hold|allow|preset` (default the preset, else hold)")
	cmd.MarkFlagsMutuallyExclusive("undo", "update")
	cmd.MarkFlagsMutuallyExclusive("undo", "gateway")
	cmd.MarkFlagsMutuallyExclusive("undo", "answer")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if user.writes, err = parseWrites(*writes); err != nil {
			return err
		}
		if *answer && !options.Hooks {
			return errors.New("--answer is a setting of the hooks, which --hooks=false leaves alone")
		}
		if flags.Changed("answer") {
			options.Answer = answer
		}
		joins := flags.Changed("gateway")
		if options.RulesElsewhere = joins || remote.Exists(datadir.Default()); options.RulesElsewhere && len(*writes) > 0 {
			return errors.New("--writes makes rules for the local gateway, and a recorded gateway has its own")
		}
		if joins && !options.DryRun {
			if err := joinGateway(cmd.Context(), cmd.ErrOrStderr(), *gateway); err != nil {
				return err
			}
		}
		unanswered := !options.DryRun && !user.yes && !isTerminal(os.Stdin)
		options.DryRun = options.DryRun || unanswered
		user.asks = !options.DryRun && !user.yes
		s, err := user.begin(options)
		if err != nil {
			return err
		}
		defer user.stop()
		makePlan := s.Plan
		if *undo {
			makePlan = s.PlanUndo
		}
		plan, err := makePlan(user.ctx)
		if err != nil {
			return err
		}
		if !user.asks {
			printDiffs(cmd.OutOrStdout(), plan.Edits)
		}
		printFindings(cmd.OutOrStdout(), plan.Findings)
		user.tellWrites(plan.Writes)
		if hosts := plan.AnswerableHosts(); len(hosts) > 0 {
			user.Tell(strings.Join(hosts, " and ") + " will still ask as before. With --answer, Writ answers for you when it fully understands a call and can undo it.")
		}

		switch {
		case plan.Empty() && len(plan.Findings) == 0 && !*undo:
			user.Tell("No MCP servers were found in the files of " + hostconfig.Known + ".")
		case plan.Empty():
			user.Tell("Nothing to change.")
		case unanswered && joins:
			return errors.New("the gateway is recorded, but no host's file was changed, because there is no terminal to ask on; give --yes")
		case unanswered:
			return errors.New("nothing was changed, because there is no terminal to ask on; give --yes")
		case options.DryRun:
			user.Tell("This was a dry run: nothing was changed.")
		default:
			if err := user.agree(plan); err != nil {
				return err
			}
			if *rehearse && user.asks && !*undo && isLocal() {
				if err := user.rehearse(); err != nil {
					return fmt.Errorf("no file was changed, because the rehearsal failed: %w; --rehearse=false goes on without it", err)
				}
			}
			foreseen := plan.Findings
			if err := plan.Apply(user.ctx); err != nil {
				return err
			}
			printFindings(cmd.OutOrStdout(), slices.DeleteFunc(slices.Clone(plan.Findings), func(f setup.Finding) bool { return slices.Contains(foreseen, f) }))
			user.Tell(fmt.Sprintf("Changed %s; backups are in %s. Restart your hosts.", count(plan.Files(), "file"), s.BackupDir()))
			if !*undo {
				user.tellNextSteps(s.RulesFile())
			}
		}
		return faults(plan.Findings)
	}
	return cmd
}

// parseWrites returns the choices by server. The one for all servers is under "".
func parseWrites(values []string) (map[string]setup.Choice, error) {
	choices := map[string]setup.Choice{}
	for _, value := range values {
		n := strings.LastIndexByte(value, '=')
		choice := setup.Choice(value[n+1:])
		if !slices.Contains([]setup.Choice{setup.Hold, setup.Allow, setup.UsePreset}, choice) {
			return nil, fmt.Errorf("--writes %s: want hold, allow or preset, or one of those after SERVER=", value)
		}
		choices[value[:max(n, 0)]] = choice
	}
	return choices, nil
}

// A questioner answers from the flags, and failing that asks on the terminal.
type questioner struct {
	cmd    *cobra.Command
	yes    bool
	asks   bool
	writes map[string]setup.Choice
	// choosing says that the user wants to be asked about each server's writes.
	choosing bool

	// ctx ends on an interrupt, so that children and temporary files are cleared away.
	ctx   context.Context
	stop  func()
	input *bufio.Reader
}

func (q *questioner) begin(options setup.Options) (*setup.Setup, error) {
	s, err := setup.Begin(options, q)
	if err == nil {
		q.input = bufio.NewReader(q.cmd.InOrStdin())
		q.ctx, q.stop = signal.NotifyContext(q.cmd.Context(), os.Interrupt)
	}
	return s, err
}

func (q *questioner) Tell(text string) { fmt.Fprintln(q.cmd.ErrOrStderr(), terminal.Line(text)) }

// ask returns "" if the input ends, or on an interrupt.
func (q *questioner) ask(question string) string { return q.askUntil(q.ctx, question) }

// askUntil also gives up when ctx ends. Its read goes on then, so nothing more can be asked.
func (q *questioner) askUntil(ctx context.Context, question string) string {
	if ctx.Err() != nil {
		return ""
	}
	fmt.Fprint(q.cmd.ErrOrStderr(), terminal.Line(question), " ")
	answer := make(chan string, 1)
	go func() {
		line, _ := q.input.ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line
	case <-ctx.Done():
		return ""
	}
}

func (q *questioner) confirm(question string) bool { return isYes(q.ask(question + " [y/N]")) }

func isYes(answer string) bool { return answer == "y" || answer == "yes" }

var consentFlags = map[setup.Consent]string{setup.InstallPackage: "install", setup.AllowCommand: "allow-commands", setup.StartProject: "project"}

// Consents asks one question for all the needs that no flag answers.
func (q *questioner) Consents(needs []setup.Need) []bool {
	answers := make([]bool, len(needs))
	var open []int
	for n, need := range needs {
		if flags, flag := q.cmd.Flags(), consentFlags[need.Consent]; flags.Changed(flag) {
			answers[n], _ = flags.GetBool(flag) // they are all booleans
		} else if answers[n] = q.yes; q.asks {
			open = append(open, n)
		}
	}
	describe := func(n int) string { return strings.Join(needs[n].Servers, ", ") + ": " + needs[n].Step }
	answer := "c"
	if len(open) > 1 {
		q.Tell("Some servers need more before they can be tried behind Writ:")
		for _, n := range open {
			q.Tell("  " + describe(n))
		}
		answer = q.ask("Do all this? [y/N], or [c]hoose one by one:")
	}
	for _, n := range open {
		answers[n] = isYes(answer) || strings.HasPrefix(answer, "c") && q.confirm(describe(n)+"?")
	}
	return answers
}

// agree returns nil once the user has said yes to a plan. On the way they can read its diff, and choose otherwise about writes and prompts.
func (q *questioner) agree(plan *setup.Plan) error {
	for !q.yes {
		question := "Make these changes? [y/N], or see the [d]iff"
		if plan.Writes != nil {
			question += ", or choose about [w]rites"
		}
		if plan.CouldAnswer() {
			question += ", or let Writ [a]nswer"
		}
		switch answer := q.ask(question + ":"); {
		case isYes(answer):
			return nil
		case answer == "d" || answer == "diff":
			printDiffs(q.cmd.OutOrStdout(), plan.Edits)
		case answer == "w" || answer == "writes":
			q.choosing = true
			if err := plan.Choose(); err != nil {
				return err
			}
			q.tellWrites(plan.Writes)
		case (answer == "a" || answer == "answer") && plan.CouldAnswer():
			if err := plan.LetAnswer(); err != nil {
				return err
			}
			q.Tell("Writ will answer for you. `writ init --answer=false` takes that back.")
		case answer == "" || answer == "n" || answer == "no":
			return errors.New("no file was changed")
		}
	}
	return nil
}

// tellWrites says in a line for each server what its rules will do.
func (q *questioner) tellWrites(all []*setup.Writes) {
	for _, w := range all {
		_, held := w.Split(w.Choice)
		fate := "each is held for your approval"
		switch {
		case held == nil && (w.Choice == setup.Allow || len(w.Conditions) == 0):
			fate = "each is allowed and recorded"
		case w.Choice == setup.UsePreset && w.Preset != "":
			fate = describePreset(*w)
		}
		q.Tell(fmt.Sprintf("%s has %s: %s.", w.Server, count(len(w.Tools), "write"), fate))
	}
}

func describePreset(w setup.Writes) string {
	_, held := w.Split(setup.UsePreset)
	if len(w.Conditions) > 0 {
		held = append(held, "some calls of "+strings.Join(slices.Sorted(maps.Keys(w.Conditions)), ", "))
	}
	return fmt.Sprintf("the %s preset allows %d, and holds %s", w.Preset, len(w.Routine), cmp.Or(strings.Join(held, ", "), "none"))
}

func (q *questioner) Chooses(w setup.Writes) setup.Choice {
	usual := cmp.Or(w.Choice, q.writes[w.Server], q.writes[""], w.Suggested())
	if !q.choosing {
		return usual
	}
	q.Tell(fmt.Sprintf("The writes of %s are %s.", w.Server, strings.Join(w.Tools, ", ")))
	question, choices := "[h]old them for approval, or [a]llow and record?", []setup.Choice{setup.Hold, setup.Allow}
	if w.Preset != "" {
		q.Tell("Of these " + describePreset(w) + ".")
		question, choices = "Use the [p]reset, "+question, append(choices, setup.UsePreset)
	}
	for {
		answer := cmp.Or(q.ask(fmt.Sprintf("%s (default %s)", question, usual)), string(usual))
		if answer == string(usual) {
			return usual
		}
		for _, choice := range choices {
			if strings.HasPrefix(string(choice), answer) {
				return choice
			}
		}
	}
}

func (q *questioner) tellNextSteps(rulesFile string) {
	approving, rules := ", for which `writ enrol` makes a passkey, or with `writ approve`", "in "+rulesFile
	if remote.Exists(datadir.Default()) {
		approving, rules = "", "the recorded gateway's"
	} else if _, err := os.Stat(rulesFile); errors.Is(err, os.ErrNotExist) {
		rules = "those that `writ policy shipped` prints; to add your own, create " + rulesFile
	}
	q.Tell("When a write is held and your host does not ask you, approve it in `writ console`" + approving + ".")
	q.Tell(fmt.Sprintf("The rules are %s. `writ doctor` checks the servers and hooks, and `writ init --undo` takes them out again.", rules))
	if os.Getenv("WRIT_URL") != "" {
		q.Tell("WRIT_URL is set: a host that passes it on uses that gateway and its rules, not these.")
	}
}

func printDiffs(out io.Writer, edits []setup.Edit) {
	for _, edit := range edits {
		// Tabs and Windows line ends are a file's own, and would be shown as escapes.
		fmt.Fprintln(out, terminal.Lines(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(edit.Diff())))
	}
}

// printFindings prints a table for each file.
func printFindings(out io.Writer, findings []setup.Finding) {
	for len(findings) > 0 {
		first := findings[0]
		heading := cmp.Or(string(first.Host), "Writ") + ": " + first.File
		if first.Project != "" && !strings.HasPrefix(first.File, first.Project) {
			heading += ", for " + first.Project
		}
		var rows [][]string
		for ; len(findings) > 0 && findings[0].File == first.File && findings[0].Project == first.Project; findings = findings[1:] {
			f := findings[0]
			rows = append(rows, slices.DeleteFunc([]string{"  " + cmp.Or(f.Server, "(file)"), string(f.Status), f.Detail}, func(cell string) bool { return cell == "" }))
		}
		fmt.Fprintln(out, terminal.Line(heading))
		printTable(out, rows)
	}
}

// faults returns an error if any finding is a fault.
func faults(findings []setup.Finding) error {
	n := 0
	for _, f := range findings {
		if f.Status == setup.Fault {
			n++
		}
	}
	if n > 0 {
		return fmt.Errorf("found %s", count(n, "fault"))
	}
	return nil
}
