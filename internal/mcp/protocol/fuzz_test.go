package protocol_test

import (
	"bufio"
	"bytes"
	"net/http"
	"net/textproto"
	"testing"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/x/rawjson"
)

func mirrorOf(value string) protocol.Mirror {
	return protocol.MirrorArguments([]byte(`{"inputSchema":{"properties":{"v":{"x-mcp-header":"v"}}}}`), []byte(`{"v":`+value+`}`))
}

func FuzzMirroredValueSurvivesHTTP(f *testing.F) {
	for _, seed := range []string{"eu-west", " padded ", "a\r\nb: c", "=?base64?YQ==?=", "=?base64?=", "世界", "4.20e1", "-0.0", "true", "null", ""} {
		f.Add(seed, "a")
	}
	f.Fuzz(func(t *testing.T, text, other string) {
		values := []string{string(rawjson.Quote(text))}
		if rawjson.Check([]byte(text)) == nil {
			values = append(values, text)
		}
		for n, value := range values {
			sent, wire := http.Header{}, &bytes.Buffer{}
			mirrorOf(value).Set(sent)
			_ = sent.Write(wire) // it is a buffer
			wire.WriteString("\r\n")
			received, err := textproto.NewReader(bufio.NewReader(wire)).ReadMIMEHeader()
			if mismatch := mirrorOf(value).Check(http.Header(received), true, nil); err != nil || mismatch != nil {
				t.Fatalf("%s arrives as %q: %v, %v", value, received, err, mismatch)
			}
			if another := string(rawjson.Quote(other)); n == 0 && string([]rune(text)) != string([]rune(other)) &&
				mirrorOf(another).Check(http.Header(received), true, nil) == nil {
				t.Fatalf("the header of %s passes for %s", value, another)
			}
		}
	})
}

func TestHeadersAreComparedAsTheSpecificationSays(t *testing.T) {
	for _, c := range []struct {
		body, header string
		agree        bool
	}{
		{`42`, "42.0", true}, {`42.0`, "42", true}, {`42`, "42.5", false}, {`"42"`, "42.0", false}, {`42`, "0x2Ap0", false},
		{`"é"`, "=?base64?w6k=?=", true}, {`"é"`, "é", false},
	} {
		if mismatch := mirrorOf(c.body).Check(http.Header{"Mcp-Param-V": {c.header}}, true, nil); c.agree != (mismatch == nil) {
			t.Errorf("%s and the header %s: %v", c.body, c.header, mismatch)
		}
	}
	if protocol.MirrorRequest(jsonrpc.NewRequest(nil, "ping", nil)).Check(http.Header{protocol.HeaderMethod: {"=?base64?cGluZw==?="}}, true, nil) == nil {
		t.Error("an encoded method was accepted")
	}
}
