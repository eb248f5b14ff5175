package packed

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

var entry = `{"index":8,"event":"action.concluded","at":"2027-01-02T13:53:51.160Z","tenantId":"Zürich","runId":"run_0fe6d525b95c0505089f61a301db73e2c7d3e09f","receipt":"` +
	base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"EdDSA","kid":"atWyGG1aoNueGGR4dbRgWKGLZBvqE7CTSFbHk61tfG4","typ":"writ-receipt"}`)) + `"}`

func FuzzWhatIsPackedComesBack(f *testing.F) {
	for _, seed := range []string{entry, "{}", `"` + strings.Repeat("0f", 600) + `1"`, `"` + strings.Repeat("A", 41) + `B"`, strings.Join(phrases, ""), "\x00\x06\x05\x02", "\x00\x04\x01\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := Unpack(text); len(text) > 0 && text[0] == mark {
			t.Log(err) // it is no JSON, but damaged bytes must not panic
			return
		}
		back, err := Unpack(Pack(text))
		if err != nil || !bytes.Equal(back, text) {
			t.Fatalf("%q came back as %q, %v", text, back, err)
		}
	})
}

// Stored bytes must keep their meaning, so a new phrase goes at the end and leaves this test as it is.
func TestTheStoredFormStays(t *testing.T) {
	const released = 138
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(phrases[:released], "\n")))); got != "0a0ca0103f7123215c53f433e3f849007e788f7a49ac4fb2dc6c2566113f2904" {
		t.Errorf("the phrases have changed: %s", got)
	}
	stored, _ := base64.StdEncoding.DecodeString("AIA4gwQMICegGgLRO1O1HBYOiloBwwG8cmljaI0DFA/m1SW5XAUFCJ9howHbc+LH0+CfmwYknAUgatWyGG1aoNueGGR4dbRgWKGLZBvqE7CTSFbHk61tfG6dIn0=")
	if text, err := Unpack(stored); string(text) != entry || 2*len(stored) > len(entry) {
		t.Errorf("%d stored bytes give %s, %v; the entry is packed as %s", len(stored), text, err, base64.StdEncoding.EncodeToString(Pack([]byte(entry))))
	}
}
