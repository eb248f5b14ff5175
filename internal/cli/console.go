package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/cli/remote"
	"writ.example/writ/internal/console"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/server/localgateway"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/terminal"
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "console", Short: "Print the console's address, and at a terminal, open it", Args: arguments(0, 0)}
	data := dataFlag(cmd)
	open := cmd.Flags().Bool("open", isTerminal(os.Stdout), "open it in the browser")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		address, err := ownConsole(cmd, *data)
		if err != nil {
			return err
		}
		if fmt.Fprintln(cmd.OutOrStdout(), address); *open {
			if err := openInBrowser(address); err != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "No browser has opened, so open that address yourself.")
			}
		}
		return nil
	}
	return cmd
}

// ownConsole returns the address of the console of the gateway that the user's clients use, unless --data names another.
func ownConsole(cmd *cobra.Command, data datadir.Dir) (string, error) {
	switch record, err := recordedGateway(); {
	case cmd.Flags().Changed("data"):
	case err != nil:
		return "", err
	case record != nil:
		return record.URL + console.Path, nil
	}
	return consoleAddress(cmd.Context(), os.Getenv("WRIT_URL"), datadir.Home{Dir: data})
}

func enrolCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "enrol [NAME]", Aliases: []string{"enroll"}, Short: "Print a link with which a person creates a passkey", Args: arguments(0, 1),
		Long: "Print a link with which the person NAME, by default you, creates a passkey for the console.\n" +
			"It works once, within 15 minutes, for whoever has it. Give each person one name, however many passkeys they have.",
	}
	data := dataFlag(cmd)
	role := cmd.Flags().String("role", string(identity.Approver), "approver or admin")
	tenant := cmd.Flags().String("tenant", identity.DefaultTenant, "the passkey's tenant")
	setProfile := profileFlags(cmd)
	cmd.RunE = withKeys(data, func(cmd *cobra.Command, s *store.Store, args []string) error {
		invitation := identity.Invitation{Tenant: *tenant, Principal: append(args, localgateway.UserName())[0], Role: identity.Role(*role)}
		if _, err := invitation.Key("", nil); err != nil {
			return err
		}
		address, err := consoleAddress(cmd.Context(), os.Getenv("WRIT_URL"), homeOf(cmd, data))
		if err != nil {
			return err
		}
		if _, err := setProfile(s, *tenant, invitation.Principal); err != nil {
			return err
		}
		secret, err := keyring.Of(s).Invite(invitation)
		if err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Whoever opens this link first, within 15 minutes, becomes the %s %s:\n", invitation.Role, invitation.Principal)
			fmt.Fprintln(cmd.OutOrStdout(), console.EnrolLink(address, secret))
		}
		return err
	})
	return cmd
}

// consoleAddress asks a gateway where people reach its console. With no URL it is the one on the data directory,
// which is started if that is the user's own.
func consoleAddress(ctx context.Context, url string, home datadir.Home) (_ string, err error) {
	data := home.Dir
	switch {
	case url != "":
	case remote.Exists(data):
		return "", errors.New("this machine's clients use a recorded gateway; run this where that gateway runs, with WRIT_URL set to its address")
	case home.Database != "":
		// A gateway that a client starts is on SQLite, and would know nothing of this database.
		var background bool
		if url, background, err = localgateway.Find(ctx, data); (url == "" || background) && err == nil {
			err = errors.New("no node of that database runs here; set WRIT_URL to the gateway's address")
		}
	case data == datadir.Default():
		url, err = localgateway.Ensure(ctx, data)
	default:
		if url, _, err = localgateway.Find(ctx, data); url == "" && err == nil {
			err = fmt.Errorf("no gateway runs on %s; start it with writ serve", data)
		}
	}
	if err != nil {
		return "", err
	}
	transport, err := client.TLSFiles{}.OrEnvironment().Transport()
	if err != nil {
		return "", err
	}
	response, err := (&http.Client{Transport: transport, Timeout: 10 * time.Second}).Get(strings.TrimRight(url, "/") + console.AddressPath)
	if err != nil {
		return "", fmt.Errorf("%w; set WRIT_URL to an address at which the gateway answers", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	address := string(body)
	if err != nil || response.StatusCode != http.StatusOK || !isWebAddress(address) {
		return "", fmt.Errorf("%s serves no console: HTTP %d: %s", url, response.StatusCode, clip.Text(address, 200))
	}
	return address, nil
}

func isWebAddress(text string) bool {
	return (strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")) && terminal.Line(text) == text
}

func openInBrowser(url string) error {
	browser.Stdout, browser.Stderr = nil, nil
	return browser.OpenURL(url)
}
