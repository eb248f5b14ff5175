package httpconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/celjson"
	"writ.example/writ/internal/x/invalid"
)

// A Lookup describes the GET that finds a write whose reply was lost.
type Lookup struct {
	Path  string            `yaml:"path" json:"lookupPath,omitzero"`
	Query map[string]string `yaml:"query" json:"lookupQuery,omitempty"`
	// Gone turns the answers round, for a write that removes something.
	Gone bool `yaml:"gone" json:"gone,omitzero"`
	// Hits, for a search, lists the records in the reply that are this write's.
	Hits string `yaml:"hits" json:"hits,omitzero"`
	// Applied must hold of the record, for a write that changes one which was there before.
	Applied string `yaml:"applied" json:"lookupApplied,omitzero"`
	// Absent must hold as well, before a 2xx reply without the write counts as its absence.
	Absent string `yaml:"absent" json:"absent,omitzero"`
}

const searchRule = "needs hits or applied, since a search answers 2xx even if it finds nothing"

func (l *Lookup) check(known scope) error {
	if l == nil {
		return nil
	}
	if err := checkAddress(l.Path, l.Query, known); err != nil {
		return err
	}
	_, inPath, _ := strings.Cut(l.Path, "?")
	switch judged := l.Hits != "" || l.Applied != ""; {
	case !judged && len(l.Query) > 0:
		return invalid.Errorf("query", searchRule)
	case !judged && strings.Contains(inPath, "{marker}"):
		return invalid.Errorf("path", searchRule)
	case !judged && l.Absent != "":
		return invalid.Errorf("absent", "needs hits or applied")
	case !judged && !l.Gone && !placeholder.MatchString(l.Path):
		return invalid.Errorf("path", "needs a placeholder such as {runId}, to tell this write from any other")
	}
	return cmp.Or(known.withReply().check("hits", l.Hits, celjson.List),
		known.withReply("record").check("applied", l.Applied, celjson.Condition),
		known.withReply("record").check("absent", l.Absent, celjson.Condition))
}

// Lookup implements [connector.Connector].
func (c *Connector) Lookup(ctx context.Context, a *action.Action) (jsontext.Value, error) {
	t, err := c.reachable(a)
	if err != nil {
		return nil, err
	}
	known := t.values(a).variables()
	record, err := c.find(ctx, &t, t.Lookup, t.Reading, known)
	switch absent := errors.Is(err, connector.ErrAbsent); {
	case t.Lookup.Gone && absent:
		return jsontext.Value("{}"), nil
	case t.Lookup.Gone && err == nil:
		return nil, connector.ErrAbsent
	case err != nil:
		return nil, c.secrets.ScrubError(err)
	}
	result, err := t.Reading.result(known, record)
	return c.secrets.ScrubJSON(result), c.secrets.ScrubError(err)
}

// errRemoved proves nothing about a write: the record may have had it first.
var errRemoved = errors.New("the record is not there")

// find returns the one record that l looks for, or [connector.ErrAbsent]. It leaves it to the caller to turn that round.
func (c *Connector) find(ctx context.Context, t *target, l Lookup, reading Reading, known variables) (ref.Val, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.Base+l.Path, nil)
	if err != nil {
		return nil, errors.New("the lookup's URL is not valid")
	}
	request.Header = c.header.Clone()
	request.Header.Set("Cache-Control", "no-cache")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	status := response.StatusCode
	// A search that answers 404 has not searched.
	missing := l.Hits == "" && (status == http.StatusNotFound || status == http.StatusGone)
	switch {
	case missing && (l.Gone || status == http.StatusNotFound && l.Applied == ""):
		return nil, connector.ErrAbsent
	case missing:
		return nil, fmt.Errorf("%w: %s", errRemoved, c.describe(t, response))
	// 202 says that the service is still at work.
	case status/100 != 2 || status == http.StatusAccepted:
		return nil, errors.New(c.describe(t, response))
	}
	body, err := c.readBody(t, response)
	if err != nil {
		return nil, err
	}
	// An expression would judge the stand-in, and not what the service said.
	if string(body) == omitted && (l.Hits != "" || l.Applied != "") {
		return nil, errors.New(pastLimits)
	}
	return l.choose(reading, known.withReply(body, response.Header), response.Header)
}

var nextPage = regexp.MustCompile(`(?i)rel="?next\b`)

// choose finds the record in a 2xx reply.
func (l Lookup) choose(reading Reading, reply variables, header http.Header) (record ref.Val, err error) {
	if l.Hits == "" {
		record, err = reading.record(reply)
	} else if record, err = l.onlyHit(reply); err == nil && record == nil && nextPage.MatchString(strings.Join(header.Values("Link"), ",")) {
		err = errors.New("the write is not on the first page of the search, and there are more")
	}
	if err != nil {
		return nil, err
	}
	if l.Hits == "" && l.Applied == "" && isNothing(record) {
		return nil, errors.New(`the lookup gave null or an empty list; set its "hits" or "applied" to say what that means`)
	}
	if record != nil {
		reply = reply.with("record", record)
		if applied, err := reply.holds("lookup.applied", l.Applied); applied || err != nil {
			return record, err
		}
	}
	if absent, err := reply.holds("lookup.absent", l.Absent); !absent {
		return nil, cmp.Or(err, errors.New("the lookup shows neither that the write was applied nor that it is absent"))
	}
	return nil, connector.ErrAbsent
}

// isNothing recognises how some services say, with a 200, that there is no such record.
func isNothing(record ref.Val) bool {
	list, isList := record.(traits.Lister)
	return record == types.NullValue || isList && list.Size() == types.IntZero
}

// onlyHit returns nil if there is none.
func (l Lookup) onlyHit(reply variables) (ref.Val, error) {
	value, err := reply.evaluate("lookup.hits", l.Hits)
	if err != nil {
		return nil, err
	}
	hits, isList := value.(traits.Lister)
	if !isList {
		return nil, failed("lookup.hits", errors.New("it gives no list"))
	}
	switch n := hits.Size(); n {
	case types.IntZero:
		return nil, nil
	case types.IntOne:
		return hits.Get(types.IntZero), nil
	default:
		return nil, fmt.Errorf("%v records look like this write", n)
	}
}
