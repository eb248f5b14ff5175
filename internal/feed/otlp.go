package feed

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	"google.golang.org/protobuf/proto"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/version"
	"writ.example/writ/receipt"
)

// proofEvent names the record that ends a page.
const proofEvent = "log.proof"

// encodeOTLP makes a record of each line. Its body is the line's text, since only those very bytes can be verified.
func encodeOTLP(page *receipt.Page, lines [][]byte) ([]byte, error) {
	now := uint64(time.Now().UnixNano())
	records := make([]*logs.LogRecord, len(lines))
	for n, line := range lines {
		records[n] = &logs.LogRecord{
			TimeUnixNano: now, ObservedTimeUnixNano: now, SeverityNumber: logs.SeverityNumber_SEVERITY_NUMBER_INFO, SeverityText: "INFO", Body: textValue(string(line)),
		}
	}
	for n, line := range page.Entries {
		if err := describe(records[n], line); err != nil {
			return nil, fmt.Errorf("read entry %d: %w", line.Index, err)
		}
	}
	proof := records[len(records)-1]
	proof.EventName, proof.Attributes = "writ."+proofEvent, attributes("writ.event", proofEvent)
	return proto.Marshal(&logs.LogsData{ResourceLogs: []*logs.ResourceLogs{{
		Resource:  &resource.Resource{Attributes: attributes("service.name", "writ", "service.version", version.String())},
		ScopeLogs: []*logs.ScopeLogs{{Scope: &common.InstrumentationScope{Name: "writ.audit"}, LogRecords: records}},
	}}})
}

// describe gives an entry's record its time, and what people search by, under the names that spans have.
func describe(record *logs.LogRecord, line receipt.LogLine) error {
	var entry struct {
		Event  string      `json:"event"`
		At     action.Time `json:"at"`
		Tenant string      `json:"tenantId"`
		Actor  string      `json:"actor"`
		RunID  string      `json:"runId"`
		Detail any         `json:"detail"`
	}
	if err := json.Unmarshal(line.Entry, &entry); err != nil {
		return err
	}
	members, _ := entry.Detail.(map[string]any)
	detail := func(name string) string { text, _ := members[name].(string); return text }
	record.TimeUnixNano, record.EventName = uint64(entry.At.Std().UnixNano()), "writ."+entry.Event
	record.Attributes = append(
		attributes("writ.event", entry.Event, "writ.tenant", entry.Tenant, "writ.principal", entry.Actor, "writ.run_id", entry.RunID, "log.record.uid", line.Hash.String(),
			"writ.tool", detail("tool"), "writ.destination", detail("destination"), "writ.effect", detail("effect"), "writ.rule", detail("decisionId")),
		&common.KeyValue{Key: "writ.index", Value: &common.AnyValue{Value: &common.AnyValue_IntValue{IntValue: line.Index}}})
	return nil
}

// attributes takes names and values in turn, and leaves out those that are empty.
func attributes(pairs ...string) (list []*common.KeyValue) {
	for n := 0; n < len(pairs); n += 2 {
		if pairs[n+1] != "" {
			list = append(list, &common.KeyValue{Key: pairs[n], Value: textValue(pairs[n+1])})
		}
	}
	return list
}

func textValue(text string) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: text}}
}
