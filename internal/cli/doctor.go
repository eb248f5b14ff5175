package cli

import (
	"cmp"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/cli/remote"
	"writ.example/writ/internal/host/setup"
	"writ.example/writ/internal/server/datadir"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Start each MCP server and hook of your hosts, and say what is wrong", Args: arguments(0, 0),
		Long: "Start each MCP server of your hosts as the host would, wrapped or not, and say what is wrong.\n" +
			"It runs each of Writ's hooks with a command that must be denied, and says which hosts have none.\n" +
			"It also names the servers of plugins and the like, and tries a notification on the desktop.\n" +
			"The exit status is 1 if there is a fault. A server that is only ungoverned is none.\n\n" +
			"  governed      the server or hook works behind Writ\n" +
			"  ungoverned    its calls do not pass through Writ\n" +
			"  fault         it is malformed or fails, or Writ withholds some of its tools (see writ servers)\n" +
			"  unchecked     it was not tried, since it needs npx, a login, --allow-commands or --project\n" +
			"  disabled      the host has it switched off\n" +
			"  stranded      a package has data in a copy that its server no longer runs\n" +
			"  unreachable   notifications cannot reach the desktop",
	}
	var options setup.Options
	cmd.Flags().BoolVar(&options.Project, "project", false, "also start the servers in this project's files")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", listTimeout, "how long a server may take to list its tools")
	cmd.Flags().Bool("allow-commands", false, "whether to start unwrapped commands such as docker and uvx (default ask)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		user := &questioner{cmd: cmd, asks: isTerminal(os.Stdin)}
		options.RulesElsewhere = remote.Exists(datadir.Default()) || os.Getenv("WRIT_URL") != ""
		s, err := user.begin(options)
		if err != nil {
			return err
		}
		defer user.stop()
		findings, err := s.Examine(user.ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(findings, func(f setup.Finding) bool { return f.Host != "" && f.Server != setup.HooksName }) {
			user.Tell("No MCP servers were found.")
		}
		err = show(cmd, map[string][]setup.Finding{"findings": findings}, func(out io.Writer) { printFindings(out, findings) })
		return cmp.Or(err, faults(findings))
	}
	return withJSON(cmd)
}
