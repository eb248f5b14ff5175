// Package secret takes the gateway's own credentials out of what other systems send back.
package secret

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/toolset"
)

// Shorter values are left alone: other text, such as an id, may hold them by chance.
const (
	minLength      = 8
	minTokenLength = 16
)

var (
	credentialName = regexp.MustCompile(`(?i)token|secret|passw|credential|authorization|cookie|signature|(api|access|private|license)[-_]?key|-key$|[-_](auth|pat|pass|pwd)$`)
	// A key may also be a project's short name, and a path an ordinary one. These count if their value looks random.
	doubtfulName = regexp.MustCompile(`(?i)key|auth|session`)
	webhookName  = regexp.MustCompile(`(?i)hook`)
)

func looksRandom(value string) bool {
	return len(value) >= minTokenLength && strings.ContainsAny(value, "0123456789") && strings.ContainsFunc(value, unicode.IsLetter) && !strings.ContainsAny(value, " /")
}

// A Set is the credentials of one connector or server. The zero value and nil are empty.
type Set struct{ values []string }

// Add notes what is secret in a header, variable or argument: all of it if its name
// says so, and of a URL the password, and the parts of its path and query that are tokens.
func (s *Set) Add(name, value string) {
	u, err := url.Parse(value)
	if err != nil || u.Host == "" {
		if credentialName.MatchString(name) || doubtfulName.MatchString(name) && looksRandom(value) {
			// The token of "Bearer token" may come back alone.
			s.add(minLength, value, value[strings.LastIndexByte(value, ' ')+1:])
		}
		return
	}
	if password, _ := u.User.Password(); password != "" {
		s.add(minLength, password)
		s.add(0, u.User.String()+"@")
	}
	if webhookName.MatchString(name) {
		s.add(minTokenLength, strings.Trim(u.EscapedPath(), "/"))
	}
	s.add(minTokenLength, slices.DeleteFunc(strings.Split(u.EscapedPath(), "/"), func(segment string) bool { return !looksRandom(segment) })...)
	for parameter := range strings.SplitSeq(u.RawQuery, "&") {
		// An error quotes the URL as it is written, and a service sends back what it has decoded.
		name, written, _ := strings.Cut(parameter, "=")
		decoded, _ := url.QueryUnescape(written) // what cannot be decoded is known as written
		s.Add(name, written)
		s.Add(name, decoded)
	}
}

// AddArguments is Add for a command line, where a value is named by the flag before it.
func (s *Set) AddArguments(args []string) {
	flag := ""
	for _, arg := range args {
		if name, value, joined := strings.Cut(arg, "="); joined && !strings.Contains(name, "://") {
			s.Add(name, value)
		} else if !strings.HasPrefix(arg, "-") {
			s.Add(flag, arg)
		}
		if flag = ""; strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = arg
		}
	}
}

func (s *Set) add(shortest int, secrets ...string) {
	for _, secret := range secrets {
		if len(secret) >= shortest && !slices.Contains(s.values, secret) {
			s.values = append(s.values, secret)
		}
	}
	slices.SortFunc(s.values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Scrub takes the secrets out of text.
func (s *Set) Scrub(text string) string {
	if s == nil {
		return text
	}
	for _, secret := range s.values {
		// Text often holds JSON, in which a secret may be escaped.
		inJSON := string(escaped(secret))
		for _, spelling := range slices.Compact([]string{secret, inJSON, strings.ReplaceAll(inJSON, "/", `\/`)}) {
			text = strings.ReplaceAll(text, spelling, toolset.Redacted)
		}
	}
	return text
}

// ScrubError returns err, or if its text holds a secret, just that text without it.
func (s *Set) ScrubError(err error) error {
	if err == nil {
		return nil
	}
	if text := s.Scrub(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// ScrubJSON takes the secrets out of JSON's strings, however they are escaped.
// If there are none it returns raw itself. What is not JSON is scrubbed as text.
func (s *Set) ScrubJSON(raw []byte) []byte {
	if s == nil || !s.mayHold(raw) {
		return raw
	}
	var out []byte
	copied := 0
	for dec := jsontext.NewDecoder(bytes.NewBuffer(raw), lenient); ; {
		var err error
		if dec.PeekKind() != '"' {
			if _, err = dec.ReadToken(); errors.Is(err, io.EOF) {
				return append(out, raw[copied:]...)
			}
		} else if literal, readErr := dec.ReadValue(); readErr != nil {
			err = readErr
		} else {
			text, _ := jsontext.AppendUnquote(nil, literal) // invalid UTF-8 is replaced
			if scrubbed := s.Scrub(string(text)); scrubbed != string(text) {
				end := int(dec.InputOffset())
				out, copied = append(append(out, raw[copied:end-len(literal)]...), rawjson.Quote(scrubbed)...), end
			}
		}
		if err != nil {
			return []byte(s.Scrub(string(out) + string(raw[copied:])))
		}
	}
}

// mayHold is the quick test. Only these escapes can spell a secret in another way.
func (s *Set) mayHold(raw []byte) bool {
	return len(s.values) > 0 && (bytes.Contains(raw, []byte(`\u`)) || bytes.Contains(raw, []byte(`\/`)) ||
		slices.ContainsFunc(s.values, func(secret string) bool {
			return bytes.Contains(raw, []byte(secret)) || strings.ContainsAny(secret, "\"\\\n\r\t\b\f")
		}))
}

func escaped(secret string) []byte {
	quoted := rawjson.Quote(secret)
	return quoted[1 : len(quoted)-1]
}
