package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/mcp/logins"
	"writ.example/writ/internal/praxa/mission"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/seal"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Copy the database to a new file, while gateways run", Args: arguments(1, 1),
		Long: "Copy the database, as of one moment, to a new file. Gateways may be running.\n" +
			"The file holds arguments, results and, without --signing-key, the signing key: guard it as you do the gateway.\n" +
			"It lacks the key that encrypts people's logins to servers. Keep a copy of that elsewhere: it is the file that\n" +
			"--encryption-key gives the gateway, or else encryption.key in the data directory.",
	}
	data := dataFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		home := homeOf(cmd, data)
		if err := home.Backup(cmd.Context(), args[0]); err != nil {
			return err
		}
		return adviseOnKey(cmd, home, "The backup does not hold it, so keep a copy elsewhere.")
	}
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Fill a new data directory, or an empty PostgreSQL database, from a backup", Args: arguments(1, 1),
		Long: "Fill a new data directory, or an empty PostgreSQL database, from a backup. Stop every gateway of the old one first.\n" +
			"Unfinished actions become unknown, and nothing is sent until an admin resumes.",
	}
	data := dataFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var tenants []string
		home := homeOf(cmd, data)
		err := home.Restore(cmd.Context(), args[0], func(s *store.Store, key *signing.Key) (err error) {
			if tenants, err = gateway.AfterRestore(cmd.Context(), s, key); err != nil {
				return err
			}
			return mission.AfterRestore(cmd.Context(), s)
		})
		if err != nil {
			return err
		}
		fmt.Fprint(cmd.ErrOrStderr(), "Restored. What happened after the backup is not on record: a write made since would be sent again if it were proposed again,\n"+
			"and a key revoked since works again.\n"+
			"Start a gateway on it. When you have seen to those, resume with its address in WRIT_URL and an admin's key in WRIT_API_KEY:\n")
		for _, tenant := range tenants {
			fmt.Fprintf(cmd.ErrOrStderr(), "  writ kill tenant %s --lift\n", tenant)
		}
		if home.Database != "" {
			return adviseOnKey(cmd, home, giveEveryNode)
		}
		return adviseOnKey(cmd, home, "Before you start the gateway, copy it to "+home.EncryptionKeyPath()+", or give it with --encryption-key.")
	}
	return cmd
}

func moveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "move --database URL", Short: "Move a stopped gateway's SQLite database into an empty PostgreSQL one", Args: arguments(0, 0)}
	data := dataFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		home := homeOf(cmd, data)
		if home.Database == "" {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		if err := home.MoveToPostgres(cmd.Context()); err != nil {
			return err
		}
		return adviseOnKey(cmd, home, giveEveryNode)
	}
	return cmd
}

const giveEveryNode = "Give every node that file, with --encryption-key or WRIT_ENCRYPTION_KEY."

// adviseOnKey says what to do about the encryption key, which no copy of a database has, if anything needs it.
func adviseOnKey(cmd *cobra.Command, home datadir.Home, advice string) error {
	s, err := home.OpenStore(cmd.Context())
	if err != nil {
		return err
	}
	live, uncounted := logins.Count(cmd.Context(), s)
	servers, unread := s.ConnectedServers(cmd.Context())
	if live > 0 || slices.ContainsFunc(servers, func(server store.ConnectedServer) bool { return seal.IsSealed(server.Spec) }) {
		fmt.Fprintf(cmd.ErrOrStderr(), "Logins or connected servers in this database need the key that they were encrypted with.\n"+
			"That is the file that --encryption-key has named, or else encryption.key in the data directory that they come from.\n%s\n", advice)
	}
	return errors.Join(uncounted, unread, s.Close())
}
