package otlp

import (
	"testing"

	traces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func TestRejectionsAreReadAsTheGeneratedTypesWriteThem(t *testing.T) {
	t.Parallel()
	want := Rejected{300, "too old"}
	response := &traces.ExportTraceServiceResponse{PartialSuccess: &traces.ExportTracePartialSuccess{RejectedSpans: want.Records, ErrorMessage: want.Why}}
	binary, _ := proto.Marshal(response)
	text, _ := protojson.Marshal(response)
	for answer, want := range map[string]Rejected{
		string(binary): want,
		string(text):   want,
		`{"partialSuccess":{"rejectedLogRecords":300,"errorMessage":"too old"}}`: want,

		"": {}, "OK": {}, "\n": {}, "{}": {}, `{"partialSuccess":{}}`: {}, string(binary[:len(binary)-1]): {},
	} {
		if got := rejectedIn([]byte(answer)); got != want {
			t.Errorf("%q is read as %v, want %v", answer, got, want)
		}
	}
}
