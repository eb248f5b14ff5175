package seal_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/seal"
)

func TestARecordOpensOnlyWithItsKeyAndInItsPlace(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "encryption.key")
	keysOf := func(text string) (*seal.Keys, error) {
		Check(t, os.WriteFile(path, []byte(text), 0o600))
		return seal.Ensure(path)
	}
	keys, err := seal.Ensure(path)
	Check(t, err)
	sealed, err := keys.Seal("the token", "alice", "notes")
	Check(t, err)
	Lacks(t, string(sealed), "the token")
	var opened string
	Fails(t, keys.Open(sealed, &opened, "alic", "enotes"), seal.ErrOtherKey.Error())
	Fails(t, keys.Open(sealed[:5], &opened, "alice", "notes"), seal.ErrOtherKey.Error())

	old, err := os.ReadFile(path)
	Check(t, err)
	next := strings.Repeat("n", 32)
	keys, err = keysOf(next + "\r\n" + string(old))
	Check(t, err)
	Check(t, keys.Open(sealed, &opened, "alice", "notes"))
	Equal(t, "what an older key has sealed", opened, "the token")
	keys, err = keysOf(next)
	Check(t, err)
	Fails(t, keys.Open(sealed, &opened, "alice", "notes"), seal.ErrOtherKey.Error())

	// Windows PowerShell's > writes UTF-16.
	sealed, err = keys.Seal("the next token")
	Check(t, err)
	keys, err = keysOf("\xff\xfe" + strings.Repeat("n\x00", 32) + "\r\x00\n\x00")
	Check(t, err)
	Check(t, keys.Open(sealed, &opened))

	for _, text := range []string{"", "hunter2", next + "\nshort"} {
		_, err = keysOf(text)
		Fails(t, err, "at least 32 characters")
	}
}
