// Package feed pushes the log to collectors, in order and at least once. The log is its only queue:
// all that it stores of a collector is how far that has got.
package feed

import (
	"bytes"
	"context"
	"net/http"

	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/otlp"
	"writ.example/writ/internal/x/post"
	"writ.example/writ/internal/x/sendonce"
	"writ.example/writ/internal/x/weburl"
	"writ.example/writ/receipt"
)

// A Collector is one entry of feeds in writ.yaml.
type Collector struct {
	// Format is otlp, ndjson or json.
	Format         string            `yaml:"format"`
	URL            string            `yaml:"url"`
	Headers        map[string]string `yaml:"headers"`
	AllowPlainHTTP bool              `yaml:"allow_plain_http"`
	// Tenant keeps the feed to one tenant's entries.
	Tenant string `yaml:"tenant"`
	// After, if set, is the index up to which entries are passed over.
	After *int64 `yaml:"after"`

	header http.Header
	format format
}

// Collectors are by name.
type Collectors map[string]*Collector

// A format says how a page is sent.
type format struct {
	contentType string
	encode      func(page *receipt.Page, lines [][]byte) ([]byte, error)
}

const otlpFormat = "otlp"

var formats = map[string]format{
	otlpFormat: {otlp.Protobuf, encodeOTLP},
	"ndjson": {"application/x-ndjson", func(_ *receipt.Page, lines [][]byte) ([]byte, error) {
		return append(bytes.Join(lines, []byte("\n")), '\n'), nil
	}},
	"json": {"application/json", func(_ *receipt.Page, lines [][]byte) ([]byte, error) {
		return append(append([]byte("["), bytes.Join(lines, []byte(","))...), "]\n"...), nil
	}},
}

// Prepare checks the settings. A collector is of no use before.
func (c *Collector) Prepare() error {
	if c == nil || formats[c.Format].encode == nil {
		return invalid.Errorf("format", "must be otlp, ndjson or json")
	}
	c.format = formats[c.Format]
	address, badURL := weburl.Service(c.URL, c.AllowPlainHTTP)
	if badURL == nil {
		if c.Format == otlpFormat && (address.Path == "" || address.Path == "/") {
			address.Path = "/v1/logs"
		}
		c.URL = address.String()
	}
	var badHeaders, badTenant, badAfter error
	if c.header, badHeaders = sendonce.Header(c.Headers); badHeaders == nil && c.header.Get("Content-Type") == "" {
		c.header.Set("Content-Type", c.format.contentType)
	}
	if c.Tenant != "" {
		badTenant = identity.CheckTenant(c.Tenant)
	}
	if c.After != nil && *c.After < receipt.BeforeFirst {
		badAfter = invalid.Errorf("after", "must be the index of an entry")
	}
	return invalid.Join(invalid.Under(connector.AdvisePlainHTTP(badURL), "url"), invalid.Under(badHeaders, "headers"), invalid.Under(badTenant, "tenant"), badAfter)
}

// start returns the cursor of a collector that has been given nothing.
func (c *Collector) start() int64 {
	if c.After == nil {
		return receipt.BeforeFirst
	}
	return *c.After
}

// send returns nil once the collector has taken the page. It may return an [otlp.Rejected].
func (c *Collector) send(ctx context.Context, page *receipt.Page) error {
	lines, err := page.Lines()
	if err != nil {
		return err
	}
	body, err := c.format.encode(page, lines)
	if err != nil {
		return err
	}
	if c.Format == otlpFormat {
		return otlp.Send(ctx, post.Client, c.URL, c.header.Clone(), body)
	}
	_, err = post.Do(ctx, c.URL, c.header.Clone(), body)
	return err
}
