package relay

import (
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/terminal"
)

// This file words the question that a host's dialog shows, and reads what comes back.

const elicit = "elicitation/create"

// formSchema has a required field with no default, since some hosts accept an empty form by themselves.
const formSchema = `{"type":"object","properties":{"run":{"type":"string","title":"Run this call?","enum":["no","yes"]}},"required":["run"]}`

// quickestPerson is less than anybody takes to read a question and decline it. A host with nobody there declines at once.
const quickestPerson = time.Second

// replyIn returns what a person has said in a form's result, if one has said anything.
func replyIn(result rawjson.Object, took time.Duration) (yes, replied bool) {
	switch result.Text("action") {
	case "accept":
		said := result.Object("content").Text("run")
		return said == "yes", said == "yes" || said == "no"
	case "decline":
		return false, took >= quickestPerson
	}
	return false, false
}

// A dialog is small, and its buttons must stay in view.
const (
	longestLine   = 240
	mostArguments = 10
	mostWarnings  = 5
	mostDiffLines = 20
)

// formOf returns the params of the request for a ruling's question.
func (s *session) formOf(c *call, ruling *action.Ruling) rawjson.Object {
	preview := ruling.Question.Preview
	args := s.masker.Load().JSON(c.Question.Args)
	p := page{partial: string(args) != string(c.Question.Args)}
	p.quote("Writ asks whether this call may run:", 1, preview.Summary)
	p.quote("Arguments:", mostArguments, argumentLines(args)...)
	if preview.Diff != "" {
		p.quote("It would change:", mostDiffLines, strings.SplitN(strings.TrimSuffix(preview.Diff, "\n"), "\n", mostDiffLines+1)...)
	}
	p.quote("Warnings:", mostWarnings, preview.Warnings...)
	p.quote("It asks because:", 1, ruling.Reason)
	if preview.CanUndo {
		p.WriteString("Writ can undo it.")
	} else {
		p.WriteString("Writ cannot undo it.")
	}
	if p.partial {
		fmt.Fprintf(&p, "\nSome of this is cut short or masked. `writ actions show %s` has all of it.", ruling.RunID)
	}
	return rawjson.Object{}.With("message", rawjson.Quote(p.String())).With("requestedSchema", jsontext.Value(formSchema))
}

// argumentLines gives each argument a line, so that a long one hides no other.
func argumentLines(args jsontext.Value) (lines []string) {
	members, _ := rawjson.ParseObject(args) // the gateway has taken them for an object
	for _, member := range members {
		value := member.Value.Clone()
		_ = value.Compact() // it has been parsed
		lines = append(lines, fmt.Sprintf("%s: %s", rawjson.Quote(member.Name), value))
	}
	return lines
}

// A page is a dialog's text. Only Writ's own words begin a line: all that may hold an agent's or a server's stands behind a bar.
type page struct {
	strings.Builder
	// partial says that something has been left out.
	partial bool
}

func (p *page) quote(heading string, most int, lines ...string) {
	if len(lines) == 0 {
		return
	}
	p.WriteString(heading + "\n")
	for _, line := range lines[:min(len(lines), most)] {
		whole := terminal.Line(strings.ReplaceAll(clip.Text(line, 2*longestLine), "\t", "  "))
		shown := clip.Text(whole, longestLine)
		p.partial = p.partial || shown != whole
		p.writeRows(shown)
	}
	if len(lines) > most {
		p.partial = true
		p.WriteString("(and more)\n")
	}
}

// rowWidth fits an ordinary terminal. If the host broke a line, the rest of it would have no bar.
const rowWidth = 70

func (p *page) writeRows(line string) {
	width := 0
	p.WriteString("│ ")
	for _, r := range line {
		cells := 1
		if r >= 0x1100 {
			cells = 2 // it may be a wide character
		}
		if width += cells; width > rowWidth {
			p.WriteString("\n│ ↳ ")
			width = 2 + cells
		}
		p.WriteRune(r)
	}
	p.WriteString("\n")
}
