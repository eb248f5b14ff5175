package httpconn_test

import (
	"io"
	"mime/multipart"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

func TestABodyIsSentInItsContentType(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	for _, c := range []struct{ settings, args, want string }{
		{"body: [b, a, c]", `{"a":1.50,"id":1,"b":12345678901234567890123}`, `{"a":1.50,"b":12345678901234567890123}`},
		{"body: []", `{"a":1}`, `{}`},
		{"body: args.all", `{"all":[{"op":"add"}]}`, `[{"op":"add"}]`},
		{"content_type: application/x-www-form-urlencoded", `{"a":"x&y=z","b":[1,2],"c":{"d":[{"e":true}]},"f":null}`, "a=x%26y%3Dz&b=1&b=2&c%5Bd%5D%5B0%5D%5Be%5D=true"},
		{"content_type: text/plain", `{"text":"é\nb"}`, "é\nb"},
		{"content_type: image/png", `{"base64":"iVBO/w=="}`, "\x89PN\xff"},
	} {
		s.with(t, c.settings).write(c.args)
		_, request := s.last()
		Equal(t, "the request", request, "POST /things "+c.want)
	}
}

func TestAnUploadKeepsItsPartsApart(t *testing.T) {
	t.Parallel()
	s := newScript(t)
	f := s.with(t, "content_type: multipart/form-data")
	f.write(`{"title":"a\r\n--b","file":{"filename":"q\"; name=\"other","base64":"AP8="},"empty":{"filename":"e","text":""}}`)
	_, request := s.last()
	body := strings.TrimPrefix(request, "POST /things ")
	boundary, _, _ := strings.Cut(body[2:], "\r\n")
	var seen []string
	for parts := multipart.NewReader(strings.NewReader(body+"\r\n"), boundary); ; {
		part, err := parts.NextPart()
		if err != nil {
			break
		}
		content, _ := io.ReadAll(part)
		seen = append(seen, part.FormName()+"|"+part.FileName()+"|"+string(content))
	}
	Equal(t, "the parts", strings.Join(seen, " "), "title||a\r\n--b file|q\"; name=\"other|\x00\xff empty|e|")

	for args, want := range map[string]string{
		`{"file":{"filename":"a"}}`:                     "args.file: must give its content",
		`{"file":{"filename":"a","base64":"?"}}`:        "args.file.base64",
		`{"file":{"filename":"a\r\nX: y","text":"ab"}}`: "control character",
	} {
		_, err := f.tryPlan(args)
		Fails(t, err, want)
	}
}

func TestNoFormOfBodyCarriesAnothersMarker(t *testing.T) {
	t.Parallel()
	_, err := newScript(t).with(t, "content_type: application/x-www-form-urlencoded", "marker: {field: meta.ref}").tryPlan(`{"meta[ref]":"x"}`)
	Fails(t, err, "is the marker")
}
