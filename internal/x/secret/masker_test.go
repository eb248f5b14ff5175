package secret_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/secret"
)

var token = "ghp_" + strings.Repeat("a1", 18)

func masker(t *testing.T) *secret.Masker {
	m, err := secret.Compile(secret.Rules{Tag: "t123456789", Fields: []string{"home_address"}, Patterns: []string{`\d{9}`}, Except: []string{"cookie"}})
	Check(t, err)
	return m
}

func spell(text string) string {
	return strings.NewReplacer("MASK", "[REDACTED:t123456789]", "TOKEN", token, "HELD", secret.Placeholder, "KEYLINE", strings.Repeat("QUJD", 16)).Replace(text)
}

func TestWhatIsMasked(t *testing.T) {
	m := masker(t)
	for given, want := range map[string]string{
		`{"a": "use TOKEN\nTOKEN", "n": 1.0, "b": "\u0067hp_` + token[4:] + `"}`:       `{"a": "use MASK\nMASK", "n": 1.0, "b": "MASK"}`,
		`{"DB_PASSWORD" : "a \"b\"", "token": 5, "secret": {"name": "db"}}`:            `{"DB_PASSWORD" : "MASK", "token": 5, "secret": {"name": "db"}}`,
		`{"text": "{\"apiKey\": \"x\", \"more\": \"{\\\"passwd\\\":\\\"y\\\"}\"}"}`:    `{"text": "{\"apiKey\": \"MASK\", \"more\": \"{\\\"passwd\\\":\\\"MASK\\\"}\"}"}`,
		`{"text": "+  \"password\": \"x\",\n-  \"password\": \"cut sho"}`:              `{"text": "+  \"password\": \"MASK\",\n-  \"password\": \"MASK"}`,
		`{"text": "it is hunter22", "structure": {"password": "hunter22"}}`:            `{"text": "it is MASK", "structure": {"password": "MASK"}}`,
		`{"homeAddress": {"lines": ["a"], "zip": 12, "flat": null}}`:                   `{"homeAddress": {"lines": ["MASK"], "zip": "MASK", "flat": null}}`,
		`["got \"home-address\": {\"zip\": 12} back"]`:                                 `["got \"home-address\": \"MASK\" back"]`,
		`["id 123456789", 987654321, "HELD", "MASK"]`:                                  `["id MASK", "MASK", "MASK", "MASK"]`,
		`{"111111111": 1, "222222222": 2}`:                                             `{"MASK1": 1, "MASK2": 2}`,
		`["------BEGIN EC PRIVATE KEY-----\n-KEYLINE\n------END EC PRIVATE KEY-----"]`: `["-MASK"]`,
		`["-----BEGIN PRIVATE KEY-----\nKEYLINE\nKEYLINE"]`:                            `["MASK"]`,
		`failed: {"a": "{\"secret\":\"a\\\"b\\\\\",\"homeAddress\":[\"]\"],\"c\":1}"}`: `failed: {"a": "{\"secret\":\"MASK\",\"homeAddress\":"MASK",\"c\":1}"}`,
		`not JSON: TOKEN`: `not JSON: MASK`,
	} {
		Equal(t, given, string(m.JSON([]byte(spell(given)))), spell(want))
	}
}

func TestWhatOnlyLooksLikeACredentialStays(t *testing.T) {
	m := masker(t)
	for _, text := range []string{
		`{"password": "Password", "apiKey": "API key", "token": "${GITHUB_TOKEN}", "secret": "<yours>", "passwd": "", "cookie": "oatmeal"}`,
		`{"jws": "TOKEN", "authorizationId": "a", "text": "[REDACTED]"}`,
		`["const header = \"-----BEGIN PRIVATE KEY-----\"; const footer = \"-----END PRIVATE KEY-----\""]`,
		`["task-` + strings.Repeat("a", 48) + `", "password = form[\"password\"]"]`,
	} {
		Equal(t, text, string(m.JSON([]byte(spell(text)))), spell(text))
	}
	Equal(t, "for people", m.ForPeople().Text(spell(`{"homeAddress":"123456789","a":"TOKEN"}`)), spell(`{"homeAddress":"123456789","a":"MASK"}`))
}

func TestAGatewayKnowsOnlyItsOwnMasks(t *testing.T) {
	m := masker(t)
	for text, holds := range map[string]bool{"a MASK": true, "HELD": true, `\u005bREDACTED:t123456789\u005d`: true, "[REDACTED]": false, "[REDACTED:another]": false} {
		Equal(t, text, m.MaskIn([]byte(spell(text))) != "", holds)
	}
}

func TestMaskingKeepsJSONValidAndMissesNoToken(t *testing.T) {
	m := masker(t)
	piece := rapid.SampledFrom([]string{token, " ", "\n", `"`, `\`, `"password": "`, `"home_address":`, "{", "[", "]", "}", ":", "123456789", "é", secret.Placeholder})
	Property(t, func(rt *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(rt, "pieces"), " ")
		raw, _ := json.Marshal(map[string]any{"a": text, "b": []any{map[string]string{text: text}}}, json.Deterministic(true))
		masked := m.JSON(raw)
		if !jsontext.Value(masked).IsValid() || strings.Contains(string(masked), token) || strings.Contains(string(masked), secret.Placeholder) {
			rt.Fatalf("%s gives %s", raw, masked)
		}
	})
}
