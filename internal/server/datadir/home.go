package datadir

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/atomicfile"
)

// A Home is where a gateway keeps its state: a data directory, and perhaps a PostgreSQL database that it shares.
type Home struct {
	Dir
	// Database is a PostgreSQL URL, or empty for the SQLite database in the directory.
	Database string
	// KeyFile holds the signing key. If it is empty, the key is in the directory, or with PostgreSQL in the database.
	KeyFile string
}

// OpenStore opens the database, creating it if need be. Gateways may be running on it.
func (h Home) OpenStore(ctx context.Context) (*store.Store, error) {
	if h.Database == "" {
		return h.Dir.OpenStore(ctx)
	}
	return store.OpenPostgres(ctx, h.Database)
}

// Node returns a name that only a gateway on this very directory has, or "" if the database is not shared.
// The caller holds the lock. A copy of the directory, elsewhere or on another machine, gives another name.
func (h Home) Node() (string, error) {
	if h.Database == "" {
		return "", nil
	}
	id, err := os.ReadFile(h.Path("node-id"))
	if errors.Is(err, fs.ErrNotExist) {
		id = []byte(rand.Text())
		err = atomicfile.Write(h.Path("node-id"), id, 0o600)
	}
	host, errHost := os.Hostname()
	path, errPath := filepath.Abs(string(h.Dir))
	return action.Sum(string(id), host, path)[:16], cmp.Or(err, errHost, errPath)
}
