package datadir

import (
	"errors"
	"fmt"
	"os"

	"writ.example/writ/internal/x/seal"
)

const encryptionKeyFile = "encryption.key"

// ErrNoEncryptionKey means that a gateway on PostgreSQL has not been given one. It cannot make one, since its nodes share only the database.
var ErrNoEncryptionKey = errors.New("on PostgreSQL, logins need an encryption key that is not in the database, " +
	"and every node needs its file, with --encryption-key or WRIT_ENCRYPTION_KEY")

// EncryptionKeyPath returns where a gateway on SQLite keeps its key, unless it is given one.
func (h Home) EncryptionKeyPath() string { return h.Path(encryptionKeyFile) }

// EncryptionKeys returns the keys in a file, or with no file those in the directory, which it makes if there are none.
func (h Home) EncryptionKeys(file string) (*seal.Keys, error) {
	switch {
	case file != "":
		return seal.Read(file)
	case h.Database == "":
		return seal.Ensure(h.EncryptionKeyPath())
	}
	// After a move, a new key would cost everybody their logins.
	if _, err := os.Stat(h.EncryptionKeyPath()); err == nil {
		return nil, fmt.Errorf("%w; the one that this directory had with SQLite is %s", ErrNoEncryptionKey, h.EncryptionKeyPath())
	}
	return nil, fmt.Errorf("%w; if there is none yet, `openssl rand -base64 32` makes one", ErrNoEncryptionKey)
}
