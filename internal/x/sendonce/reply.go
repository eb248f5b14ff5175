package sendonce

import (
	"errors"
	"fmt"
	"io"
	"net/http"
)

// ErrTooLarge marks a reply that is over its reader's limit.
var ErrTooLarge = errors.New("the reply is over the limit")

// ReadReply reads a response's whole body, or fails: a part never passes for the whole. The limit is in bytes, and whole MiB.
func ReadReply(response *http.Response, limit int64) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return nil, fmt.Errorf("the reply was cut short: %w", err)
	}
	if int64(len(body)) > limit {
		return nil, fmt.Errorf("%w of %d MiB", ErrTooLarge, limit>>20)
	}
	return body, nil
}
