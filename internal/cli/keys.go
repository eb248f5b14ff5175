package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/textfile"
)

func keysCommand() *cobra.Command {
	cmd := group("keys", "Manage keys, whether or not the gateway is running")
	data := dataFlag(cmd)

	create := &cobra.Command{Use: "create NAME --role ROLE", Short: "Make a key for the principal NAME, and print it, once", Args: arguments(1, 1)}
	role := create.Flags().String("role", "", "agent, approver or admin")
	tenant := create.Flags().String("tenant", identity.DefaultTenant, "the key's tenant")
	forPraxa := create.Flags().Bool("praxa", false, "print an agent's key as a lasting PRAXA_ACCESS_TOKEN, to which /mcp serves the aura tools")
	setProfile := profileFlags(create)
	create.RunE = withKeys(data, func(cmd *cobra.Command, s *store.Store, args []string) error {
		if *forPraxa && identity.Role(*role) != identity.Agent {
			return errors.New("--praxa goes with --role agent")
		}
		// The profile comes first, so that no key is ever without it.
		_, _, err := identity.NewKey(*tenant, args[0], identity.Role(*role))
		if err == nil {
			_, err = setProfile(s, *tenant, args[0])
		}
		if err != nil {
			return err
		}
		secret, _, err := keyring.Of(s).CreateKey(*tenant, args[0], identity.Role(*role))
		if *forPraxa {
			secret = identity.PraxaPrefix + secret
		}
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
		}
		return err
	})

	list := &cobra.Command{Use: "list", Short: "List the API keys, SSH keys, passkeys, sign-ons and Slack accounts of all tenants", Args: arguments(0, 0)}
	list.RunE = withKeys(data, func(cmd *cobra.Command, s *store.Store, _ []string) error {
		keys, err := keyring.Of(s).Keys(cmd.Context())
		return showKeys(cmd, keys, err)
	})

	revoke := &cobra.Command{Use: "revoke ID|NAME", Short: "Revoke one key, or all of a principal's, at once", Args: arguments(1, 1)}
	revokeIn := revoke.Flags().String("tenant", identity.DefaultTenant, "the tenant of NAME")
	revoke.RunE = withKeys(data, func(cmd *cobra.Command, s *store.Store, args []string) error {
		keys, err := keyring.Of(s).Keys(cmd.Context())
		if err != nil {
			return err
		}
		id, err := keyID(keys, args[0])
		if err != nil {
			return err
		}
		keys, err = keyring.Of(s).RevokeKeys(*revokeIn, id)
		return showKeys(cmd, keys, err)
	})

	readmit := &cobra.Command{Use: "readmit NAME", Short: "Let somebody whose single sign-on was revoked sign in again", Args: arguments(1, 1)}
	readmitIn := readmit.Flags().String("tenant", identity.DefaultTenant, "the tenant of NAME")
	readmit.RunE = withKeys(data, func(cmd *cobra.Command, s *store.Store, args []string) error {
		keys, err := keyring.Of(s).Readmit(*readmitIn, args[0])
		return showKeys(cmd, keys, err)
	})

	public := &cobra.Command{Use: "public", Short: "Print the keys that verify receipts, as a JWKS", Args: arguments(0, 0)}
	public.RunE = withKeys(data, func(cmd *cobra.Command, s *store.Store, _ []string) error {
		key, err := homeOf(cmd, data).SigningKey(cmd.Context(), s)
		if err != nil {
			return err
		}
		return printJSON(cmd.OutOrStdout(), key.JWKS())
	})

	rotate := &cobra.Command{Use: "rotate", Short: "Replace the key that signs receipts", Args: arguments(0, 0)}
	rotate.RunE = withKeys(data, func(cmd *cobra.Command, s *store.Store, _ []string) error {
		key, err := homeOf(cmd, data).RotateSigningKey(cmd.Context(), s)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "The key is now %s. Verifiers need the new output of writ keys public.\n", key.ID())
		}
		return err
	})

	cmd.AddCommand(create, withJSON(profileCommand(data)), withJSON(addSSHCommand(data)), withJSON(addSlackCommand(data)), withJSON(list), withJSON(revoke), withJSON(readmit), public, rotate)
	return cmd
}

func addSSHCommand(data *datadir.Dir) *cobra.Command {
	cmd := &cobra.Command{Use: "add-ssh NAME FILE.pub", Short: "Enrol an SSH key with which NAME signs approvals", Args: arguments(2, 2)}
	tenant := cmd.Flags().String("tenant", identity.DefaultTenant, "the key's tenant")
	cmd.RunE = withKeys(data, func(cmd *cobra.Command, s *store.Store, args []string) error {
		text, err := textfile.Read(args[1], maxEvidenceBytes)
		if err == nil {
			text, err = textfile.Decode(args[1], text)
		}
		if err != nil {
			return err
		}
		key, err := identity.NewSSHKey(*tenant, args[0], text)
		if err == nil {
			err = keyring.Of(s).EnrolSSHKey(key)
		}
		return showKeys(cmd, []identity.Key{key}, err)
	})
	return cmd
}

func addSlackCommand(data *datadir.Dir) *cobra.Command {
	cmd := &cobra.Command{Use: "add-slack NAME WORKSPACE_ID/MEMBER_ID", Short: "Let a Slack user approve and reject as the approver NAME", Args: arguments(2, 2)}
	tenant := cmd.Flags().String("tenant", identity.DefaultTenant, "the approver's tenant")
	cmd.RunE = withKeys(data, func(cmd *cobra.Command, s *store.Store, args []string) error {
		user, err := identity.ParseSlackUser(args[1])
		if err != nil {
			return err
		}
		key, err := keyring.Of(s).LinkSlackUser(*tenant, args[0], user)
		return showKeys(cmd, []identity.Key{key}, err)
	})
	return cmd
}

func showKeys(cmd *cobra.Command, keys []identity.Key, err error) error {
	if err != nil {
		return err
	}
	return show(cmd, map[string]any{"keys": keys}, func(out io.Writer) {
		rows := [][]string{{"ID", "NAME", "ROLE", "TENANT", "OWNER", "GROUPS", "CREATED", "REVOKED"}}
		for _, k := range keys {
			rows = append(rows, []string{k.ID, k.Principal, string(k.Role), k.Tenant, k.Owner, strings.Join(k.Groups, ","), k.CreatedAt.String(), k.RevokedAt.String()})
		}
		printTable(out, rows)
	})
}
