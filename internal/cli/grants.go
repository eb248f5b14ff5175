package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/identity"
	"writ.example/writ/receipt"
)

// grantFlags adds the flags that extend an approval. The function returns their terms, or nil if none is given.
func grantFlags(cmd *cobra.Command) func() *receipt.GrantTerms {
	flags := cmd.Flags()
	period := flags.Duration("grant-for", time.Hour, "also approve this agent's calls of this tool for this `period`, at most 720h")
	uses := flags.Int64("grant-uses", 0, "also approve the next `N` such calls, within that period")
	same := flags.StringSlice("grant-same", nil, "cover only calls that have these `arguments` in common with this one")
	return func() *receipt.GrantTerms {
		if !flags.Changed("grant-for") && *uses == 0 && len(*same) == 0 {
			return nil
		}
		return &receipt.GrantTerms{Seconds: int64(period.Seconds()), Uses: *uses, Same: *same}
	}
}

func describeTerms(t *receipt.GrantTerms) string {
	if t == nil {
		return ""
	}
	calls, same := "every call", "whatever the arguments"
	if t.Uses > 0 {
		calls = count(int(t.Uses), "more call")
	}
	if len(t.Same) > 0 {
		same = "with the same " + strings.Join(t.Same, ", ")
	}
	return fmt.Sprintf(" this, and %s like it for %s, %s", calls, time.Duration(t.Seconds)*time.Second, same)
}

func grantsCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the live grants", Args: arguments(0, 0)}
	list.RunE = withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		live, err := c.Grants(cmd.Context())
		if err != nil {
			return err
		}
		return show(cmd, live, func(out io.Writer) { printGrants(out, live.Grants...) })
	})
	revoke := &cobra.Command{Use: "revoke GRANT_ID", Short: "End a grant, also for covered calls that have not started", Args: arguments(1, 1)}
	revoke.RunE = withRole(identity.Approver, func(cmd *cobra.Command, c *client.Client, args []string) error {
		reply, err := c.RevokeGrant(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return show(cmd, reply, func(out io.Writer) { printGrants(out, reply.Grant) })
	})
	return group("grants", "List and revoke standing approvals; writ approve --grant-for gives one", withJSON(list), withJSON(revoke))
}

func printGrants(out io.Writer, grants ...*action.Grant) {
	rows := [][]string{{"ID", "BY", "FOR", "DESTINATION", "TOOL", "SAME", "USED", "EXPIRES", "REVOKED"}}
	for _, g := range grants {
		used := strings.TrimSuffix(fmt.Sprintf("%d of %d", g.Used, g.Terms().Uses), " of 0")
		rows = append(rows, []string{
			g.ID, g.Approval.Approver, g.Proposer, g.Destination, g.Tool, strings.Join(g.Terms().Same, ","), used, g.ExpiresAt.String(), g.RevokedAt.String(),
		})
	}
	printTable(out, rows)
}
