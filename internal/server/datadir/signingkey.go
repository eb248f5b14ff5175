package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/atomicfile"
	"writ.example/writ/receipt"
)

const (
	keyFile = "signing-key.pem"
	// keySetting holds the private key, where the database does.
	keySetting = "signing-key"
	// keySetSetting, and a key's id, holds all public keys under that key's signature: whoever can write the database cannot add one.
	keySetSetting = "signing-keys:"
	keySetType    = "writ-keys"
	// currentSetting holds the id of the key that signs.
	currentSetting = "signing-key-id"
)

// SigningKey returns the key in the directory, without those that it has replaced.
func (d Dir) SigningKey() (*signing.Key, error) {
	key, _, err := Home{Dir: d}.readKey(nil)
	return key, err
}

// keyPath is empty if the key is in the database.
func (h Home) keyPath() string {
	if h.KeyFile == "" && h.Database == "" {
		return h.Path(keyFile)
	}
	return h.KeyFile
}

// readKey returns the private key and its text. If there is none, the error wraps [fs.ErrNotExist].
func (h Home) readKey(setting func(name string) ([]byte, error)) (key *signing.Key, text []byte, err error) {
	if path := h.keyPath(); path != "" {
		text, err = os.ReadFile(path)
	} else if text, err = setting(keySetting); text == nil && err == nil {
		err = fs.ErrNotExist
	}
	if err == nil {
		key, err = signing.Parse(text)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read the signing key from %s: %w", cmp.Or(h.keyPath(), "the database"), err)
	}
	return key, text, nil
}

// SigningKey returns the gateway's key, which also knows those that it has replaced.
func (h Home) SigningKey(ctx context.Context, s *store.Store) (*signing.Key, error) {
	setting := func(name string) ([]byte, error) { return s.Setting(ctx, name) }
	key, _, err := h.readKey(setting)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no gateway has run here, or its key is in a file that --signing-key must name: %w", err)
	} else if err != nil {
		return nil, err
	}
	signed, err := setting(keySetSetting + key.ID())
	if err != nil {
		return nil, err
	}
	var keys receipt.Keys
	jwks, err := key.Current().Open(string(signed), keySetType)
	if err == nil {
		keys, err = receipt.ParseKeys(jwks)
	}
	if err != nil {
		return nil, fmt.Errorf("the signing key in %s is not that of this database", cmp.Or(h.keyPath(), "its settings"))
	}
	key.Trust(keys)
	return key, nil
}

// EnsureSigningKey is SigningKey, but gives a new database its key. The caller holds the lock.
func (h Home) EnsureSigningKey(ctx context.Context, s *store.Store) (*signing.Key, error) {
	checkpoint, err := s.Checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	// Under the write lock, of nodes that start together only one makes the key.
	err = s.Update(func(tx *store.Tx) error {
		current, err := tx.Setting(currentSetting)
		if err != nil {
			return err
		}
		key, _, err := h.readKey(tx.Setting)
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && h.keyPath() == "" && current != nil:
			return errors.New("this database's signing key is kept outside it; name its file with --signing-key")
		case missing && (current != nil || checkpoint != ""):
			return fmt.Errorf("%s is missing, and this database was signed with it; restore that file", h.keyPath())
		case missing:
			var text []byte
			if key, text, err = newKey(); err == nil {
				err = h.keep(tx, text)
			}
		}
		if err != nil || current != nil {
			return err
		}
		return publish(tx, key, key)
	})
	if err != nil {
		return nil, err
	}
	return h.SigningKey(ctx, s)
}

func newKey() (key *signing.Key, text []byte, err error) {
	if text, err = signing.Generate(); err == nil {
		key, err = signing.Parse(text)
	}
	return key, text, err
}

// keep stores a private key where this home has it.
func (h Home) keep(tx *store.Tx, text []byte) error {
	if h.keyPath() != "" {
		tx.SetSetting(keySetting, nil)
		return atomicfile.Write(h.keyPath(), text, 0o600)
	}
	tx.SetSetting(keySetting, text)
	return nil
}

// publish makes a key the current one, and has each witness sign the set of all public keys.
func publish(tx *store.Tx, current *signing.Key, witnesses ...*signing.Key) error {
	tx.SetSetting(currentSetting, []byte(current.ID()))
	for _, witness := range witnesses {
		signed, err := witness.Sign(keySetType, current.JWKS())
		if err != nil {
			return err
		}
		tx.SetSetting(keySetSetting+witness.ID(), []byte(signed))
	}
	return nil
}

// RotateSigningKey replaces the key. Running gateways take the new one up. The old one vouches for it first,
// so that a crash at any point, or a node whose file has yet to be replaced, leaves all of it working.
func (h Home) RotateSigningKey(ctx context.Context, s *store.Store) (*signing.Key, error) {
	old, err := h.SigningKey(ctx, s)
	if err != nil {
		return nil, err
	}
	key, text, err := newKey()
	if err != nil {
		return nil, err
	}
	key.Trust(old.Public())
	err = s.Update(func(tx *store.Tx) error {
		_, err := tx.Log(evidence.Entry{Event: evidence.SigningKeyRotated, Detail: map[string]string{"retired": old.ID(), "kid": key.ID()}})
		return cmp.Or(err, publish(tx, key, key, old))
	})
	if err == nil {
		err = s.Update(func(tx *store.Tx) error { return h.keep(tx, text) })
	}
	if err == nil {
		// The change of a setting tells the gateways to read the key again.
		err = s.Update(func(tx *store.Tx) error { return publish(tx, key) })
	}
	return key, err
}
