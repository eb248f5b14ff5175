package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/cli/remote"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/x/terminal"
	"writ.example/writ/internal/x/weburl"
)

var errNoRecord = errors.New("no gateway is recorded; writ init --gateway URL records one")

func loginCommand() *cobra.Command {
	return &cobra.Command{
		Use: "login", Short: "Sign in again to the gateway that writ init --gateway recorded", Args: arguments(0, 0),
		Long: "Sign in again to the gateway that writ init --gateway recorded. Hosts that are running need no restart.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			record, err := remote.Read(datadir.Default())
			if err != nil {
				return err
			}
			if record == nil {
				return errNoRecord
			}
			return signIn(cmd.Context(), cmd.ErrOrStderr(), record)
		},
	}
}

func logoutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logout", Short: "End the sign-in to the recorded gateway", Args: arguments(0, 0),
		Long: "End the sign-in to the recorded gateway. It stays recorded, so clients are refused until writ login.",
	}
	forget := cmd.Flags().Bool("forget", false, "also forget the gateway, so that clients use the local one and its policy")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		out, dir := cmd.ErrOrStderr(), datadir.Default()
		if !remote.Exists(dir) {
			return errNoRecord
		}
		err := remote.SignOut(cmd.Context(), dir, func(err error) {
			fmt.Fprintln(out, terminal.Line("The tokens are gone from this machine, but the provider has not ended them: "+err.Error()))
		})
		said := "Signed out. `writ login` signs in again."
		if *forget { // even a damaged record
			err, said = remote.Forget(cmd.Context(), dir), "Signed out. Clients that start from now on use the local gateway."
		}
		if err == nil {
			fmt.Fprintln(out, said)
		}
		return err
	}
	return cmd
}

// joinGateway signs in to the gateway at address, and records it with the TLS files that the environment names.
func joinGateway(ctx context.Context, out io.Writer, address string) error {
	base, err := weburl.Base(address, client.AllowsPlainHTTP())
	if err != nil {
		return fmt.Errorf("--gateway: %w", client.AdvisePlainHTTP(err))
	}
	record := &remote.Record{URL: base.String()}
	if earlier, _ := remote.Read(datadir.Default()); earlier != nil && earlier.URL == record.URL { // a damaged one is replaced
		record = earlier
	}
	return signIn(ctx, out, record)
}

func signIn(ctx context.Context, out io.Writer, record *remote.Record) (err error) {
	record.TLS = record.TLS.OrEnvironment()
	for _, path := range []*string{&record.TLS.Cert, &record.TLS.Key, &record.TLS.CA} {
		if *path == "" {
			continue
		}
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	b, err := userBrowser(out)
	if err != nil {
		return err
	}
	caller, err := record.SignIn(ctx, b)
	if err == nil {
		err = record.Save(ctx, datadir.Default())
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(out, terminal.Line(fmt.Sprintf("Signed in to %s as %s. Clients on this machine act there as %s, which cannot approve.", record.URL, caller.Owner, caller.Principal)))
	if !record.Lasts() {
		fmt.Fprintln(out, "The provider gave no refresh token, so this will soon need `writ login` again. Its operator can allow them for the client.")
	}
	return nil
}

func userBrowser(out io.Writer) (b remote.Browser, err error) {
	if port := os.Getenv("WRIT_LOGIN_PORT"); port != "" {
		if b.Port, err = strconv.Atoi(port); err != nil {
			return b, errors.New("WRIT_LOGIN_PORT must be a number")
		}
	}
	b.Open = func(link string) {
		fmt.Fprintln(out, "Sign in with your browser:", terminal.Line(link))
		if isTerminal(os.Stderr) {
			go func() { _ = openInBrowser(link) }() // some openers stay for as long as their browser
		}
	}
	return b, nil
}
