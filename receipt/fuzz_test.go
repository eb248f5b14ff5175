package receipt_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	stdjson "encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/receipt"
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// spliced damages a sound document. Each process signs its own, so the fuzzer gives an edit and not a text.
func spliced(sound string, at uint16, cut uint8, with string) string {
	start := int(at) % (len(sound) + 1)
	return sound[:start] + with + sound[min(start+int(cut), len(sound)):]
}

func FuzzDamagedReceiptSaysNothingElse(f *testing.F) {
	key := sure(signing.Parse(sure(signing.Generate())))
	jws := sure(key.Sign(receipt.Type, receipt.Receipt{Version: receipt.Version, RunID: "run_1", State: "FAILED"}))
	want := sure(receipt.Verify(jws, key.Public()))
	sound := fmt.Sprintf(`{"jws":%q,"receipt":%s}`, jws, sure(key.Public().Open(jws, receipt.Type)))
	f.Add(uint16(0), uint8(0), " ")
	f.Add(uint16(200), uint8(1), "A")
	f.Add(uint16(len(sound)-2), uint8(0), `,"state":"SUCCEEDED"`)
	f.Fuzz(func(t *testing.T, at uint16, cut uint8, with string) {
		var evidence receipt.Evidence
		if stdjson.Unmarshal([]byte(spliced(sound, at, cut, with)), &evidence) != nil {
			return
		}
		if got, err := evidence.Verify(key.Public()); err == nil {
			var shown receipt.Receipt
			if err := stdjson.Unmarshal(evidence.Receipt, &shown); err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(&shown, want) {
				t.Fatalf("%s passed as %+v, %v", evidence.Receipt, got, err)
			}
		}
	})
}

func FuzzDamagedLogHoldsNoOtherEntries(f *testing.F) {
	key := sure(signing.Parse(sure(signing.Generate())))
	var tree receipt.Tree
	var entries []string
	var lines strings.Builder
	for n := range 3 {
		entries = append(entries, fmt.Sprintf(`{"index":%d,"kind":"k"}`, n))
		fmt.Fprintf(&lines, `{"index":%d,"hash":%q,"entry":%s}`+"\n", n, tree.Append([]byte(entries[n]))[0], entries[n])
	}
	sound := string(sure(stdjson.Marshal(receipt.LogHeader{Checkpoint: sure(key.SignCheckpoint(&tree))}))) + "\n" + lines.String()
	sure(receipt.VerifyLog(strings.NewReader(sound), key.Public()))
	f.Add(uint16(len(sound)), uint8(0), "\r\n")
	f.Add(uint16(len(sound)), uint8(0), `{"index":3,`)
	f.Add(uint16(len(sound)-2), uint8(0), `,"Entry":{}`)
	f.Fuzz(func(t *testing.T, at uint16, cut uint8, with string) {
		damaged := spliced(sound, at, cut, with)
		if _, err := receipt.VerifyLog(strings.NewReader(damaged), key.Public()); err != nil {
			return
		}
		var got []string
		for dec := stdjson.NewDecoder(strings.NewReader(damaged)); dec.More(); {
			var line struct{ Entry stdjson.RawMessage }
			if err := dec.Decode(&line); err != nil {
				t.Fatalf("%v in %s", err, damaged)
			} else if line.Entry != nil {
				got = append(got, string(line.Entry))
			}
		}
		if !slices.Equal(got, entries) {
			t.Fatalf("another reader finds %q", got)
		}
	})
}

func FuzzDamagedAssertionSignsNothingElse(f *testing.F) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public, challenge := sure(x509.MarshalPKIXPublicKey(key.Public())), receipt.Statement{RunID: "run_1"}.Challenge()
	var want receipt.Assertion
	want.Response.ClientData = fmt.Appendf(nil, `{"type":"webauthn.get","challenge":"%s","origin":"https://example.com"}`, receipt.Base64URL(challenge))
	site, client := sha256.Sum256([]byte("example.com")), sha256.Sum256(want.Response.ClientData)
	want.Response.AuthenticatorData = append(site[:], 0x05, 0, 0, 0, 1)
	want.Response.Signature = ed25519.Sign(key, slices.Concat(want.Response.AuthenticatorData, client[:]))
	if err := sure(receipt.ParseAssertion(want.String())).Verify(public, challenge); err != nil {
		f.Fatal(err)
	}
	f.Add(uint16(1), uint8(0), `"Origin":"https://other.example",`)
	f.Add(uint16(220), uint8(8), "")
	f.Fuzz(func(t *testing.T, at uint16, cut uint8, with string) {
		got, err := receipt.ParseAssertion(spliced(want.String(), at, cut, with))
		if err == nil && got.Verify(public, challenge) == nil && (!reflect.DeepEqual(got.Response, want.Response) || got.Site() != "example.com") {
			t.Fatalf("%s passed", got)
		}
	})
}

func TestEndlessLineOfALogIsRefused(t *testing.T) {
	_, err := receipt.VerifyLog(io.MultiReader(strings.NewReader(`{"checkpoint":"`), bytes.NewReader(bytes.Repeat([]byte("a"), 65<<20))), nil)
	if err == nil || !strings.Contains(err.Error(), "over the limit of 64 MiB") {
		t.Fatalf("got %v", err)
	}
}
