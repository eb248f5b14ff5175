package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/config"
	"writ.example/writ/internal/x/terminal"
)

func policyTestCommand(path *string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "test CASES_FILE", Short: "Check that the rules decide each case of a file as it expects", Args: arguments(1, 1),
		Long: "Check that the rules decide each case of a YAML file as it expects. The exit status is 1 if any case fails.\n\n" +
			"  cases:\n" +
			"    - {name: a small order passes, tool: create, args: {amount: 5}, expect: allow, rule: small-orders}\n" +
			"    - {tool: write_file, destination: \"mcp://files\", expect: require_approval, approvals: 1}\n\n" +
			"A case needs tool and expect. It may also give effect_type, principal, owner, groups, tenant, read_only, undoable,\n" +
			"tables, rows and now. The configuration's mode is ignored, and no cap counts as passed.",
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := loadConfig(*path)
		if err != nil {
			return err
		}
		cases, err := config.LoadCases(args[0])
		if err != nil {
			return err
		}
		failures := []string{}
		for _, test := range cases {
			err := completeEnvelope(&test.Facts.Envelope, c)
			if err == nil {
				err = test.Check(c.Policy.Decide(test.Facts))
			}
			if err != nil {
				failures = append(failures, fmt.Sprintf("%s:%d: %s: %v", args[0], test.Line, test.Name, err))
			}
		}
		err = show(cmd, map[string]any{"cases": len(cases), "failures": failures}, func(out io.Writer) {
			for _, failure := range failures {
				fmt.Fprintln(out, terminal.Line(failure))
			}
			fmt.Fprintf(out, "%d of %s passed\n", len(cases)-len(failures), count(len(cases), "case"))
		})
		if len(failures) > 0 {
			return fmt.Errorf("%s failed", count(len(failures), "case"))
		}
		return err
	}
	return cmd
}
