package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/praxa/mission"
	"writ.example/writ/internal/store"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Copy the database to a new file, while gateways run", Args: arguments(1, 1),
		Long: "Copy the database, as of one moment, to a new file. Gateways may be running.\n" +
			"The file holds arguments, results and, without --signing-key, the signing key: guard it as you do the gateway.",
	}
	data := dataFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return homeOf(cmd, data).Backup(cmd.Context(), args[0]) }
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
		err := homeOf(cmd, data).Restore(cmd.Context(), args[0], func(s *store.Store, key *signing.Key) (err error) {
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
		return nil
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
		return home.MoveToPostgres(cmd.Context())
	}
	return cmd
}
