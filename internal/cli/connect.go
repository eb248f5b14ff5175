package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/cli/remote"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/server"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/server/localgateway"
	"writ.example/writ/internal/store"
	"writ.example/writ/toolset"
)

type runFunc = func(cmd *cobra.Command, args []string) error

// withClient runs a command against the gateway that the environment names, or else as the user's agent.
func withClient(run func(cmd *cobra.Command, c *client.Client, args []string) error) runFunc {
	return withRole(identity.Agent, run)
}

// withRole is withClient for a command that needs a person's key.
func withRole(role identity.Role, run func(cmd *cobra.Command, c *client.Client, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd.Context(), role)
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

func isLocal() bool {
	return os.Getenv("WRIT_URL") == "" && apiKey() == "" && !remote.Exists(datadir.Default())
}

func apiKey() string { return strings.TrimSpace(os.Getenv("WRIT_API_KEY")) }

// An access is what decides which gateway a command talks to, and as whom.
type access struct {
	url, key string
	dir      datadir.Dir
}

func ownAccess() access { return access{os.Getenv("WRIT_URL"), apiKey(), datadir.Default()} }

func connect(ctx context.Context, role identity.Role) (*client.Client, error) {
	return ownAccess().connect(ctx, role)
}

func (a access) connect(ctx context.Context, role identity.Role) (*client.Client, error) {
	url := a.url
	record, err := a.recorded()
	switch {
	case err != nil:
		return nil, err
	// An agent's shell has no terminal. That is a hurdle and not a wall: on the local gateway it could make itself a key.
	case a.key == "" && (url == "" || record != nil) && role != identity.Agent && !isTerminal(os.Stdin):
		return nil, errors.New("this takes a person, at a terminal")
	case record != nil:
		return a.connectRecorded(ctx, record, role)
	case url == "" && a.key == "":
		return &client.Client{Gateway: localgateway.NewClient(a.dir, role)}, nil
	case a.key == "":
		return nil, errors.New("WRIT_URL is set, so set WRIT_API_KEY to a key from `writ keys create`")
	case url == "":
		var background bool
		if url, background, err = localgateway.Find(ctx, a.dir); background || err != nil {
			return &client.Client{Gateway: localgateway.NewClientWithKey(a.dir, a.key)}, err
		}
	}
	c, err := client.Connect(cmp.Or(url, "http://"+server.DefaultListen), toolset.ClientOptions{APIKey: a.key})
	if err != nil {
		return nil, fmt.Errorf("WRIT_URL: %w", err)
	}
	return c, nil
}

// recordedGateway returns nil if there is none, or WRIT_URL names another.
func recordedGateway() (*remote.Record, error) { return ownAccess().recorded() }

func (a access) recorded() (*remote.Record, error) {
	record, err := remote.Read(a.dir)
	if a.url != "" && (record == nil || strings.TrimRight(a.url, "/") != record.URL) {
		return nil, nil
	}
	return record, err
}

func (a access) connectRecorded(ctx context.Context, record *remote.Record, role identity.Role) (*client.Client, error) {
	switch {
	case a.key != "":
		return record.Connect(a.key)
	case role == identity.Agent:
		return record.Agent(a.dir)
	}
	b, err := userBrowser(os.Stderr)
	if err != nil {
		return nil, err
	}
	return record.Person(ctx, b, role)
}

// dataFlag adds the flags that say where the gateway's state is. [homeOf] reads them.
func dataFlag(cmd *cobra.Command) *datadir.Dir {
	flags := cmd.PersistentFlags()
	// The variables are not shown as defaults, since a URL may hold a password.
	flags.String("database", "", "use this PostgreSQL `URL` in place of SQLite; also WRIT_DATABASE")
	flags.String("signing-key", "", "keep the signing key in this PEM `file`, and out of the database and its backups; also WRIT_SIGNING_KEY")
	return (*datadir.Dir)(flags.String("data", string(datadir.Default()), "the gateway's data `directory`"))
}

func homeOf(cmd *cobra.Command, data *datadir.Dir) datadir.Home {
	setting := func(flag, variable string) string {
		return cmp.Or(cmd.Flag(flag).Value.String(), strings.TrimSpace(os.Getenv(variable)))
	}
	return datadir.Home{Dir: *data, Database: setting("database", "WRIT_DATABASE"), KeyFile: setting("signing-key", "WRIT_SIGNING_KEY")}
}

// withStore runs a command on the database itself, whether or not a gateway is running.
func withStore(data *datadir.Dir, run func(cmd *cobra.Command, s *store.Store, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		s, err := homeOf(cmd, data).OpenStore(cmd.Context())
		if err != nil {
			return err
		}
		return errors.Join(run(cmd, s, args), s.Close())
	}
}

// withKeys is withStore for a command about keys. It warns a user who seems to mean the gateway at WRIT_URL, whose keys are elsewhere.
func withKeys(data *datadir.Dir, run func(cmd *cobra.Command, s *store.Store, args []string) error) runFunc {
	return withStore(data, func(cmd *cobra.Command, s *store.Store, args []string) error {
		isNamed := homeOf(cmd, data).Database != "" || cmd.Flags().Changed("data") || os.Getenv("WRIT_DATA") != ""
		if os.Getenv("WRIT_URL") != "" && !isNamed {
			if inUse, err := data.InUse(); err == nil && !inUse {
				fmt.Fprintf(cmd.ErrOrStderr(), "warning: this command works on %s, where no gateway runs, and not on WRIT_URL. For that gateway, give its --data or --database.\n", *data)
			}
		}
		return run(cmd, s, args)
	})
}
