package simulation_test

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/jsonrpc"
	. "writ.example/writ/internal/writtest/expect"
)

const mark = "was not run again"

var (
	writeNumber = regexp.MustCompile(`write#(\d+)`)
	leadingCode = regexp.MustCompile(`^[A-Z_]+`)
)

// kindOf names an answer: by its code, or as a result.
func kindOf(answer string) string {
	switch text := Field(answer, "content.0.text"); {
	case answer == "":
		return ""
	case leadingCode.MatchString(text):
		return leadingCode.FindString(text)
	case !writeNumber.MatchString(text) && !strings.Contains(text, `"SUCCEEDED"`):
		return "error"
	case strings.Contains(answer, mark):
		return "marked result"
	}
	return "own result"
}

// tellsOutcome reports whether an answer says for good that the write was made.
func tellsOutcome(answer string) bool {
	return slices.Contains([]string{"own result", "marked result", "SUCCEEDED"}, kindOf(answer)) && Field(answer, "isError") != "true"
}

// hear takes an answer that has been written out, and checks that each thing which it says is true.
func (w *world) hear(c *call, m *jsonrpc.Message) {
	c.answer, c.answeredAt = cmp.Or(string(m.Fields.Get("result")), string(m.Fields.Get("error"))), w.now()
	kind, text := kindOf(c.answer), Field(c.answer, "content.0.text")
	if c.heard = c.listening && !c.stalls && c.intent.host.session == c.session; c.heard {
		c.listening = false
		c.intent.satisfied = c.intent.satisfied || tellsOutcome(c.answer)
	}
	w.seen[kind]++
	w.note("call %d is answered (heard: %t): %s %.150s", c.id, c.heard, kind, cmp.Or(text, c.answer))
	close(c.answered)

	got := w.arrivals[c.runID]
	applied := got != nil && got.applied
	saysNotMade := kind == "AWAITING_APPROVAL" || kind == "NOT_STARTED" || kind == "NOT_SENT" || strings.Contains(text, "The change was not made")
	switch {
	case c.runID == "":
	case (tellsOutcome(c.answer) || kind == "ALREADY_DONE" || kind == "SUCCEEDED") && !applied:
		w.breaks(2, "call %d is told of a success that never was", c.id)
	case saysNotMade && applied:
		w.breaks(2, "call %d is told that write#%d was not made", c.id, got.number)
	case strings.Contains(text, "This call was not sent") && got != nil && got.call == c:
		w.breaks(2, "call %d is told that it was not sent", c.id)
	case kind == "own result" && got.call != c:
		w.breaks(5, "call %d has been swallowed in silence", c.id)
	case kind == "marked result":
		w.checkRepeat(c, got)
	}
}

// checkRepeat checks a result that is given in place of a second write.
func (w *world) checkRepeat(c *call, got *arrival) {
	// What took effect while the call was open may as well have come after it.
	later := w.applied[:max(c.appliedBefore, slices.Index(w.applied, got)+1)][slices.Index(w.applied, got)+1:]
	value := got.value
	for _, other := range later {
		if other.tool == "set" && other.account == got.account {
			value = other.value
		}
	}
	leftDoubt := slices.ContainsFunc(w.calls, func(other *call) bool {
		prompt := other.heard && tellsOutcome(other.answer) && other.answeredAt < min(c.madeAt, cmp.Or(other.session.leftAt, c.madeAt), other.madeAt.Add(4*action.Second))
		return other != c && other.intent.write == c.intent.write && (!prompt || w.losses > 0)
	})
	switch structure := Field(c.answer, "structuredContent"); {
	case structure != "" && !strings.Contains(structure, mark):
		w.breaks(5, "the structure of the answer to call %d has no mark", c.id)
	case got.account != c.session.account:
		w.breaks(5, "call %d is given the result of another account", c.id)
	case got.tool == "set" && value != got.value:
		w.breaks(5, "call %d is told that %q was set, and the record holds %q", c.id, got.value, value)
	case !leftDoubt:
		w.breaks(5, "call %d is taken for a retry, though every identical call had been answered at once", c.id)
	}
}
