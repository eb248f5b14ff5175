package secret_test

import (
	stdjson "encoding/json"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"writ.example/writ/internal/x/secret"
)

// canary is in every secret, and no encoding changes it.
const canary = "Zq7Xk9Vw"

func FuzzNoSpellingOfASecretIsLeft(f *testing.F) {
	for _, seed := range []string{"", "/a+b=", `"\`, "\b", "<é>", ";%"} {
		f.Add(seed, "other text")
	}
	f.Fuzz(func(t *testing.T, rest, around string) {
		if !utf8.ValidString(rest) || strings.Contains(around+rest, canary) {
			return
		}
		token := "x" + canary + rest
		address := "https://example.com/mcp?api_key=" + url.QueryEscape(token)
		var s secret.Set
		s.Add("url", address)
		echo, _ := stdjson.Marshal(map[string]string{"error": around + token + around})
		slashed := strings.ReplaceAll(string(echo), "/", `\/`)
		for _, text := range []string{s.Scrub(around + address), string(s.ScrubJSON([]byte("[" + slashed + `,"cut sh`)))} {
			if strings.Contains(text, canary) {
				t.Fatalf("the secret is in %s", text)
			}
		}
		for _, reply := range []string{string(echo), slashed} {
			if got := s.ScrubJSON([]byte(reply)); !stdjson.Valid(got) || strings.Contains(string(got), canary) {
				t.Fatalf("%s became %s", reply, got)
			}
		}
		if clean, _ := stdjson.Marshal(around); !strings.Contains(rest, " ") && string(s.ScrubJSON(clean)) != string(clean) {
			t.Fatalf("%s has no secret, and was changed", clean)
		}
	})
}
