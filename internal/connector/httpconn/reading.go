package httpconn

import (
	"cmp"
	"errors"

	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/celjson"
)

// A Reading says in CEL what a 2xx reply means. Each part is optional.
type Reading struct {
	// Record takes the record out of a reply that wraps it.
	Record string `yaml:"record" json:"record,omitzero"`
	// Applied must hold of the write's own reply, for a service that also answers 2xx when it has done nothing.
	Applied string `yaml:"applied" json:"applied,omitzero"`
	// Result makes the action's result of the record.
	Result string `yaml:"result" json:"result,omitzero"`
}

func (r Reading) check(known scope) error {
	return cmp.Or(known.withReply().check("record", r.Record, celjson.Map),
		known.withReply("record").check("applied", r.Applied, celjson.Condition),
		// A lookup's reply has another shape, so the result cannot depend on the reply.
		known.with("body", "record").check("result", r.Result, celjson.Map))
}

func (r Reading) record(reply variables) (ref.Val, error) {
	return reply.evaluate("record", cmp.Or(r.Record, "reply"))
}

// ofWrite returns the result in a write's reply. After an error the outcome is unknown.
func (r Reading) ofWrite(reply variables) (jsontext.Value, error) {
	record, err := r.record(reply)
	if err != nil {
		return nil, err
	}
	if applied, err := reply.with("record", record).holds("applied", r.Applied); !applied {
		return nil, cmp.Or(err, errors.New(`the service's reply does not meet the connector's "applied"`))
	}
	return r.result(reply, record)
}

func (r Reading) result(known variables, record ref.Val) (jsontext.Value, error) {
	if r.Result == "" {
		return celjson.Encode(record)
	}
	return known.with("record", record).object("result", r.Result)
}
