package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/store"
)

// profileFlags adds --owner and --group. The function stores those that are given, and returns the whole profile.
func profileFlags(cmd *cobra.Command) func(s *store.Store, tenant, principal string) (action.Profile, error) {
	flags := cmd.Flags()
	owner := flags.String("owner", "", "the `person` who answers for this agent")
	groups := flags.StringSlice("group", nil, "the `groups` of NAME, in place of those it has")
	return func(s *store.Store, tenant, principal string) (action.Profile, error) {
		profile, err := keyring.Of(s).Profile(cmd.Context(), tenant, principal)
		if err != nil || !flags.Changed("owner") && !flags.Changed("group") {
			return profile, err
		}
		if flags.Changed("owner") {
			profile.Owner = *owner
		}
		if flags.Changed("group") {
			profile.Groups = *groups
		}
		return profile, keyring.Of(s).SetProfile(tenant, principal, profile)
	}
}

func profileCommand(data *datadir.Dir) *cobra.Command {
	cmd := &cobra.Command{Use: "profile NAME [--owner PERSON] [--group G,...]", Short: "Show or set a principal's owner and groups, for all of its keys", Args: arguments(1, 1)}
	tenant := cmd.Flags().String("tenant", identity.DefaultTenant, "the tenant of NAME")
	setProfile := profileFlags(cmd)
	cmd.RunE = withKeys(data, func(cmd *cobra.Command, s *store.Store, args []string) error {
		profile, err := setProfile(s, *tenant, args[0])
		if err != nil {
			return err
		}
		return show(cmd, profile, func(out io.Writer) {
			printTable(out, [][]string{{"NAME", "OWNER", "GROUPS"}, {args[0], profile.Owner, strings.Join(profile.Groups, ",")}})
		})
	})
	return cmd
}
