package sse_test

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"writ.example/writ/internal/mcp/sse"
)

// byTheStandard follows HTML's steps for interpreting an event stream, on the whole of one.
func byTheStandard(stream string) (messages []string, lastID string) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, "\uFEFF")), "\n")
	fields := map[string]string{}
	for _, line := range lines[:len(lines)-1] {
		name, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "":
			if data := strings.TrimSpace(fields["data"]); data != "" && (fields["event"] == "" || fields["event"] == "message") {
				messages = append(messages, data)
			}
			lastID, fields["data"], fields["event"] = fields["id"], "", ""
		case name == "data":
			fields[name] += value + "\n"
		case name != "id" || !strings.Contains(value, "\x00"):
			fields[name] = value
		}
	}
	return messages, lastID
}

func FuzzStreamIsReadByTheStandard(f *testing.F) {
	for _, seed := range []string{
		"id: 1\nevent: message\ndata: {\ndata:}\n\n:\n\ndata: cut", "\uFEFFdata: 1\r\n\r\n", "data: 1\r\rdata: 2\r\r", "event: ping\ndata: 1\n\ndata: 2\n\n", "id: 1\n\nid: \x00\n\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		want, wantID := byTheStandard(stream)
		for _, source := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var got []string
			var cursor sse.Cursor
			err := sse.Read(source, len(stream)+2, &cursor, func(data []byte) bool { got = append(got, string(data)); return true })
			if err != nil || !slices.Equal(got, want) || cursor.LastID != wantID {
				t.Fatalf("got %q up to %q, %v; want %q up to %q", got, cursor.LastID, err, want, wantID)
			}
		}
	})
}
