package toolset

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/rawjson"
)

// MaxErrorBytes bounds the text of a failed result.
const MaxErrorBytes = 4000

func failure(text string) Result {
	return Result{Text: clip.Text(RedactText(text), MaxErrorBytes), IsError: true}
}

// limited reports whether one of Writ's limits has turned the request away, so that nothing was done.
func (r Response) limited() bool {
	if r.Status != http.StatusTooManyRequests && r.Status != http.StatusServiceUnavailable {
		return false
	}
	body, _ := rawjson.ParseObject(r.Body) // what is not JSON has no known fields
	switch cmp.Or(body.Object("error").Text("code"), body.Text("code")) {
	case "RATE_LIMITED", "TOO_MANY_IN_FLIGHT", "TOO_MANY_WAITING", "GATEWAY_BUSY":
		return true
	}
	return false
}

// comeBackLater ends the failure of a request that was limited.
const comeBackLater = "Wait, and then repeat the call unchanged; if this goes on, tell the user."

// describeProblem words a gateway's refusal as "CODE: message". Only known
// fields are used, so a proxy's error page or a stack trace never reaches the model.
func describeProblem(response Response) string {
	redacted, _ := Redact(response.Body) // what is not JSON has no known fields
	body, _ := rawjson.ParseObject(redacted)
	if body.Text("code") != "" && body.Get("error") == nil {
		return describeDetails(body, response.Status)
	}
	problem := body.Object("error")

	code := cmp.Or(problem.Text("code"), "GATEWAY_ERROR")
	message := cmp.Or(problem.Text("message"), body.Text("error"), http.StatusText(response.Status))
	parts := []string{fmt.Sprintf("%s: %s (HTTP %d)", clip.Text(code, 100), clip.Text(message, 3000), response.Status)}
	if runID := body.Object("action").Text("runId"); runID != "" {
		parts = append(parts, "runId: "+clip.Text(runID, 256))
	}
	// Praetor sends some refusals with details and no message.
	if details := problem.Get("details"); details != nil && problem.Text("message") == "" {
		parts = append(parts, "details: "+string(details))
	}
	return strings.Join(parts, "\n")
}

// askTheUser ends a failure that other arguments cannot mend.
const askTheUser = "Do not try again with other arguments; tell the user."

// describeDetails words an RFC 9457 problem. The text of a server's own fault is dropped: it may quote anything.
func describeDetails(problem rawjson.Object, status int) string {
	message := http.StatusText(status)
	if status < http.StatusInternalServerError {
		message = cmp.Or(problem.Text("detail"), problem.Text("title"), message)
	}
	parts := []string{fmt.Sprintf("%s: %s (HTTP %d)", clip.Text(problem.Text("code"), 100), clip.Text(message, 3000), status)}
	if id := problem.Text("requestId"); id != "" {
		parts = append(parts, "requestId: "+clip.Text(id, 64))
	}
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		parts = append(parts, askTheUser)
	}
	return strings.Join(parts, "\n")
}
