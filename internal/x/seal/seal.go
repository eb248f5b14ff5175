// Package seal encrypts small secrets at rest, under keys that are kept in a file.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"writ.example/writ/internal/x/atomicfile"
	"writ.example/writ/internal/x/textfile"
)

// shortestKey keeps a password from being taken for a key.
const shortestKey = 32

// format is the first byte of all that is sealed. No JSON begins with it.
const format = 1

// ErrOtherKey means that a record was sealed under none of the keys, was sealed for another place, or has been changed.
var ErrOtherKey = errors.New("it was encrypted with another key")

// Keys are those of one file, a line each. The first seals and all of them open, so that a key can be replaced.
type Keys struct{ ciphers []cipher.AEAD }

// Read returns the keys in a file.
func Read(path string) (*Keys, error) {
	text, err := os.ReadFile(path)
	if err == nil {
		text, err = textfile.Decode(path, text)
	}
	if err != nil {
		return nil, fmt.Errorf("read the encryption key: %w", err)
	}
	keys := &Keys{}
	for line := range strings.FieldsSeq(string(text)) {
		if len(line) < shortestKey {
			keys.ciphers = nil
			break
		}
		aead, err := cipherOf(line)
		if err != nil {
			return nil, err
		}
		keys.ciphers = append(keys.ciphers, aead)
	}
	if keys.ciphers == nil {
		return nil, fmt.Errorf("each line of %s must be a key of at least %d characters, without spaces; `openssl rand -base64 32` makes one", path, shortestKey)
	}
	return keys, nil
}

func cipherOf(line string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(line), nil, "writ encryption at rest", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Ensure is [Read], but first makes a file that is missing. Of processes that come together, one makes it.
func Ensure(path string) (*Keys, error) {
	if keys, err := Read(path); !errors.Is(err, fs.ErrNotExist) {
		return keys, err
	}
	lock := flock.New(path+".lock", flock.SetPermissions(0o600))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := atomicfile.Write(path, []byte(rand.Text()+rand.Text()+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	return Read(path)
}

// Seal encrypts a value as JSON. place names where it will be kept, so that it opens nowhere else.
func (k *Keys) Seal(value any, place ...string) ([]byte, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return k.ciphers[0].Seal([]byte{format}, nil, plain, fmt.Appendf(nil, "%q", place)), nil
}

// Open decrypts what Seal has made for the same place.
func (k *Keys) Open(sealed []byte, into any, place ...string) error {
	if !IsSealed(sealed) {
		return ErrOtherKey
	}
	for _, aead := range k.ciphers {
		if plain, err := aead.Open(nil, nil, sealed[1:], fmt.Appendf(nil, "%q", place)); err == nil {
			return json.Unmarshal(plain, into)
		}
	}
	return ErrOtherKey
}

// IsSealed tells a sealed record from plain JSON.
func IsSealed(record []byte) bool { return len(record) > 0 && record[0] == format }
