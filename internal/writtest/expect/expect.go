// Package expect has the assertions of Writ's tests. They are apart from the fixture, so that
// a test that needs no gateway does not have to link one.
package expect

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 30 * time.Second

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %.2000s, want %.2000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Contains fails the test unless text holds every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in: %.3000s", part, text)
		}
	}
}

// Lacks fails the test if text holds any part.
func Lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("want no %q in: %.3000s", part, text)
		}
	}
}

// Fails ends the test unless err holds every part.
func Fails(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	Contains(t, err.Error(), parts...)
}

// Eventually waits for a condition. Some take a message of 64 MiB, which the race detector slows to half a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(4 * Patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func init() { _ = flag.Set("rapid.seed", "1") } // the command line can still choose another

// Property checks a property on the same inputs in every run.
func Property(t *testing.T, holds func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, holds)
}

// Missing skips a test whose outside part is not installed. With WRIT_TEST_NO_SKIP=1 it fails it.
func Missing(t testing.TB, howToInstall string) {
	t.Helper()
	if os.Getenv("WRIT_TEST_NO_SKIP") == "1" {
		t.Fatal(howToInstall)
	}
	t.Skip(howToInstall) //nolint:forbidigo // the one place that may skip
}

// A Buffer is a [bytes.Buffer] that is safe for concurrent use.
type Buffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
