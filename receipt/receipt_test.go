package receipt_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"writ.example/writ/internal/evidence/signing"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func TestDigest(t *testing.T) {
	for value, canonical := range map[string]string{
		`{"b": 1.0, "a": [1e2, -0, 0.10]}`:         `{"a":[100,0,0.1],"b":1}`,
		`9007199254740993`:                         `9007199254740993`,
		`"\u003c\u00e9\u2028\/"`:                   "\"<é\u2028/\"",
		`{"\ufb33":1,"\ud83d\ude00":2,"\u0080":3}`: "{\"\u0080\":3,\"😀\":2,\"\ufb33\":1}",
		``: `null`,
	} {
		digest, err := receipt.Digest([]byte(value))
		Check(t, err)
		Equal(t, "the digest of "+value, digest, fmt.Sprintf("%x", sha256.Sum256([]byte(canonical))))
	}
	_, err := receipt.Digest([]byte(`{"a":1,"a":2}`))
	Fails(t, err, "duplicate")
}

func TestVerifyRefusesAllButAReceipt(t *testing.T) {
	text, err := signing.Generate()
	Check(t, err)
	key, err := signing.Parse(text)
	Check(t, err)
	text, err = signing.Generate()
	Check(t, err)
	other, err := signing.Parse(text)
	Check(t, err)
	sign := func(key *signing.Key, typ, version string) string {
		jws, err := key.Sign(typ, receipt.Receipt{Version: version, RunID: "run_1"})
		Check(t, err)
		return jws
	}
	good := sign(key, receipt.Type, receipt.Version)
	verified, err := receipt.Verify(good, key.Public())
	Check(t, err)
	Equal(t, "the run", verified.RunID, "run_1")

	parts := strings.Split(good, ".")
	encode := base64.RawURLEncoding.EncodeToString
	for jws, want := range map[string]string{
		sign(other, receipt.Type, receipt.Version):              "not in the key set",
		sign(key, "at+jwt", receipt.Version):                    "not as a writ-receipt",
		sign(key, receipt.Type, "writ.receipt/v9"):              "format",
		parts[0] + "." + encode([]byte("{}")) + "." + parts[2]:  "does not match",
		encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".": "not a compact EdDSA JWS",
		"": "not a compact EdDSA JWS",
	} {
		_, err := receipt.Verify(jws, key.Public())
		Fails(t, err, want)
	}
}

// root is RFC 6962's definition, written out.
func root(entries [][]byte) tlog.Hash {
	if len(entries) == 1 {
		return sha256.Sum256(append([]byte{0}, entries[0]...))
	}
	split := 1
	for split*2 < len(entries) {
		split *= 2
	}
	left, right := root(entries[:split]), root(entries[split:])
	return sha256.Sum256(append(append([]byte{1}, left[:]...), right[:]...))
}

func TestTreeIsRFC6962(t *testing.T) {
	var tree receipt.Tree
	var entries [][]byte
	for n := range 130 {
		entries = append(entries, fmt.Append(nil, n))
		tree.Append(entries[n])
		Equal(t, fmt.Sprint("the root of ", n+1), tree.Root(), root(entries))
	}
}
