// Package otlp sends OpenTelemetry's messages over HTTP.
//
// The generated types of the requests and answers share their packages with a gRPC client, so they are left out.
// A request is a TracesData or a LogsData, which OTLP keeps the same on the wire.
package otlp

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"writ.example/writ/internal/x/post"
	"writ.example/writ/internal/x/rawjson"
)

// Protobuf is the content type of OTLP's usual encoding.
const Protobuf = "application/x-protobuf"

// Rejected is a collector's word that it has taken a request, but will never take some of its records. OTLP forbids sending those again.
type Rejected struct {
	Records int64
	Why     string
}

func (r Rejected) Error() string {
	return fmt.Sprintf("the collector has rejected %d records: %.500q", r.Records, r.Why)
}

// Send posts a request once. Its error may be a [Rejected], or one of [post.Do].
func Send(ctx context.Context, client *http.Client, address string, header http.Header, body []byte) error {
	answer, err := post.DoWith(ctx, client, address, header, body)
	if err != nil {
		return err
	}
	if rejected := rejectedIn(answer); rejected.Records > 0 {
		return rejected
	}
	return nil
}

// rejectedIn goes by what an answer holds, and not by its content type: some collectors answer protobuf with JSON, or with plain words.
func rejectedIn(answer []byte) Rejected {
	if object, err := rawjson.ParseObject(answer); err == nil {
		partial := object.Object("partialSuccess")
		count := partial.Get("rejectedSpans")
		if count == nil {
			count = partial.Get("rejectedLogRecords")
		}
		records, _ := strconv.ParseInt(strings.Trim(string(count), `"`), 10, 64) // it is a string or a number
		return Rejected{records, partial.Text("errorMessage")}
	}
	// The answers for all signals number their fields alike.
	const partialSuccess, rejectedCount, errorMessage = 1, 1, 2
	partial, _ := protowire.ConsumeBytes(field(answer, partialSuccess, protowire.BytesType))
	records, _ := protowire.ConsumeVarint(field(partial, rejectedCount, protowire.VarintType))
	why, _ := protowire.ConsumeString(field(partial, errorMessage, protowire.BytesType))
	return Rejected{int64(records), why}
}

// field returns the encoded value of one of a message's fields. It is nil if there is none, or if this is no message.
func field(message []byte, number protowire.Number, kind protowire.Type) (value []byte) {
	for len(message) > 0 {
		foundNumber, foundKind, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		}
		if foundNumber == number && foundKind == kind {
			_, _, tagLength := protowire.ConsumeTag(message)
			value = message[tagLength:length]
		}
		message = message[length:]
	}
	return value
}
