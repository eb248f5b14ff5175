package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/identity"
)

func killCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "kill [SCOPE VALUE]", Short: "Stop a kind of action at once, or list the kill switches", Args: arguments(0, 2),
		Long: "Stop every action whose SCOPE equals VALUE, or list the kill switches with the number of writes that each has stopped.\n" +
			"To set or lift one takes an admin's key, and an approver's can list them.\nSCOPE is one of " + strings.Join(action.KillScopes, ", ") + ".",
		Example: "  writ kill destination api://orders --reason \"bad prices\"\n  writ kill destination api://orders --lift",
	}
	reason := cmd.Flags().String("reason", "", "why; agents are told")
	lift := cmd.Flags().Bool("lift", false, "remove the switch")
	force := cmd.Flags().Bool("force", false, "set the switch even if the gateway knows nothing of that name")
	cmd.RunE = withRole(identity.Admin, func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		switch {
		case len(args) == 2 && *lift:
			err = liftKillSwitch(cmd.Context(), c, args[0], args[1])
		case len(args) == 2:
			err = setKillSwitch(cmd.Context(), c, args[0], args[1], *reason, *force)
		case len(args) == 1 || *lift:
			err = fmt.Errorf("usage: %s", cmd.UseLine())
		}
		if err != nil {
			return err
		}
		list, err := c.KillSwitches(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd, list, func(out io.Writer) {
			if len(list.KillSwitches) == 0 {
				fmt.Fprintln(out, "No kill switches.")
				return
			}
			rows := [][]string{{"SCOPE", "VALUE", "ON", "BY", "SINCE", "STOPPED", "REASON"}}
			for _, k := range list.KillSwitches {
				rows = append(rows, []string{k.Scope, k.Value, yesNo(k.Enabled), k.Actor, k.UpdatedAt.String(), countStopped(cmd.Context(), c, k), k.Reason})
			}
			printTable(out, rows)
		})
	})
	return withJSON(cmd)
}

func setKillSwitch(ctx context.Context, c *client.Client, scope, value, reason string, force bool) error {
	_, err := c.SetKillSwitch(ctx, scope, value, reason, !force)
	if refusal, ok := errors.AsType[*action.Error](err); ok && refusal.Code == action.CodeNothingToStop {
		return fmt.Errorf("%s. To set it all the same, add --force", refusal.Message)
	}
	return err
}

// countStopped gives a question mark rather than an error, which would look as if the switch had not been set.
func countStopped(ctx context.Context, c *client.Client, k action.KillSwitch) string {
	page, err := c.List(ctx, url.Values{"switch": {k.Name()}, "count": {"true"}}, 1)
	if err != nil || page.Count == nil {
		return "?"
	}
	return describeCount(*page.Count)
}

// liftKillSwitch fails if there is none, or else a typo or the wrong gateway would look like success.
func liftKillSwitch(ctx context.Context, c *client.Client, scope, value string) error {
	list, err := c.KillSwitches(ctx)
	if err != nil {
		return err
	}
	for _, k := range list.KillSwitches {
		if k.Scope == scope && k.Value == value {
			return c.RemoveKillSwitch(ctx, scope, value)
		}
	}
	return fmt.Errorf("this gateway has no kill switch on %s %s; `writ kill` lists them", scope, value)
}
