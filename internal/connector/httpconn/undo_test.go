package httpconn_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/secret"
	"writ.example/writ/receipt"
)

func TestUndoBodyAndPatch(t *testing.T) {
	const patch = `patch: {default: {why: mistake}, schema: {required: [why], properties: {why: {type: string}}}}`
	s := newScript(t)
	for _, c := range []struct{ settings, patch, want string }{
		{`body: '{"restore": result.was, "for": args.name}'`, "", `{"for":"n","restore":"open"}`},
		{patch, "", `{"why":"mistake"}`},
		{patch + ", body: {state: void, why: none}", `{"why":"late","state":"paid"}`, `{"state":"void","why":"late"}`},
		{patch + `, body: '{"note": patch}'`, `{"why":"late","other":1}`, `{"note":{"why":"late"}}`},
	} {
		s.answer(reply{}, reply{body: `{"id":7,"was":"open"}`})
		f := s.with(t, "effect_type: connector.shop.thing", `undo: {method: PATCH, path: "/things/{result.id}", `+c.settings+"}")
		forward := f.write(`{"name":"n"}`)
		undo := f.undo(forward, c.patch)
		Equal(t, "the effect type", undo.Envelope.EffectType, "compensate.shop.thing")
		Equal(t, "the preview", f.preview(undo).Summary, "PATCH "+s.url+"/things/7 "+c.want)
		Contains(t, undo.Plan.Caution, "cannot read the record")
		_, err := f.Execute(t.Context(), undo)
		Check(t, err)
		_, sent := s.last()
		Equal(t, "the request", sent, "PATCH /things/7 "+c.want)
		_, _, err = f.Compensate(forward, []byte(`{"why":7}`))
		Fails(t, err, "compensationPatch")
	}
}

// verdict returns what the check of an undo finds.
func verdict(t *testing.T, f *fixture, undo *action.Action) string {
	t.Helper()
	_, err := f.Preview(t.Context(), undo)
	switch {
	case err != nil:
		return err.Error()
	case undo.Plan.Change.Drift != "":
		return "changed: " + strings.Join(strings.Fields(strings.Join(changedLine.FindAllString(undo.Since, -1), "")), " ")
	}
	return "unchanged" + undo.Plan.Caution
}

var changedLine = regexp.MustCompile(`(?m)^[-+] .*\n`)

func TestUndoComparesTheWholeRecord(t *testing.T) {
	const (
		lookup = `lookup: {path: "/things/{runId}"}`
		left   = `{"id":7,"version":1,"big":9007199254740993,"seen":{"at":1,"by":"a"},"zone":"z"}`
	)
	with := func(old, replacement string) reply { return reply{body: strings.Replace(left, old, replacement, 1)} }
	s := newScript(t)
	for _, c := range []struct {
		setting, check string
		now            reply
		want           string
	}{
		{"", "", reply{body: `{"zone":"z",` + left[1:len(left)-12] + "}"}, "unchanged"},
		{"", "", with(`"id"`, `"status":"shipped","id"`), `changed: + "status": "shipped",`},
		{"", "", with(`"version":1,`, ""), `changed: - "version": 1,`},
		{"", "", with("993", "992"), `changed: - "big": 9007199254740993, + "big": 9007199254740992,`},
		{"", "", reply{status: 404}, "TARGET_CHANGED: the record is gone"},
		{"", "", reply{status: 410}, "TARGET_CHANGED: the record is gone"},
		{"", "", reply{status: 503}, "SERVER_UNAVAILABLE: the service cannot be reached: the service answered HTTP 503"},
		{"", "", reply{body: `{"n":1,"n":1}`}, "SERVER_UNAVAILABLE: the record that the undo must check first cannot be reached: the reply is past the limits on size or form"},
		{"ignore: [seen.at]", "", with(`"at":1`, `"at":2`), "unchanged"},
		{"ignore: [seen.at]", "", with(`"by":"a"`, `"by":"b"`), `changed: - "by": "a" + "by": "b"`},
		{"version: record.version", "", with(`"at":1`, `"at":2`), "unchanged"},
		{"version: record.version", "", with(`"version":1`, `"version":2`), `changed: - "version": 1, + "version": 2,`},
		{"version: record.versoin", "", with(`"at":1`, `"at":2`), `changed: - "at": 1, + "at": 2,`},
		{"", "check: {unchanged: record.version == result.version}", with(`"at":1`, `"at":2`), "unchanged"},
		{"", "check: {unchanged: record.version == result.version}", with(`"version":1,`, ""), `changed: - "version": 1,`},
		{"", `check: {path: "/things/{result.id}"}`, with(`"at":1`, `"at":2`), `changed: - "at": 1, + "at": 2,`},
	} {
		f := s.with(t, lookup, c.setting, `undo: {method: DELETE, path: "/things/{result.id}", `+c.check+"}")
		s.answer(reply{body: left}, reply{body: `{"id":7,"version":1}`})
		undo := f.undo(f.write("{}"), "")
		s.answer(c.now, reply{})
		Equal(t, fmt.Sprint(c.setting, c.check, " on ", c.now), verdict(t, f, undo), c.want)
	}
}

func TestAReplyThatIsTheWholeRecordSavesTheNextRead(t *testing.T) {
	const record = `{"id":7,"state":"open"}`
	s := newScript(t)
	for answered, reads := range map[string]bool{record: false, `{"id":7}`: true} {
		f := s.with(t, `lookup: {path: "/things/{runId}"}`, `undo: {method: DELETE, path: "/things/{result.id}"}`)
		var second *action.Action
		for range 2 {
			s.answer(reply{body: record}, reply{body: answered})
			second = f.write("{}")
		}
		read, _ := s.last()
		Equal(t, "whether the second write was followed by a read", read != "", reads)
		Equal(t, "its undo", verdict(t, f, f.undo(second, "")), "unchanged")
	}
}

func TestAChangeJustAfterTheWriteIsNotTakenForPartOfIt(t *testing.T) {
	s := newScript(t)
	f := s.with(t, `lookup: {path: "/things/{runId}"}`, `undo: {method: DELETE, path: "/things/{result.id}"}`)
	s.answer(reply{body: `{"id":7,"state":"shipped","zone":"z"}`}, reply{body: `{"id":7,"state":"open"}`})
	Equal(t, "its undo", verdict(t, f, f.undo(f.write("{}"), "")), `changed: - "state": "open", + "state": "shipped",`)
}

func TestAnUndoWhoseWriteWasNotReadAfterwardsNeedsAPerson(t *testing.T) {
	s := newScript(t)
	f := s.with(t, `lookup: {path: "/things/{runId}"}`, `undo: {method: DELETE, path: "/things/{result.id}"}`)
	s.answer(reply{status: 503}, reply{body: `{"id":7}`})
	forward := f.write(`{"amount":5}`)
	s.answer(reply{body: `{"amount":"5.00","id":7}`}, reply{})
	Contains(t, verdict(t, f, f.undo(forward, "")), "unchanged", "does not know how the write left")
	s.answer(reply{body: `{"amount":6,"id":7}`}, reply{})
	Contains(t, verdict(t, f, f.undo(forward, "")), "changed: ")
}

func TestAnUpdateIsShownSentAndUndoneOnItsReading(t *testing.T) {
	s := newScript(t)
	f := s.operation(t, "PUT", "/things/{args.id}", `before: {path: "/things/{args.id}"}`, `body: '{"level": args.level}'`,
		`undo: {when: before != null, method: PUT, path: "/things/{args.id}", body: '{"level": before.level, "version": record.version}',`,
		`  otherwise: {method: DELETE, path: "/things/{args.id}"}}`)
	change := func(before reply) (undo *action.Action) {
		s.answer(before, reply{})
		a := f.plan(`{"id":1,"level":"admin"}`)
		Contains(t, a.Preview.Diff, `+  "level": "admin"`)
		Equal(t, "undoable", a.Plan.Undoable, true)
		result, err := f.Execute(t.Context(), a)
		Check(t, err)
		_, sent := s.last()
		Equal(t, "whether the write was conditional", strings.HasSuffix(sent, ` if "v1"`), before.tag == `"v1"`)
		s.answer(reply{body: `{"level":"admin","version":2}`, tag: `"v2"`}, reply{})
		f.settle(a, action.Outcome{Basis: receipt.BasisReply, Result: result})
		undo = f.undo(a, "")
		Equal(t, "the check", verdict(t, f, undo), "unchanged")
		return undo
	}
	for before, want := range map[reply]string{
		{body: `{"level":"read","version":1}`, tag: `"v1"`}:   `PUT /things/1 {"level":"read","version":2} if "v2"`,
		{body: `{"level":"read","version":1}`, tag: `W/"v1"`}: `PUT /things/1 {"level":"read","version":2} if "v2"`,
		{status: 404}: `DELETE /things/1 if "v2"`,
	} {
		undo := change(before)
		s.answer(reply{}, reply{status: 412})
		_, err := f.Execute(t.Context(), undo)
		Fails(t, err, "TARGET_CHANGED")
		_, sent := s.last()
		Equal(t, "the undo", sent, want)
	}
}

func TestAnUndoDoesNotRemoveWhatWasThereBefore(t *testing.T) {
	const lookup, removal = `lookup: {path: "/things/{args.id}"}`, `undo: {method: DELETE, path: "/things/{args.id}"}`
	s := newScript(t)
	for _, c := range []struct {
		read   string
		before reply
		want   string
	}{
		{lookup, reply{status: 404}, "true true"},
		{lookup, reply{status: 204}, "false false"},
		{lookup, reply{body: `{"level":"read"}`}, "false false"},
		{lookup, reply{status: 503}, "true false may have been there before"},
		{"", reply{}, "true false may have been there before"},
		{`before: {path: "/things/{args.id}"}`, reply{body: `{"level":"read"}`}, "false false"},
	} {
		f := s.operation(t, "PUT", "/things/{args.id}", c.read, removal)
		s.answer(c.before, reply{})
		a := f.write(`{"id":1,"level":"admin"}`)
		got := fmt.Sprint(a.Preview.CanUndo, a.Plan.Undoable)
		if _, plan, err := f.Compensate(a, connector.NoPatch); err != nil {
			Equal(t, "whether an undo is refused", a.Preview.CanUndo, false)
		} else if strings.Contains(string(plan.Spec), "may have been there before") {
			got += " may have been there before"
		}
		Equal(t, fmt.Sprint("canUndo and undoable, with ", c.read, " on ", c.before), got, c.want)
	}
}

func TestUndoNeverShowsACredentialThatHasSinceBeenReplaced(t *testing.T) {
	const undo = `undo: {method: POST, path: /cancel, body: {key: "${SHOP_TOKEN}"}}`
	s := newScript(t)
	t.Setenv("SHOP_TOKEN", "the-first-token")
	forward := s.with(t, undo).write("{}")
	t.Setenv("SHOP_TOKEN", "the-second-token")
	f := s.with(t, undo)
	Lacks(t, string(forward.Plan.Spec), "the-first-token")
	Equal(t, "the preview", f.preview(f.undo(forward, "")).Summary, "POST "+s.url+`/cancel {"key":"`+secret.Placeholder+`"}`)
	s.answer(reply{}, reply{})
	_, err := f.Execute(t.Context(), f.undo(forward, ""))
	Check(t, err)
	_, body := s.last()
	Contains(t, body, "the-second-token")

	// The plans of the first release hold the credential itself.
	forward.Plan.Spec = []byte(strings.NewReplacer(`"references":true,`, "", `"undo":{`, `"undo":{"secrets":{"SHOP_TOKEN":"the-first-token"},`,
		"${SHOP_TOKEN 0 0}", "the-first-token").Replace(string(forward.Plan.Spec)))
	Lacks(t, f.preview(f.undo(forward, "")).Summary, "the-first-token")
	for _, status := range []int{200, 401, 500} {
		s.answer(reply{}, reply{status: status, body: `{"key":"the-first-token"}`})
		result, err := f.Execute(t.Context(), f.undo(forward, ""))
		Contains(t, fmt.Sprint(string(result), err), `{"key":"`+secret.Placeholder+`"}`)
	}
}

func TestAnArgumentCannotPassForAReferenceToACredential(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "the-shops-token")
	s := newScript(t)
	s.with(t, `body: '{"key": "${SHOP_TOKEN}", "note": args.note}'`).write(`{"note":"${SHOP_TOKEN 0 0} ${}"}`)
	_, body := s.last()
	Contains(t, body, `"the-shops-token"`, `"${SHOP_TOKEN 0 0} ${}"`)
}
