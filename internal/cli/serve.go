package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/cli/demo"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/console"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/server"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/server/localgateway"
)

// stopGrace is how long writes under way get to finish. It is within the 30 seconds that most supervisors allow.
const stopGrace = 25 * time.Second

// backgroundLinger spares a series of short commands the start of a gateway for each.
const backgroundLinger = 10 * time.Second

func serveCommand() *cobra.Command {
	o := server.Options{OwnsProcess: true}
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the gateway", Args: arguments(0, 0),
		Long: "Run the gateway.\n\n" +
			"The data directory remembers its configuration file, and the gateway runs in the directory from which that was taken.\n" +
			"If the file is gone, the gateway does not start. Delete config.json in the data directory to go back to your own file.\n\n" +
			"A data directory is fresh if it has had no file, no action and no local agent. Your usual one is not fresh once you have\n" +
			"a file of your own. A fresh directory takes ./writ.yaml, and so does one that remembers no file but last ran with that text.\n" +
			"Beside any other writ.yaml the gateway asks which file to use, and without a terminal it does not start.",
	}
	data := dataFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "listen", server.DefaultListen, "the `address` to serve on")
	flags.StringVar(&o.Config, "config", "", "the configuration `file`, which the data directory then remembers (default the one that it remembers; for a fresh one ./writ.yaml; else the user's own)")
	flags.StringVar(&o.TLSCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `file`")
	flags.StringVar(&o.TLSKey, "tls-key", "", "the certificate's private key `file`")
	flags.StringVar(&o.ClientCA, "client-ca", "", "beside its credential, each client needs a certificate from an authority in this PEM `file`")
	flags.BoolVar(&o.AllowPlainHTTP, "allow-plain-http", false, "serve plain HTTP beyond loopback, behind a proxy that does TLS")
	flags.StringVar(&o.EncryptionKey, "encryption-key", os.Getenv("WRIT_ENCRYPTION_KEY"), "encrypt logins and connected servers with the key in this `file`, which logins on PostgreSQL need; also WRIT_ENCRYPTION_KEY")
	flags.StringVar(&o.Advertise, "advertise", "", "the `URL` at which other nodes reach this one (default from --listen, or this machine's first address)")
	flags.BoolVar(&o.Background, localgateway.BackgroundFlag, false, "keep to the data directory's own port and configuration, and stop when no longer needed, as a gateway that a client has started")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		o.Data, o.Log = *data, newLogger(cmd)
		var linger time.Duration
		if o.Background {
			if linger = backgroundLinger; !flags.Changed("listen") {
				o.Listen = ""
			}
		} else {
			home := homeOf(cmd, data)
			o.Database, o.KeyFile = home.Database, home.KeyFile
		}
		if err := chooseConfig(cmd, &o); err != nil {
			return err
		}
		ctx, restoreSignals := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer restoreSignals()
		s, err := server.Start(ctx, o)
		if err != nil {
			return err
		}
		if logSettings().JSON {
			o.Log.Info("serving", "url", s.URL, "data", o.Data, "config", s.ConfigPath)
		} else {
			greet(cmd.ErrOrStderr(), s, o.Data, enrolmentHint(ctx, s, o))
		}
		dismissed := make(chan error, 1)
		go func() { dismissed <- localgateway.AwaitDismissal(ctx, s.Hold, linger, s.Unfinished) }()
		select {
		case err = <-dismissed:
			if err != nil {
				// An orderly stop would send what is queued, and touch files that may now be another gateway's.
				return err
			}
		case err = <-s.Failed:
		}
		restoreSignals() // a second one ends the process at once, which is safe too
		o.Log.Info("stopping")
		grace, cancel := context.WithTimeout(cmd.Context(), stopGrace)
		defer cancel()
		return errors.Join(err, s.Stop(grace))
	}
	return cmd
}

// enrolmentHint says how the first approver gets a passkey, if there is none yet. The link can
// make an approver, so it is shown only on a terminal: anything else may be a log on a disk.
func enrolmentHint(ctx context.Context, s *server.Server, o server.Options) string {
	exists, err := keyring.Of(s.Store).HasApprover(ctx, identity.DefaultTenant)
	if exists || s.Config.OIDC.ServesConsole() {
		return ""
	}
	if err == nil && isTerminal(os.Stderr) {
		var secret string
		if secret, err = keyring.Of(s.Store).Invite(identity.Invitation{Tenant: identity.DefaultTenant, Role: identity.Approver}); err == nil {
			return "  Become the first approver, within 15 minutes:\n    " + console.EnrolLink(s.PublicURL()+console.Path, secret) + "\n"
		}
	}
	if err != nil {
		o.Log.Warn("cannot invite the first approver", "error", err)
	}
	return "  Enrol an approver:  writ enrol NAME" + dataArgument(o.Data) + "\n"
}

func dataArgument(data datadir.Dir) string {
	if data == datadir.Default() {
		return ""
	}
	return fmt.Sprintf(" --data %q", data)
}

func greet(out io.Writer, s *server.Server, data datadir.Dir, enrolment string) {
	operations := len(s.Config.Connectors.Operations())
	fmt.Fprintf(out, "Writ is serving at %s\n  console %s\n  data    %s\n  config  %s (%s, %s)\n%s\nNext:\n%s",
		s.URL, s.PublicURL()+console.Path, data, s.ConfigPath, count(s.Config.Policy.Len(), "rule"), count(operations, "operation"),
		unreadRules(data, s.ConfigPath), enrolment)
	if operations == 0 && len(s.Config.Servers) == 0 {
		fmt.Fprintf(out, "  Describe a service under connectors: in %s, which is reloaded when it changes.\n  `writ demo` shows one at work.\n", s.ConfigPath)
	}
	fmt.Fprintf(out, `  Make keys:          writ keys create my-agent --role agent%[2]s
                      writ keys create me --role approver%[2]s
  Connect an MCP host to %[1]s/mcp/all, with the agent's key as its bearer token.
  See what waits:     WRIT_URL=%[1]s WRIT_API_KEY=<the approver's key> writ approve
`, cmp.Or(s.Config.URL, s.URL), dataArgument(data))
}

// unreadRules warns if the user's wrapped servers, which use this gateway, have their rules in another file.
func unreadRules(data datadir.Dir, configPath string) string {
	if _, err := os.Stat(config.UserPath()); err != nil || data != datadir.Default() || isSameFile(config.UserPath(), configPath) {
		return ""
	}
	return fmt.Sprintf("\nThe rules in %s do not apply, even to your wrapped servers, until you name that file with --config.\n", config.UserPath())
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func stopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "stop", Short: "Stop the gateway that runs on the data directory", Args: arguments(0, 0),
		Long: "Stop the gateway that runs on the data directory. A client that needs the local gateway starts it again.",
	}
	data := dataFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return localgateway.Stop(cmd.Context(), *data) }
	return cmd
}

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "See a denial, an approval, a lost reply, an undo, a receipt and a rewind", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout()) },
	}
}
